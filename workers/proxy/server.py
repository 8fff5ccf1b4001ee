"""Wires the proxy to the interceptor, and runs it."""

import socket
from collections.abc import Callable

from offturn.discovery import Address
from offturn.interceptor import AsyncTransport
from offturn.workers.api.settings import ApiSettings
from offturn.workers.http.access import Access
from offturn.workers.http.server import STALL_SECONDS, Server, is_local, open_socket
from offturn.workers.proxy.app import App
from offturn.workers.proxy.settings import ProxySettings

DEFAULT_PORT = 7381
_DRAIN_SECONDS = 120  # A model's answer that is cut off has been paid for and is lost.


def listen(settings: ProxySettings, api: ApiSettings, port: int) -> socket.socket:
    """Opens the proxy's socket, which is on loopback unless there is a token."""
    missing = None if settings.proxy_token or api.api_token else "OFFTURN_PROXY_TOKEN"
    return open_socket(settings.proxy_host, port, missing_token=missing)


class Proxy(Server):
    """The running proxy. With no `address` it finds the service as a client does.

    `on_session` is called with the id of the session that each model call is billed to.
    """

    def __init__(
        self,
        listener: socket.socket,
        settings: ProxySettings,
        api: ApiSettings,
        address: Address | None = None,
        *,
        on_session: Callable[[str], object] | None = None,
    ) -> None:
        self._transport = AsyncTransport(
            address.redis_url if address else None,
            prefix=address.prefix if address else None,
            shadow=settings.proxy_shadow,
            deadline=settings.proxy_deadline_seconds,
            context_window=settings.context_window,
        )
        token = settings.proxy_token or api.api_token
        access = Access(token, api.allowed_hosts, local=is_local(listener))
        super().__init__(
            listener,
            App(self._transport, settings, access, on_session),
            stall_seconds=STALL_SECONDS,
            drain_seconds=_DRAIN_SECONDS,
            date_header=False,  # The provider's own is relayed.
        )

    async def _serve(self) -> None:
        try:
            await super()._serve()
        finally:
            await self._transport.aclose()
