"""Models of the wire contract, version 1: `events` go in, `replies` and `updates` come out."""
