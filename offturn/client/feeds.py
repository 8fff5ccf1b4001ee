"""Where a subscription's updates come from: one session's channel, or the stream of all.

A feed's `advance` may fail or be cancelled at any point, and is then simply called again.
"""

import json
import time
from typing import Any

from offturn.client.ordering import Read, UpdateOrder, stream_id
from offturn.client.transport import EventTransport
from offturn.errors import Gap, NotFound, Unavailable
from offturn.jsonio import Json
from offturn.keys import index_tag
from offturn.wire.updates import BEYOND_ANY_SEQ

_PAGE = 500
_QUIET_SECONDS = 5


class Feed:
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


class SessionFeed(Feed):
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


class StreamFeed(Feed):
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
