"""Tools for working on offturn."""
