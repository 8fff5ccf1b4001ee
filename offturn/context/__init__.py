"""The rules for contexts: pure functions, with no server and no model."""
