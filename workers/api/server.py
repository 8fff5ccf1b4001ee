"""Listens, and runs the application on a thread of its own."""

import asyncio
import errno
import socket
import threading
from collections.abc import Callable
from typing import Self

import structlog
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from offturn.client.exchange import Exchange
from offturn.client.link import Link, finish
from offturn.discovery import Address
from offturn.errors import Invalid, Unavailable
from offturn.tasks.service import Service
from offturn.wire.decode import Limits
from offturn.workers.api.app import create_app
from offturn.workers.api.guard import Rules, is_loopback
from offturn.workers.api.hub import Hub
from offturn.workers.api.metrics import Metrics
from offturn.workers.api.operations import Monitor
from offturn.workers.api.settings import ApiSettings

DEFAULT_PORT = 7380
_REPLY_SECONDS = 30.0
_DRAIN_SECONDS = 5

log = structlog.get_logger()


def listen(settings: ApiSettings, port: int) -> socket.socket:
    """Opens the API's socket, which is on loopback unless there is a token."""
    host = settings.api_host.strip().strip("[]")
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if settings.api_token is None and not is_loopback(str(address[0])):
            raise Invalid(f"To listen on {host}, which is not loopback, set OFFTURN_API_TOKEN.")
        return socket.create_server(address, family=family)
    except UnicodeError:
        raise Invalid(f"Cannot listen on {host}: it is no host name.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Unavailable(f"Port {port} of {host} is in use. Choose another --port.") from None
        raise Unavailable(f"Cannot listen on {host}:{port}: {error.strerror}.") from None


class Api:
    """Serves from entering to leaving. With no `service` it has no status to give."""

    def __init__(
        self,
        listener: socket.socket,
        settings: ApiSettings,
        address: Address,
        *,
        limits: Limits,
        service: Service | None,
    ) -> None:
        host, port = listener.getsockname()[:2]
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"
        self._listener = listener
        self._link = Link(address.redis_url, address.prefix, blocking=False)
        self._blocking_link = Link(address.redis_url, address.prefix, blocking=True)
        self._hub = Hub(self._link)
        metrics = Metrics(lambda: self._hub.streams)
        app = create_app(
            exchange=Exchange(self._link, _REPLY_SECONDS),
            hub=self._hub,
            monitor=Monitor(self._blocking_link, service),
            metrics=metrics,
            rules=Rules(settings, local=is_loopback(host)),
            limits=limits,
        )
        config = uvicorn.Config(
            app,
            http=_impatient(settings.api_stall_seconds, metrics.stalled.inc),
            ws="none",
            lifespan="off",
            # Its access log would hold whatever a caller puts in a URL.
            access_log=False,
            log_config=None,
            log_level="warning",
            server_header=False,
            proxy_headers=False,
            # Longer than proxies and HTTP clients keep an idle connection, so they close it first.
            timeout_keep_alive=95,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve()), name="api", daemon=True
        )

    def __enter__(self) -> Self:
        link = self._blocking_link
        finish(link.call(link.redis.ping))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join()
        finish(self._blocking_link.close())

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    async def _serve(self) -> None:
        reading = asyncio.create_task(self._hub.run())
        serving = asyncio.create_task(self._server.serve([self._listener]))
        while not (self._server.should_exit or reading.done() or serving.done()):
            await asyncio.sleep(0.1)
        self._server.should_exit = True
        self._hub.close()  # The server waits for its responses to end, and a stream never would.
        await serving
        reading.cancel()
        await self._link.close()


def _impatient(seconds: float, on_drop: Callable[[], None]) -> type[H11Protocol]:
    """ASGI gives an application no way to cut off a reader, so the connection does it."""

    class Protocol(H11Protocol):
        _watch: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            # asyncio sets this only on sockets whose protocol number is spelled out.
            peer = transport.get_extra_info("socket")
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def pause_writing(self) -> None:
            super().pause_writing()
            self._check(None)

        def resume_writing(self) -> None:
            super().resume_writing()
            if self._watch:
                self._watch.cancel()

        def _check(self, before: int | None) -> None:
            if not (unsent := self.transport.get_write_buffer_size()):
                return
            if unsent == before:
                log.info("dropped a reader that took nothing", seconds=seconds)
                on_drop()
                self.transport.abort()
            else:
                self._watch = self.loop.call_later(seconds, self._check, unsent)

    return Protocol
