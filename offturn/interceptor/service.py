"""The interceptor's client of the service, which may start later than the interceptor does."""

import logging
from functools import partial

from offturn.client import AsyncClient
from offturn.client.connection import Connection
from offturn.client.transport import EventTransport
from offturn.discovery import Address, locate
from offturn.errors import Unavailable
from offturn.tenancy import TenantTokens

log = logging.getLogger("offturn.interceptor")


class Service:
    """Holds one client. With no `url` it finds the service as `offturn.Client` does."""

    def __init__(
        self, url: str | None, prefix: str | None, *, timeout: float, blocking: bool
    ) -> None:
        self._discovers, self._prefix = url is None, prefix
        self._timeout, self._blocking = timeout, blocking
        self._address: Address | None = None
        self._client: AsyncClient | None = None
        self._tokens: TenantTokens | None = None
        self._has_warned = False
        if url is not None:
            self._connect(url, prefix)

    async def client(self, tenant: str | None = None) -> AsyncClient | None:
        """Returns the client for a tenant, or None while no service has been found."""
        if self._discovers and (self._client is None or self._client.transport.breaker.is_open):
            await self._discover()
        return self._client.for_tenant(tenant) if self._client and tenant else self._client

    async def tenant_of(self, token: str) -> str | None:
        """Returns the tenant with this token, if any. Raises `Unavailable` if it cannot tell."""
        await self.client()
        if self._tokens is None:
            raise Unavailable("No service was found.")
        return await self._tokens.tenant_of(token)

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()

    async def _discover(self) -> None:
        before = self._client
        try:
            address = locate()
        except Unavailable as error:
            if not (before or self._has_warned):
                log.warning("Going without offturn for now. %s", error.message)
            self._has_warned = True
            return
        if address != self._address:  # `offturn serve` may come back on another port.
            self._connect(address.redis_url, self._prefix or address.prefix)
            self._address = address
            if before:
                await before.aclose()

    def _connect(self, url: str, prefix: str | None) -> None:
        connection = Connection(url, prefix, blocking=self._blocking)
        transport = EventTransport(connection, self._timeout)
        self._client = AsyncClient.over(transport)
        self._tokens = TenantTokens(connection.keys, partial(_hget, transport))


async def _hget(transport: EventTransport, key: str, field: str) -> bytes | None:
    connection, deadline = transport.connection, transport.deadline(None)
    found: bytes | None = await connection.call(
        connection.redis.hget, key, field, deadline=deadline
    )
    return found
