"""One reader of the update stream, shared by every open HTTP stream."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import structlog

from offturn.client.link import BLOCK, Link
from offturn.errors import Unavailable

Position = tuple[int, ...]
"""An entry's id in the update stream, or a `seq` within one session."""

PAUSE_SECONDS = 1.0
_PAGE = 64  # A reader that stalls holds on to one page.
_INBOX_BYTES = 256 * 1024

log = structlog.get_logger()


def position(text: str | bytes) -> Position:
    return tuple(map(int, (text.decode() if isinstance(text, bytes) else text).split("-")))


def spell(place: Position) -> str:
    return "-".join(map(str, place))


class Entry(NamedTuple):
    position: Position
    session: str
    seq: int
    body: str


class Inbox:
    """What has arrived for one stream. It never grows: a stream that falls `behind` fetches."""

    def __init__(self) -> None:
        self.behind = True
        self.woken = asyncio.Event()
        self._entries: list[Entry] = []
        self._size = 0

    def put(self, entry: Entry) -> None:
        if self._size > _INBOX_BYTES:
            self.fall_behind()
        elif not self.behind:
            self._entries.append(entry)
            self._size += len(entry.body)
            self.woken.set()

    def take(self) -> list[Entry]:
        entries, self._entries, self._size = self._entries, [], 0
        self.woken.clear()
        return entries

    def fall_behind(self) -> None:
        self.take()
        self.behind = True
        self.woken.set()


class Hub:
    def __init__(self, link: Link) -> None:
        self.closed = False
        self.streams = 0
        self._link = link
        self._inboxes: dict[str | None, set[Inbox]] = {}
        self._wanted = asyncio.Event()

    @contextmanager
    def listen(self, session: str | None) -> Iterator[Inbox]:
        inbox = Inbox()
        self._inboxes.setdefault(session, set()).add(inbox)
        self.streams += 1
        self._wanted.set()
        try:
            yield inbox
        finally:
            self.streams -= 1
            self._inboxes[session].remove(inbox)
            if not self._inboxes[session]:
                del self._inboxes[session]

    def close(self) -> None:
        self.closed = True
        self._wanted.set()
        self._send_all_back()

    async def run(self) -> None:
        """Reads for as long as any stream is open, and goes on through outages."""
        interrupted = False
        while await self._wanted.wait() and not self.closed:
            try:
                place = await self.end()
                interrupted = False
                self._send_all_back()  # What came before `place` is each stream's own to fetch.
                while self._inboxes:
                    place = await self._deliver(place)
                self._wanted.clear()
            except Unavailable as error:
                if not interrupted:
                    log.warning("update streams wait for Redis", error=error.message)
                interrupted = True
                await asyncio.sleep(PAUSE_SECONDS)

    async def end(self) -> Position:
        link = self._link
        newest = await link.call(link.redis.xrevrange, link.keys.updates, count=1)
        return max([await self.trimmed(), *(position(id) for id, _ in newest)])

    async def trimmed(self) -> Position:
        """The newest entry that is no longer kept."""
        return position(
            await self._link.call(self._link.redis.get, self._link.keys.trimmed) or "0-0"
        )

    async def after(self, place: Position, *, wait: float = 0) -> tuple[list[Entry], Position]:
        """A page of the entries after `place`, and where it ends."""
        link, streams = self._link, {self._link.keys.updates: spell(place)}
        found = await link.call(link.redis.xread, streams, _PAGE, int(wait * 1000) or None)
        rows = found[0][1] if found else []
        return list(_entries(rows)), position(rows[-1][0]) if rows else place

    async def _deliver(self, place: Position) -> Position:
        entries, place = await self.after(place, wait=BLOCK)
        for entry in entries:
            for key in (entry.session, None):
                for inbox in self._inboxes.get(key, ()):
                    inbox.put(entry)
        return place

    def _send_all_back(self) -> None:
        for inboxes in self._inboxes.values():
            for inbox in inboxes:
                inbox.fall_behind()


def _entries(rows: Any) -> Iterator[Entry]:
    for id, fields in rows:
        # Anyone with Redis can add to the stream, and a stray entry must not end every reader.
        with suppress(KeyError, TypeError, ValueError):
            body = fields[b"update"].decode()
            update = json.loads(body)
            yield Entry(position(id), str(update["session"]), int(update["seq"]), body)
