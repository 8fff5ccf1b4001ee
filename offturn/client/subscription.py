"""Updates as they happen: in order, once each, across disconnects."""

import logging
import time
from collections.abc import Iterable
from typing import Self

from offturn.backoff import Backoff
from offturn.client.connection import BLOCK, finish
from offturn.client.feeds import Feed, SessionFeed, StreamFeed
from offturn.client.transport import EventTransport, checked_id
from offturn.errors import Invalid, NoReply, Overloaded, Unavailable
from offturn.jsonio import Json
from offturn.wire.updates import Update, parse_update

_log = logging.getLogger("offturn.client")
_RETRY = Backoff(first=0.02, longest=BLOCK)

Names = str | Iterable[str] | None


class AsyncSubscription:
    """Iterate with `async for`.

    An outage only delays updates. If some are no longer kept, `Gap` is raised once, and reading
    on continues with those that are.
    """

    def __init__(self, transport: EventTransport, feed: Feed, types: Names, sources: Names) -> None:
        self._connection, self._feed = transport.connection, feed
        self._sources = _names(sources)
        self._types = _names("title" if types is None and sources is not None else types)
        self._closed = False
        self._failures = 0

    async def get(self, *, timeout: float | None = None) -> Update | None:
        """Returns the next update, or None once `timeout` seconds have passed or it is closed."""
        deadline = None if timeout is None else time.monotonic() + timeout
        ready, late = self._feed.order.ready, False
        while not self._over:
            while ready:
                if self._wants(update := ready.popleft()):
                    return parse_update(update)
            if late:
                return None
            await self._advance(deadline)
            late = deadline is not None and time.monotonic() >= deadline
        await self.aclose()
        return None

    async def aclose(self) -> None:
        """Ends the subscription and closes its connection."""
        self._closed = True
        await self._feed.close()

    @property
    def _over(self) -> bool:
        return self._closed or self._connection.closed

    async def _advance(self, deadline: float | None) -> None:
        wait = BLOCK if deadline is None else max(0.0, min(BLOCK, deadline - time.monotonic()))
        try:
            await self._feed.advance(wait, deadline)
        except Exception as error:
            if self._over:  # Another thread or task closed the socket under this read.
                return
            if not isinstance(error, Unavailable | NoReply | Overloaded):
                raise
            if not self._failures:
                _log.warning("A subscription is interrupted and will catch up. %s", error)
            self._failures += 1
            await self._connection.sleep(min(_RETRY.after(self._failures), wait))
        else:
            self._failures = 0

    def _wants(self, update: Json) -> bool:
        if self._types is not None and update["type"] not in self._types:
            return False
        return (
            self._sources is None or update["type"] != "title" or update["source"] in self._sources
        )

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Update:
        if (update := await self.get()) is None:
            raise StopAsyncIteration
        return update

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class Subscription:
    """Iterate with `for`. Another thread may close it, which ends the loop.

    An outage only delays updates. If some are no longer kept, `Gap` is raised once, and reading
    on continues with those that are.
    """

    def __init__(self, inner: AsyncSubscription) -> None:
        self._inner = inner

    def get(self, *, timeout: float | None = None) -> Update | None:
        """Returns the next update, or None once `timeout` seconds have passed or it is closed."""
        return finish(self._inner.get(timeout=timeout))

    def close(self) -> None:
        """Ends the subscription and closes its connection."""
        finish(self._inner.aclose())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Update:
        if (update := self.get()) is None:
            raise StopIteration
        return update

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


async def subscribe(
    transport: EventTransport,
    session: str | int | None,
    types: Names,
    sources: Names,
    after_seq: int | None,
) -> AsyncSubscription:
    if after_seq is not None and (session is None or after_seq < 0):
        raise Invalid("after_seq: needs a session, and must not be negative.")
    feed = (
        StreamFeed(transport)
        if session is None
        else SessionFeed(transport, checked_id("session", session), after_seq)
    )
    try:
        await feed.open()
    except BaseException:
        await feed.close()
        raise
    return AsyncSubscription(transport, feed, types, sources)


def _names(given: Names) -> frozenset[str] | None:
    return None if given is None else frozenset([given] if isinstance(given, str) else given)
