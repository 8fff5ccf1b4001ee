"""Stores titles, upgrades them with a model, and suggests new ones."""
