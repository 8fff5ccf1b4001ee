"""Wires the HTTP API to Redis and the service, and runs it."""

import asyncio
import socket
from functools import partial
from typing import Self

from offturn.client.connection import Connection, finish
from offturn.client.transport import EventTransport
from offturn.discovery import Address
from offturn.tasks.service import Service
from offturn.tenancy import TenantTokens
from offturn.wire.decode import Limits
from offturn.workers.api.app import create_app
from offturn.workers.api.guard import Rules
from offturn.workers.api.hub import Hub
from offturn.workers.api.metrics import Metrics
from offturn.workers.api.monitor import Monitor
from offturn.workers.api.settings import ApiSettings
from offturn.workers.http.server import STALL_SECONDS, Server, is_local, open_socket

DEFAULT_PORT = 7380
_REPLY_SECONDS = 30.0
_DRAIN_SECONDS = 5
"""A reader that takes nothing for this long is cut off."""


def listen(settings: ApiSettings, port: int) -> socket.socket:
    return open_socket(settings.api_host, port, missing_token=None)


class Api(Server):
    """The running API. With no `service` it has no status to give."""

    def __init__(
        self,
        listener: socket.socket,
        settings: ApiSettings,
        address: Address,
        *,
        limits: Limits,
        service: Service | None,
        stall_seconds: float = STALL_SECONDS,
    ) -> None:
        self._connection = Connection(address.redis_url, address.prefix, blocking=False)
        self._blocking_connection = Connection(address.redis_url, address.prefix, blocking=True)
        self._hub = Hub(self._connection)
        metrics = Metrics(lambda: self._hub.streams)
        hget = partial(self._connection.call, self._connection.redis.hget)
        app = create_app(
            transport=EventTransport(self._connection, _REPLY_SECONDS),
            hub=self._hub,
            monitor=Monitor(self._blocking_connection, service),
            metrics=metrics,
            rules=Rules(
                settings, TenantTokens(self._connection.keys, hget), local=is_local(listener)
            ),
            limits=limits,
        )
        super().__init__(
            listener,
            app,
            stall_seconds=stall_seconds,
            drain_seconds=_DRAIN_SECONDS,
            on_stall=metrics.stalled.inc,
        )

    def __enter__(self) -> Self:
        connection = self._blocking_connection
        finish(connection.call(connection.redis.ping))
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        finish(self._blocking_connection.close())

    async def _serve(self) -> None:
        reading = asyncio.create_task(self._hub.run())
        serving = asyncio.create_task(super()._serve())
        while not (self._server.should_exit or reading.done() or serving.done()):
            await asyncio.sleep(0.1)
        self._server.should_exit = True
        self._hub.close()  # The server waits for its responses to end, and a stream never would.
        await serving
        reading.cancel()
        await self._connection.close()
