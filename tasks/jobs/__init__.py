"""Runs slow work outside intake, with retries and within the providers' limits."""
