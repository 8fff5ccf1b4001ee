"""The events that change or read a session's transcript."""
