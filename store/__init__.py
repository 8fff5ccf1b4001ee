"""Tables, queries and migrations. Not public API."""
