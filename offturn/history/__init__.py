"""The rules for reading a transcript: message shapes, asks and user turns."""
