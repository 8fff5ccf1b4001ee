"""Titles, context compression and undo for chat sessions."""
