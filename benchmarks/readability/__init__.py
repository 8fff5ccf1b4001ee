"""Asks a model to look values up in each form of JSON, to see which forms it reads well."""
