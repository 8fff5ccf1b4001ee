"""Compaction replaces the older messages of a context with a summary, or trims them."""
