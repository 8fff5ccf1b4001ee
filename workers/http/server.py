"""Opens a socket, and serves an ASGI application on it from a thread of its own."""

import asyncio
import errno
import socket
import threading
from collections.abc import Callable
from typing import Self

import structlog
import uvicorn
from opentelemetry.trace import SpanKind
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from offturn import tracing
from offturn.errors import Invalid, Unavailable
from offturn.workers.http.access import is_loopback

STALL_SECONDS = 20.0
"""A reader that takes nothing for this long is cut off."""

log = structlog.get_logger()


def open_socket(host: str, port: int, *, missing_token: str | None) -> socket.socket:
    """Listens on an address, which must be loopback if `missing_token` names an unset variable."""
    host = host.strip().strip("[]")
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if missing_token and not is_loopback(str(address[0])):
            raise Invalid(f"To listen on {host}, which is not loopback, set {missing_token}.")
        return socket.create_server(address, family=family, backlog=2048)
    except UnicodeError:
        raise Invalid(f"Cannot listen on {host}: it is no host name.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Unavailable(f"Port {port} of {host} is in use. Choose another port.") from None
        raise Unavailable(f"Cannot listen on {host}:{port}: {error.strerror}.") from None


def is_local(listener: socket.socket) -> bool:
    return is_loopback(listener.getsockname()[0])


class Server:
    """Serves from entering to leaving, and then gives open requests `drain_seconds` to end."""

    def __init__(
        self,
        listener: socket.socket,
        app: ASGIApp,
        *,
        stall_seconds: float,
        drain_seconds: int,
        on_stall: Callable[[], None] = lambda: None,
        date_header: bool = True,
    ) -> None:
        host, port = listener.getsockname()[:2]
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"
        self._listener = listener
        config = uvicorn.Config(
            _traced(app, type(self).__name__.lower()),
            http=_dropping_stalled_readers(stall_seconds, on_stall),
            ws="none",
            lifespan="off",
            # Its access log would hold whatever a caller puts in a URL.
            access_log=False,
            log_config=None,
            log_level="warning",
            server_header=False,
            date_header=date_header,
            proxy_headers=False,
            # Longer than proxies and HTTP clients keep an idle connection, so they close it first.
            timeout_keep_alive=95,
            timeout_graceful_shutdown=drain_seconds,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve()), name=type(self).__name__.lower(), daemon=True
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    async def _serve(self) -> None:
        await self._server.serve([self._listener])


def _traced(app: ASGIApp, name: str) -> ASGIApp:
    """Runs each request in a span that continues the caller's trace, so its events join that."""

    async def traced(scope: Scope, receive: Receive, send: Send) -> None:
        parent = Headers(scope=scope).get("traceparent")
        with tracing.span(f"{name} request", parent=parent, kind=SpanKind.SERVER):
            await app(scope, receive, send)

    return traced


def _dropping_stalled_readers(seconds: float, on_drop: Callable[[], None]) -> type[H11Protocol]:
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
