"""Plays saved conversations through the service, as a gateway would."""
