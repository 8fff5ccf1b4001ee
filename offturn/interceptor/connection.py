"""A transport's connection to the service, which may start later than the transport does."""

import logging

from offturn.client.exchange import Exchange
from offturn.client.link import Link
from offturn.discovery import Address, locate
from offturn.errors import Unavailable
from offturn.interceptor.calls import InterceptorCalls
from offturn.interceptor.options import Options

log = logging.getLogger("offturn.interceptor")


class Connection:
    def __init__(
        self, url: str | None, prefix: str | None, options: Options, *, blocking: bool
    ) -> None:
        self.options = options
        self._discovers, self._prefix, self._blocking = url is None, prefix, blocking
        self._address: Address | None = None
        self._has_warned = False
        self._calls = None if url is None else self._connect(url, prefix)

    async def calls(self) -> InterceptorCalls | None:
        """Returns the client, or None while no service has been found."""
        before = self._calls
        if self._discovers and (before is None or before.is_down):
            try:
                address = locate()
            except Unavailable as error:
                if not (before or self._has_warned):
                    log.warning("Going without offturn for now. %s", error.message)
                self._has_warned = True
                return before
            if address != self._address:  # `offturn serve` may come back on another port.
                self._calls = self._connect(address.redis_url, self._prefix or address.prefix)
                self._address = address
                if before:
                    await before.close()
        return self._calls

    async def close(self) -> None:
        if self._calls:
            await self._calls.close()

    def _connect(self, url: str, prefix: str | None) -> InterceptorCalls:
        link = Link(url, prefix, blocking=self._blocking)
        return InterceptorCalls(Exchange(link, self.options.proxy_deadline_seconds))
