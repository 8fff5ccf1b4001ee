"""Reads a Redis URL, the same way for the client, the worker and Celery."""

from typing import Any
from urllib.parse import urlsplit

import redis

from offturn.errors import Invalid

_POOL_OPTIONS = ("connection_class", "max_connections", "timeout")


def redis_options(url: str, driver: Any = redis) -> dict[str, Any]:
    """The arguments for a connection pool of `driver`, which is `redis` or `redis.asyncio`."""
    try:
        options = driver.connection.parse_url(url.strip())
        # The driver would take any other path for database 0.
        if "path" not in options and "db" not in options and urlsplit(url.strip()).path.strip("/"):
            raise ValueError
    except ValueError:
        # The driver's own message may quote part of a password.
        raise Invalid("The Redis URL must be redis://host:port/0 or rediss://….") from None
    # A URL that is shared with the gateway's own Redis client may ask for others.
    options |= {"protocol": 2, "decode_responses": False}
    connection = options.get("connection_class", driver.Connection)
    try:
        connection(**{name: value for name, value in options.items() if name not in _POOL_OPTIONS})
    except (TypeError, ValueError, redis.RedisError):
        raise Invalid(
            "The Redis URL has an unknown or wrong option after its ?. Those for TLS need rediss://."
        ) from None
    return dict(options)
