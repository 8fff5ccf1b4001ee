"""Wires the HTTP API to Redis and the service, and runs it."""

import asyncio
import socket
from typing import Self

from offturn.client.exchange import Exchange
from offturn.client.link import Link, finish
from offturn.discovery import Address
from offturn.tasks.service import Service
from offturn.wire.decode import Limits
from offturn.workers.api.app import create_app
from offturn.workers.api.guard import Rules
from offturn.workers.api.hub import Hub
from offturn.workers.api.metrics import Metrics
from offturn.workers.api.monitor import Monitor
from offturn.workers.api.settings import ApiSettings
from offturn.workers.http.server import Server, is_local, open_socket

DEFAULT_PORT = 7380
_REPLY_SECONDS = 30.0
_DRAIN_SECONDS = 5


def listen(settings: ApiSettings, port: int) -> socket.socket:
    """Opens the API's socket, which is on loopback unless there is a token."""
    missing = None if settings.api_token else "OFFTURN_API_TOKEN"
    return open_socket(settings.api_host, port, missing_token=missing)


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
    ) -> None:
        self._link = Link(address.redis_url, address.prefix, blocking=False)
        self._blocking_link = Link(address.redis_url, address.prefix, blocking=True)
        self._hub = Hub(self._link)
        metrics = Metrics(lambda: self._hub.streams)
        app = create_app(
            exchange=Exchange(self._link, _REPLY_SECONDS),
            hub=self._hub,
            monitor=Monitor(self._blocking_link, service),
            metrics=metrics,
            rules=Rules(settings, local=is_local(listener)),
            limits=limits,
        )
        super().__init__(
            listener,
            app,
            stall_seconds=settings.api_stall_seconds,
            drain_seconds=_DRAIN_SECONDS,
            on_stall=metrics.stalled.inc,
        )

    def __enter__(self) -> Self:
        link = self._blocking_link
        finish(link.call(link.redis.ping))
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        finish(self._blocking_link.close())

    async def _serve(self) -> None:
        reading = asyncio.create_task(self._hub.run())
        serving = asyncio.create_task(super()._serve())
        while not (self._server.should_exit or reading.done() or serving.done()):
            await asyncio.sleep(0.1)
        self._server.should_exit = True
        self._hub.close()  # The server waits for its responses to end, and a stream never would.
        await serving
        reading.cancel()
        await self._link.close()
