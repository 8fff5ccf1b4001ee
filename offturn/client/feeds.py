"""Where a subscription's updates come from, and how they are put in order.

A feed's `advance` may fail or be cancelled at any point and is then simply called again: it
forgets an update that has arrived only after everything up to it is ready.
"""

import json
import time
from collections import OrderedDict, deque
from typing import Any

from offturn.client.exchange import Exchange
from offturn.errors import Gap, NotFound, Unavailable
from offturn.jsonio import Json
from offturn.keys import index_tag
from offturn.wire.updates import BEYOND_ANY_SEQ

_PAGE = 500
_QUIET_SECONDS = 5
_REMEMBERED_SESSIONS = 50_000


class Feed:
    def __init__(self, exchange: Exchange) -> None:
        self.ready: deque[Json] = deque()
        self._exchange, self._link = exchange, exchange.link
        # Its own connection, so that subscriptions never use up the client's pool.
        self._redis = self._link.connect()
        self._arrived: deque[Json] = deque()
        self._seqs: OrderedDict[str, int] = OrderedDict()
        self._newest: dict[str, int] = {}
        """The fingerprint of the last update that was handed over for each session."""

    async def open(self) -> None:
        raise NotImplementedError

    async def _receive(self, wait: float, deadline: float | None) -> None:
        raise NotImplementedError

    async def close(self) -> None:
        await self._link.release(self._redis)

    async def advance(self, wait: float, deadline: float | None) -> None:
        """Takes one step towards the next update, listening for at most `wait` seconds."""
        if not self._arrived:
            await self._receive(wait, deadline)
        while self._arrived:
            update = self._arrived[0]
            session, seq = update["session"], update["seq"]
            if session in self._seqs and self._seqs[session] + 1 < seq:
                if not self.ready:
                    await self._fill(session, deadline, before=seq)
                return
            if seq <= self._seqs.get(session, 0) and not self._is_newest(update):
                if self.ready:
                    return
                await self._check_history(update, deadline)
            self._accept(self._arrived.popleft())

    def _accept(self, update: Json) -> None:
        if update["seq"] > self._seqs.get(update["session"], 0):
            self.ready.append(update)
            self._remember(update["session"], update["seq"])
            self._newest[update["session"]] = _fingerprint(update)

    def _is_newest(self, update: Json) -> bool:
        return self._newest.get(update["session"]) == _fingerprint(update)

    async def _check_history(self, update: Json, deadline: float | None) -> None:
        """Raises `Gap` if an update that looks like a repeat is new, in a store that went back.

        Workers skip the numbers that Redis has seen, so this takes the loss of both at once.
        """
        session, seq = update["session"], self._seqs[update["session"]]
        try:
            page = await self._page(session, seq - 1, deadline)
        except Gap:
            return
        stored = next(iter(page["updates"]), None)
        comparable = stored and stored["type"] != "erased" and session in self._newest
        if not stored or (comparable and not self._is_newest(stored)):
            self._remember(session, update["seq"] - 1)
            raise Gap(
                "The service has gone back to an earlier state of this session.",
                session=session,
                first_seq=update["seq"],
            )

    def _remember(self, session: str, seq: int) -> None:
        if self._seqs.get(session) != seq:
            self._newest.pop(session, None)
        self._seqs[session] = seq
        self._seqs.move_to_end(session)
        if len(self._seqs) > _REMEMBERED_SESSIONS:
            self._newest.pop(self._seqs.popitem(last=False)[0], None)

    async def _fill(self, session: str, deadline: float | None, *, before: int = 0) -> bool:
        """Readies one page of the session's missing updates, and says whether more remain."""
        seq = self._seqs[session]
        try:
            page = await self._page(session, seq, deadline)
        except Gap as gap:
            self._remember(session, max(seq + 1, gap.details["first_seq"] - 1))
            raise Gap(gap.message, **gap.details | {"session": session}) from None
        for update in page["updates"]:
            self._accept(update)
        if page["seq"] < seq or (before and not page["updates"]):
            # The store was replaced, or has dropped the session. Waiting would be for ever.
            first = before or page["seq"] + 1
            self._remember(session, first - 1)
            raise Gap(
                f"The service does not know the updates after {seq}.",
                session=session,
                first_seq=first,
            )
        return bool(page["updates"]) and self._seqs[session] < page["seq"]

    async def _page(self, session: str, after_seq: int, deadline: float | None) -> Json:
        event = {"type": "updates", "session": session, "after_seq": after_seq}
        return await self._read(event, deadline) or {"updates": [], "seq": 0}

    async def _read(self, event: Json, deadline: float | None) -> Json | None:
        # Even a caller that only polls must give a worker time to answer.
        timeout = None if deadline is None else max(1.0, deadline - time.monotonic())
        try:
            return await self._exchange.ask(event, timeout)
        except NotFound:
            return None


