"""Tenants: the ids that keep their data apart, and the tokens that say who is calling.

Inside the service, the id of a tenant's session or owner is *qualified*: it begins with the
tenant's name between two marks. So every table, query and cache that goes by id keeps tenants
apart without knowing of them. The default tenant is `None`, and its ids are stored as they are.
"""

import re
import secrets
import time
from collections.abc import Awaitable, Callable
from hashlib import sha256

from offturn.errors import Unavailable
from offturn.keys import DEFAULT_TENANT as DEFAULT_TENANT
from offturn.keys import Keys

# A name is part of Redis keys and channel patterns, so it has no colon and no glob character.
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
TOKENS_VERSION = "version"
"""The field of `Keys.tenant_tokens` that shows that a worker has filled it."""

_MARK = "\ufdd0"  # Unicode reserves this code point for a program's internal use.
_QUALIFIED = re.compile(f"{_MARK}([A-Za-z0-9_.-]*){_MARK}")
_TOKEN_PREFIX = "offturn_tenant_"
_CACHE_SECONDS = 1.0


def qualify(tenant: str | None, id: str) -> str:
    """Returns the id under which the service knows a tenant's session or owner.

    An id of the default tenant that looks qualified is given an empty name, so it forges nothing.
    """
    if tenant is None or tenant == DEFAULT_TENANT:
        return f"{_MARK}{_MARK}{id}" if id[:1] == _MARK and _QUALIFIED.match(id) else id
    return f"{_MARK}{tenant}{_MARK}{id}"


def tenant_of(id: str) -> str | None:
    """Returns the tenant of a qualified id, or None for the default tenant."""
    found = _QUALIFIED.match(id) if id[:1] == _MARK else None
    return (found[1] or None) if found else None


def plain(id: str) -> str:
    """Returns a qualified id as its tenant wrote it."""
    found = _QUALIFIED.match(id) if id[:1] == _MARK else None
    return id[found.end() :] if found else id


def id_range(tenant: str) -> tuple[str, str]:
    """Returns the bounds, in byte order, between which all of a tenant's qualified ids lie."""
    return f"{_MARK}{tenant}{_MARK}", f"{_MARK}{tenant}{chr(ord(_MARK) + 1)}"


def new_token() -> str:
    return _TOKEN_PREFIX + secrets.token_urlsafe(32)


def is_tenant_token(token: str) -> bool:
    """Says whether a token has the form of a tenant's, which does not make it valid."""
    return token.strip().startswith(_TOKEN_PREFIX)


def token_hash(token: str) -> str:
    """Returns what is stored of a token. Tokens are long and random, so a quick hash will do."""
    return sha256(token.strip().encode(errors="replace")).hexdigest()


class TenantTokens:
    """Finds the tenant that a token belongs to, in the copy that workers keep in Redis.

    `hget` reads one field of a Redis hash. A valid token is cached for a second.
    """

    def __init__(self, keys: Keys, hget: Callable[[str, str], Awaitable[bytes | None]]) -> None:
        self._key, self._hget = keys.tenant_tokens, hget
        self._valid: dict[str, tuple[str, float]] = {}

    async def tenant_of(self, token: str) -> str | None:
        """Returns None for a token that is no tenant's. Raises `Unavailable` if it cannot tell."""
        if not is_tenant_token(token):
            return None
        field, now = token_hash(token), time.monotonic()
        tenant, until = self._valid.get(field, ("", now))
        if now < until:
            return tenant
        if found := await self._hget(self._key, field):
            self._valid[field] = found.decode(), now + _CACHE_SECONDS
            return found.decode()
        if await self._hget(self._key, TOKENS_VERSION) is None:
            raise Unavailable("No worker has put the tenants' tokens in Redis yet.")
        self._valid.pop(field, None)
        return None
