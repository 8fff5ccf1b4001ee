"""One reader of the tenants' update streams, shared by every open HTTP stream."""

import asyncio
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import structlog

from offturn.client.connection import BLOCK, Connection
from offturn.client.ordering import StreamId, stream_id
from offturn.errors import Unavailable
from offturn.keys import Keys

PAUSE_SECONDS = 1.0
_PAGE = 64  # A reader that stalls holds on to one page.
_INBOX_BYTES = 256 * 1024

log = structlog.get_logger()


def spell(id: StreamId) -> str:
    return "-".join(map(str, id))


class Entry(NamedTuple):
    id: StreamId
    session: str
    body: str


class Inbox:
    """What has arrived for one stream. It never grows: a stream that falls behind fetches."""

    def __init__(self) -> None:
        self.woken = asyncio.Event()
        self._entries: list[Entry] | None = None
        self._size = 0
        self.fall_behind()

    def put(self, entry: Entry) -> None:
        if self._size > _INBOX_BYTES:
            self.fall_behind()
        elif self._entries is not None:
            self._entries.append(entry)
            self._size += len(entry.body)
            self.woken.set()

    def take(self) -> list[Entry] | None:
        """Returns what has arrived, or None if some of it was missed and must be fetched."""
        entries, self._entries, self._size = self._entries, [], 0
        self.woken.clear()
        return entries

    def fall_behind(self) -> None:
        self._entries, self._size = None, 0
        self.woken.set()


class Hub:
    def __init__(self, connection: Connection) -> None:
        self.closed = False
        self.streams = 0
        self._connection = connection
        self._inboxes: dict[str, dict[str | None, set[Inbox]]] = {}
        """By the name of the tenant's update stream, and then by session, with None for all."""
        self._wanted = asyncio.Event()

    @contextmanager
    def listen(self, keys: Keys, session: str | None) -> Iterator[Inbox]:
        inbox, by_session = Inbox(), self._inboxes.setdefault(keys.updates, {})
        by_session.setdefault(session, set()).add(inbox)
        self.streams += 1
        self._wanted.set()
        try:
            yield inbox
        finally:
            self.streams -= 1
            by_session[session].remove(inbox)
            if not by_session[session]:
                del by_session[session]
            if not by_session:
                del self._inboxes[keys.updates]

    def close(self) -> None:
        self.closed = True
        self._wanted.set()
        for stream in self._inboxes:
            self._send_back(stream)

    async def run(self) -> None:
        """Reads for as long as any stream is open, and goes on through outages."""
        interrupted = False
        while await self._wanted.wait() and not self.closed:
            try:
                places: dict[str, StreamId] = {}
                while self._inboxes:
                    places = await self._deliver(places)
                    interrupted = False
                self._wanted.clear()
            except Unavailable as error:
                if not interrupted:
                    log.warning("update streams wait for Redis", error=error.message)
                interrupted = True
                await asyncio.sleep(PAUSE_SECONDS)

    async def end(self, keys: Keys) -> StreamId:
        return max(await self._newest(keys.updates), await self.trimmed(keys))

    async def trimmed(self, keys: Keys) -> StreamId:
        """Returns the id of the newest entry that is no longer kept."""
        connection = self._connection
        return stream_id(await connection.call(connection.redis.get, keys.trimmed) or "0-0")

    async def after(self, keys: Keys, place: StreamId) -> tuple[list[Entry], StreamId]:
        """Returns a page of the entries after `place`, and where it ends."""
        return (await self._read({keys.updates: place})).get(keys.updates, ([], place))

    async def _deliver(self, known: Mapping[str, StreamId]) -> dict[str, StreamId]:
        """Hands out one read of every stream that has listeners, and returns where each stands."""
        places = {}
        for stream in list(self._inboxes):
            places[stream] = known.get(stream) or await self._newest(stream)
            if stream not in known:
                self._send_back(stream)  # What came before this place is each one's own to fetch.
        for stream, (entries, reached) in (await self._read(places, wait=BLOCK)).items():
            places[stream], by_session = reached, self._inboxes.get(stream, {})
            for entry in entries:
                for inbox in (*by_session.get(entry.session, ()), *by_session.get(None, ())):
                    inbox.put(entry)
        return places

    async def _newest(self, stream: str) -> StreamId:
        newest = await self._connection.call(self._connection.redis.xrevrange, stream, count=1)
        return stream_id(newest[0][0] if newest else "0-0")

    async def _read(
        self, places: Mapping[str, StreamId], *, wait: float = 0
    ) -> dict[str, tuple[list[Entry], StreamId]]:
        connection, ids = self._connection, {name: spell(id) for name, id in places.items()}
        found = await connection.call(connection.redis.xread, ids, _PAGE, int(wait * 1000) or None)
        return {
            stream.decode(): (list(_entries(rows)), stream_id(rows[-1][0]))
            for stream, rows in found or ()
            if rows
        }

    def _send_back(self, stream: str) -> None:
        for inboxes in self._inboxes.get(stream, {}).values():
            for inbox in inboxes:
                inbox.fall_behind()


def _entries(rows: Any) -> Iterator[Entry]:
    for id, fields in rows:
        # Anyone with Redis can add to the stream, and a stray entry must not end every reader.
        with suppress(KeyError, TypeError, ValueError):
            body = fields[b"update"].decode()
            update = json.loads(body)
            if isinstance(update["seq"], int):
                yield Entry(stream_id(id), str(update["session"]), body)
