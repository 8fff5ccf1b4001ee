"""Recall: compacted messages that bear on an ask are quoted in front of it."""
