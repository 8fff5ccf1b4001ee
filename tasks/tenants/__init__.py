"""Tenants: their namespaces, their records and tokens, and the events that manage them."""
