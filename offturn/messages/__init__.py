"""The typed message model, and the rules for reading a transcript."""
