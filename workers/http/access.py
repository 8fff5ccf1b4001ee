"""Who may call a server: by which host name, from which web page, and with which token."""

import hashlib
import hmac
import ipaddress
from collections.abc import Mapping

from pydantic import SecretStr

from offturn.workers.http.settings import host_name


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Access:
    """The checks that the API and the proxy make. `local` says that the server is on loopback."""

    def __init__(self, token: SecretStr | None, hosts: frozenset[str], *, local: bool) -> None:
        self._hash = _hash(token.get_secret_value()) if token else None
        self._hosts = hosts
        # Off loopback a server cannot know its names, and the token stops DNS rebinding.
        self._any_host = not local and not hosts

    def objection(self, headers: Mapping[str, str], path: str, *, public: bool) -> str | None:
        """Says why a request is forbidden, whatever its token. Any page may link to `public`."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = host_name(host)
        # A health check calls a container by an address that nobody can list beforehand.
        health_check = path == "/healthz" and self._hash is not None
        if not (self._any_host or health_check or is_loopback(name) or name in self._hosts):
            return "This host name is not in OFFTURN_API_ALLOWED_HOSTS."
        if origin is None:
            # A browser sends no Origin when another site's page embeds or links to a URL.
            foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not public
        else:
            source = origin.lower().partition("://")[2]
            foreign = not source or (source != host and host_name(source) not in self._hosts)
        return "Pages of other sites may not call this API." if foreign else None

    def accepts(self, token: str) -> bool:
        return self._hash is None or hmac.compare_digest(_hash(token.strip()), self._hash)


def _hash(token: str) -> bytes:
    """Tokens are compared by hash, so that timing gives away not even their length."""
    return hashlib.sha256(token.encode()).digest()
