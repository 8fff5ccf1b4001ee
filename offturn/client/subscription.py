"""Updates as they happen: in order, once each, across disconnects."""

import json
import logging
import time
from collections.abc import Iterable
from typing import Any, Self

from offturn.backoff import Backoff
from offturn.client.connection import BLOCK, finish
from offturn.client.ordering import Read, UpdateOrder, stream_id
from offturn.client.transport import EventTransport, checked_id
from offturn.errors import Gap, Invalid, NoReply, NotFound, Overloaded, Unavailable
from offturn.jsonio import Json
from offturn.keys import index_tag
from offturn.wire.updates import BEYOND_ANY_SEQ, Update, parse_update

_PAGE = 500
_QUIET_SECONDS = 5
_log = logging.getLogger("offturn.client")
_RETRY = Backoff(first=0.02, longest=BLOCK)

Names = str | Iterable[str] | None


class AsyncSubscription:
    """Iterate with `async for`.

    An outage only delays updates. If some are no longer kept, `Gap` is raised once, and reading
    on continues with those that are.
    """

    def __init__(
        self, transport: EventTransport, feed: "_Feed", types: Names, sources: Names
    ) -> None:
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
        _StreamFeed(transport)
        if session is None
        else _SessionFeed(transport, checked_id("session", session), after_seq)
    )
    try:
        await feed.open()
    except BaseException:
        await feed.close()
        raise
    return AsyncSubscription(transport, feed, types, sources)


class _Feed:
    """Where updates come from. `advance` may fail or be cancelled, and is then called again."""

    def __init__(self, transport: EventTransport) -> None:
        self.order = UpdateOrder()
        self._transport, self._connection = transport, transport.connection
        self._keys = transport.keys
        # Its own connection, so that subscriptions never use up the client's pool.
        self._redis = self._connection.connect()

    async def open(self) -> None:
        raise NotImplementedError

    async def _receive(self, wait: float, deadline: float | None) -> None:
        raise NotImplementedError

    async def close(self) -> None:
        await self._connection.release(self._redis)

    async def advance(self, wait: float, deadline: float | None) -> None:
        """Takes one step towards the next update, listening for at most `wait` seconds."""
        if self.order.is_idle:
            await self._receive(wait, deadline)
        if read := self.order.next_read():
            self.order.take(read, await self._page(read, deadline))
            self.order.next_read()

    async def _page(self, read: Read, deadline: float | None) -> Json | Gap:
        try:
            return await self._ask(read.event, deadline) or {"updates": [], "seq": 0}
        except Gap as gap:
            return gap

    async def _ask(self, event: Json, deadline: float | None) -> Json | None:
        # Even a caller that only polls must give a worker time to answer.
        timeout = None if deadline is None else max(1.0, deadline - time.monotonic())
        try:
            return await self._transport.ask(event, timeout)
        except NotFound:
            return None


class _SessionFeed(_Feed):
    """Follows one session's channel, and takes what it has missed from the store."""

    def __init__(self, transport: EventTransport, session: str, after_seq: int | None) -> None:
        super().__init__(transport)
        self._session, self._after_seq = session, after_seq
        self._pubsub: Any = self._redis.pubsub()
        self._heard_at, self._pinged_at = time.monotonic(), 0.0

    async def open(self) -> None:
        connection, seq = self._connection, self._after_seq
        await connection.call(self._pubsub.subscribe, self._keys.channel(self._session))
        if not await connection.call(self._pubsub.get_message, timeout=self._transport.timeout):
            raise Unavailable("Redis did not confirm the subscription in time.")
        if seq is None:
            latest = await self._ask(Read(self._session, BEYOND_ANY_SEQ).event, None)
            seq = latest["seq"] if latest else 0
        else:
            self.order.fall_behind(self._session)
        self.order.start(self._session, seq)

    async def _receive(self, wait: float, deadline: float | None) -> None:
        if message := await self._connection.call(self._pubsub.get_message, timeout=wait):
            if message["type"] == "message":
                self.order.add(json.loads(message["data"]))
            elif message["type"] == "subscribe":  # The driver has reconnected.
                self.order.fall_behind(self._session)
            self._heard_at = time.monotonic()
        else:
            await self._check_connection()

    async def _check_connection(self) -> None:
        """Reconnects if the server has gone silent, as one does that dies without a word."""
        quiet = time.monotonic() - self._heard_at
        if self._pinged_at < self._heard_at and quiet > _QUIET_SECONDS:
            self._pinged_at = time.monotonic()
            await self._connection.call(self._pubsub.ping)
        elif self._heard_at < self._pinged_at < time.monotonic() - _QUIET_SECONDS:
            self._heard_at = time.monotonic()
            await self._connection.call(self._pubsub.connection.disconnect)

    async def close(self) -> None:
        await self._connection.release(self._pubsub)
        await super().close()


class _StreamFeed(_Feed):
    """Follows every session in the update stream, and goes on from where it was cut off."""

    _cursor = b"0-0"
    _since = 0.0

    async def open(self) -> None:
        connection = self._connection
        seconds, microseconds = await connection.call(self._redis.time)
        self._since = seconds + microseconds / 1e6
        newest = await connection.call(self._redis.xrevrange, self._keys.updates, count=1)
        ends = [await self._trimmed(), *(id for id, _ in newest)]
        self._cursor = max(ends, key=stream_id)

    async def _receive(self, wait: float, deadline: float | None) -> None:
        connection = self._connection
        streams = {self._keys.updates: self._cursor}
        found = await connection.call(self._redis.xread, streams, _PAGE, max(1, int(wait * 1000)))
        entries, trimmed = found[0][1] if found else [], await self._trimmed()
        self._since = max(self._since, stream_id(trimmed)[0] / 1000)
        if stream_id(self._cursor) < stream_id(trimmed):
            # What is still there from before the gap comes first.
            entries = [each for each in entries if stream_id(each[0]) <= stream_id(trimmed)]
            if not entries:
                self._cursor = trimmed
                raise Gap("Updates may have been missed: they aged out, or Redis lost them.")
        if not entries:
            return
        updates = [json.loads(fields[b"update"]) for _, fields in entries]
        for update in sorted(updates, key=lambda update: update["seq"]):
            session = update["session"]
            if (seq := self.order.seq(session)) is None:
                seq = await self._seq_before(session, update["seq"], deadline)
            self.order.start(session, seq)
        for update in updates:
            self.order.add(update)
        self._cursor = entries[-1][0]

    async def _seq_before(self, session: str, seq: int, deadline: float | None) -> int:
        """Returns the last `seq` to skip, for a session that this feed does not know.

        The first update to arrive cannot tell: it may be a repeat, or have overtaken others.
        """
        if seq == 1:
            return 0
        connection, tag = self._connection, index_tag(session)
        index = self._keys.update_index
        members = await connection.call(self._redis.zrangebylex, index, f"[{tag}", f"({tag}~")
        cursor = stream_id(self._cursor)
        if passed := [int(n) for _, n, at in map(bytes.split, members) if stream_id(at) <= cursor]:
            return max(passed)
        # The stream has no trace of it, so it is either very new or has long been quiet.
        found = await self._ask({"type": "get", "session": session, "limit": 1}, deadline)
        return 0 if found and found["created_at"] >= self._since else seq - 1

    async def _trimmed(self) -> bytes:
        return await self._connection.call(self._redis.get, self._keys.trimmed) or b"0-0"


def _names(given: Names) -> frozenset[str] | None:
    return None if given is None else frozenset([given] if isinstance(given, str) else given)
