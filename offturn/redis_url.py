"""Reads a Redis URL, the same way for the client, the worker and Celery.

Beside redis-py's own forms there is one for Sentinel, whose password is the servers':

    redis+sentinel://:password@host1:26379,host2:26379/group/0?sentinel_password=other
"""

from typing import Any
from urllib.parse import unquote, urlsplit

import redis

from offturn.errors import Invalid
from offturn.redis_failover import Sentinels, following_failover

_POOL_OPTIONS = ("connection_class", "max_connections", "timeout")
_SENTINEL = "+sentinel"
_SENTINEL_PORT = 26379
_FORMS = "redis://host:port/0, rediss://… or redis+sentinel://host:port,host:port/group/0"


def redis_options(url: str, driver: Any = redis) -> dict[str, Any]:
    """Returns the arguments for a pool of `driver`, which is `redis` or `redis.asyncio`."""
    try:
        options, sentinels = _parse(url.strip(), driver)
    except ValueError:
        # The driver's own message may quote part of a password.
        raise Invalid(f"The Redis URL must be {_FORMS}.") from None
    # A URL that is shared with the gateway's own Redis client may ask for others.
    options |= {"protocol": 2, "decode_responses": False}
    connection = options.get("connection_class", driver.Connection)
    try:
        connection(**{name: value for name, value in options.items() if name not in _POOL_OPTIONS})
    except (TypeError, ValueError, redis.RedisError):
        raise Invalid(
            "The Redis URL has an unknown or wrong option after its ?. Those for TLS need rediss://."
        ) from None
    return {**options, "connection_class": following_failover(connection, sentinels)}


def _parse(url: str, driver: Any) -> tuple[dict[str, Any], Sentinels | None]:
    scheme, _, rest = url.partition("://")
    if scheme.lower().endswith(_SENTINEL):
        return _parse_sentinel(scheme.lower().removesuffix(_SENTINEL), rest, driver)
    options = dict(driver.connection.parse_url(url))
    # The driver would take any other path for database 0.
    if "path" not in options and "db" not in options and urlsplit(url).path.strip("/"):
        raise ValueError
    return options, None


def _parse_sentinel(scheme: str, rest: str, driver: Any) -> tuple[dict[str, Any], Sentinels]:
    place, _, query = rest.partition("?")
    authority, group, *database = place.rstrip("/").split("/")
    login, at, hosts = authority.rpartition("@")
    first = hosts.partition(",")[0]
    options, _ = _parse(f"{scheme}://{login}{at}{first}/{'/'.join(database)}?{query}", driver)
    own = {name: value for name, value in options.items() if name.startswith("ssl_")}
    own |= {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    parsed = [urlsplit(f"//{host}") for host in hosts.split(",")]
    addresses = [(each.hostname or "localhost", each.port or _SENTINEL_PORT) for each in parsed]
    options["port"] = addresses[0][1]
    return options, Sentinels(addresses, unquote(group), **own)