class SessionFeed(Feed):
    """Follows one session's channel, and takes what it has missed from the store."""

    def __init__(self, exchange: Exchange, session: str, after_seq: int | None) -> None:
        super().__init__(exchange)
        self._session, self._after_seq = session, after_seq
        self._pubsub: Any = self._redis.pubsub()
        self._behind = after_seq is not None
        self._heard_at, self._pinged_at = time.monotonic(), 0.0

    async def open(self) -> None:
        link, seq = self._link, self._after_seq
        await link.call(self._pubsub.subscribe, link.keys.channel(self._session))
        if not await link.call(self._pubsub.get_message, timeout=self._exchange.timeout):
            raise Unavailable("Redis did not confirm the subscription in time.")
        if seq is None:
            seq = (await self._page(self._session, BEYOND_ANY_SEQ, None))["seq"]
        self._remember(self._session, seq)

    async def _receive(self, wait: float, deadline: float | None) -> None:
        if self._behind:
            self._behind = await self._fill(self._session, deadline)
        elif message := await self._link.call(self._pubsub.get_message, timeout=wait):
            if message["type"] == "message":
                self._arrived.append(json.loads(message["data"]))
            elif message["type"] == "subscribe":  # The driver has reconnected.
                self._behind = True
            self._heard_at = time.monotonic()
        else:
            await self._check_connection()

    async def _check_connection(self) -> None:
        """Reconnects if the server has gone silent, as one does that dies without a word."""
        quiet = time.monotonic() - self._heard_at
        if self._pinged_at < self._heard_at and quiet > _QUIET_SECONDS:
            self._pinged_at = time.monotonic()
            await self._link.call(self._pubsub.ping)
        elif self._heard_at < self._pinged_at < time.monotonic() - _QUIET_SECONDS:
            self._heard_at = time.monotonic()
            await self._link.call(self._pubsub.connection.disconnect)

    async def close(self) -> None:
        await self._link.release(self._pubsub)
        await super().close()


class StreamFeed(Feed):
    """Follows every session in the update stream, and goes on from where it was cut off."""

    _cursor = b"0-0"
    _since = 0.0

    async def open(self) -> None:
        link = self._link
        seconds, microseconds = await link.call(self._redis.time)
        self._since = seconds + microseconds / 1e6
        newest = await link.call(self._redis.xrevrange, link.keys.updates, count=1)
        ends = [await self._trimmed(), *(id for id, _ in newest)]
        self._cursor = max(ends, key=_position)

    async def _receive(self, wait: float, deadline: float | None) -> None:
        link = self._link
        streams = {link.keys.updates: self._cursor}
        found = await link.call(self._redis.xread, streams, _PAGE, max(1, int(wait * 1000)))
        entries, trimmed = found[0][1] if found else [], await self._trimmed()
        self._since = max(self._since, _position(trimmed)[0] / 1000)
        if _position(self._cursor) < _position(trimmed):
            # What is still there from before the gap comes first.
            entries = [each for each in entries if _position(each[0]) <= _position(trimmed)]
            if not entries:
                self._cursor = trimmed
                raise Gap("Updates may have been missed: they aged out, or Redis lost them.")
        if not entries:
            return
        updates = [json.loads(fields[b"update"]) for _, fields in entries]
        for update in sorted(updates, key=lambda update: update["seq"]):
            session = update["session"]
            if (seq := self._seqs.get(session)) is None:
                seq = await self._seq_before(session, update["seq"], deadline)
            self._remember(session, seq)
        self._arrived.extend(updates)
        self._cursor = entries[-1][0]

    async def _seq_before(self, session: str, seq: int, deadline: float | None) -> int:
        """Returns the last `seq` to skip, for a session that this feed does not know.

        The first update to arrive cannot tell: it may be a repeat, or have overtaken others.
        """
        if seq == 1:
            return 0
        link, tag = self._link, index_tag(session)
        index = link.keys.update_index
        members = await link.call(self._redis.zrangebylex, index, f"[{tag}", f"({tag}~")
        cursor = _position(self._cursor)
        if passed := [int(n) for _, n, at in map(bytes.split, members) if _position(at) <= cursor]:
            return max(passed)
        # The stream has no trace of it, so it is either very new or has long been quiet.
        found = await self._read({"type": "get", "session": session, "limit": 1}, deadline)
        return 0 if found and found["created_at"] >= self._since else seq - 1

    async def _trimmed(self) -> bytes:
        return await self._link.call(self._redis.get, self._link.keys.trimmed) or b"0-0"


def _fingerprint(update: Json) -> int:
    return hash(json.dumps(update, sort_keys=True))


def _position(entry_id: bytes) -> list[int]:
    return [int(number) for number in entry_id.split(b"-")]
