"""The rules for titles: pure functions, with no server and no model."""
