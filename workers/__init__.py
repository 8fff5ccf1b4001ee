"""Processes and their wiring: the command, workers, the HTTP API and bots. Not public API."""
