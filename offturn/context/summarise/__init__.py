"""Summarisers, which write the text that replaces old messages."""
