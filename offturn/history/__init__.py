"""The rules for reading a transcript: message shapes, asks and user turns.

The whole package is internal. Its modules may change in any release.
"""

__all__: list[str] = []
