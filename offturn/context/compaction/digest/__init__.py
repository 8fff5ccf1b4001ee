"""The digest is the summary that needs no model."""
