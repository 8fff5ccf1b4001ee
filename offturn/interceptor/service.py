"""The interceptor's client of the service, which may start later than the interceptor does."""

import logging
from contextlib import suppress
from functools import partial

from offturn.client import AsyncClient
from offturn.client.connection import BLOCK, Background, Connection
from offturn.client.transport import EventTransport
from offturn.discovery import Address, locate
from offturn.errors import Unavailable
from offturn.interceptor.memory import Memory
from offturn.tenancy import TenantTokens, plain, tenant_of

log = logging.getLogger("offturn.interceptor")


class ServiceClient:
    """Holds one client. With no `url` it finds the service as `offturn.Client` does."""

    def __init__(
        self, url: str | None, prefix: str | None, memory: Memory, *, timeout: float, blocking: bool
    ) -> None:
        self._discovers, self._prefix, self._memory = url is None, prefix, memory
        self._timeout, self._blocking = timeout, blocking
        self._address: Address | None = None
        self._client: AsyncClient | None = None
        self._tokens: TenantTokens | None = None
        self._listener: Background | None = None
        self._has_warned, self._is_wanted = False, True
        if url is not None:
            self._connect(url, prefix)

    async def client(self, tenant: str | None = None) -> AsyncClient | None:
        """Returns the client for a tenant, or None while no service has been found."""
        if self._discovers and (self._client is None or self._client.transport.breaker.is_open):
            await self._discover()
        if self._client and not (self._listener and self._listener.is_running):
            self._listener = self._client.transport.connection.start(self._listen(self._client))
        return self._client.for_tenant(tenant) if self._client and tenant else self._client

    async def tenant_of(self, token: str) -> str | None:
        """Returns the tenant with this token, if any. Raises `Unavailable` if it cannot tell."""
        await self.client()
        if self._tokens is None:
            raise Unavailable("No service was found.")
        return await self._tokens.tenant_of(token)

    def stop_listening(self) -> None:
        """Lets the listener end, so that a transport that nobody closed leaves no thread behind."""
        self._is_wanted = False

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()

    async def _listen(self, client: AsyncClient) -> None:
        """Forgets each session that the service says was deleted or had text erased."""
        connection, has_subscribed = client.transport.connection, False
        redis = connection.connect()
        channel = redis.pubsub()
        try:
            while self._is_wanted and not connection.closed:
                try:
                    if not channel.subscribed:
                        await connection.call(channel.subscribe, connection.keys.forgotten)
                    message = await connection.call(channel.get_message, timeout=BLOCK)
                except Unavailable:
                    await connection.sleep(BLOCK)
                    continue
                if message and message["type"] == "message":
                    session = message["data"].decode()
                    self._memory.forget(session)
                    client.for_tenant(tenant_of(session)).forget(plain(session))
                elif message and message["type"] == "subscribe":
                    if has_subscribed:  # The driver has reconnected, and may have missed some.
                        self._memory.forget_all()
                        client.forget()
                    has_subscribed = True
        finally:
            with suppress(Unavailable):
                await connection.release(channel)
                await connection.release(redis)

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
        self._client, self._listener = AsyncClient.over(transport), None
        self._tokens = TenantTokens(connection.keys, partial(_hget, transport))


async def _hget(transport: EventTransport, key: str, field: str) -> bytes | None:
    connection, deadline = transport.connection, transport.deadline(None)
    found: bytes | None = await connection.call(
        connection.redis.hget, key, field, deadline=deadline
    )
    return found
