"""Turns a fitted history into the messages that a provider gets."""
