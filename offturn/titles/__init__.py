"""The rules for titles: pure functions, with no server and no model."""

from offturn.titles.derive import derive_title

__all__ = ["derive_title"]
