"""GET /v1/updates: server-sent events.

A stream catches up from where it stands, then follows the hub. Resuming, an outage and a reader
that is slow all come to the same thing: it is behind, and catches up again.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query
from fastapi.responses import StreamingResponse
from starlette.types import Send

from offturn.client.exchange import Exchange
from offturn.errors import Gap, Invalid, NoReply, Overloaded, Unavailable
from offturn.jsonio import Json, dumps
from offturn.wire.decode import Limits, parse
from offturn.wire.updates import BEYOND_ANY_SEQ
from offturn.workers.api.hub import PAUSE_SECONDS, Entry, Hub, Position, position, spell

_ID = r"^([0-9]{1,15}(-[0-9]{1,15})?)?$"
_HEARTBEAT_SECONDS = 15
_HEARTBEAT = ":\n\n"
# Hundreds of streams resume at once after a restart, and each fetch takes a Redis connection.
_FETCHES = 4


class Source:
    """The updates after `place`, as the text of server-sent events."""

    session: str | None = None
    place: Position = ()

    async def start(self) -> None:
        """Moves to the present."""
        raise NotImplementedError

    async def fetch(self) -> tuple[str, bool]:
        """The next page of what was missed, and whether there may be more."""
        raise NotImplementedError

    def accept(self, entry: Entry) -> str | None:
        """The text for a live entry, or None if something before it must be fetched first."""
        raise NotImplementedError

    def _event(self, place: Position, body: str) -> str:
        self.place = place
        return f"id: {spell(place)}\ndata: {body}\n\n"

    def _gap(self, place: Position, gap: Gap) -> tuple[str, bool]:
        return "event: gap\n" + self._event(place, dumps(gap.to_wire())), True


class OneSession(Source):
    """In order and once each, by `seq`, with what is missing taken from the store."""

    def __init__(self, exchange: Exchange, session: str) -> None:
        self._exchange, self.session = exchange, session

    async def start(self) -> None:
        self.place = ((await self._page(BEYOND_ANY_SEQ))["seq"],)

    async def fetch(self) -> tuple[str, bool]:
        try:
            page = await self._page(self.place[0])
        except Gap as gap:
            return self._gap((gap.details["first_seq"] - 1,), gap)
        if page["seq"] < self.place[0]:
            unknown = Gap("The session has no update with that id.", first_seq=page["seq"] + 1)
            return self._gap((page["seq"],), unknown)
        text = "".join(self._event((each["seq"],), dumps(each)) for each in page["updates"])
        return text, bool(text) and self.place[0] < page["seq"]

    def accept(self, entry: Entry) -> str | None:
        if entry.seq == self.place[0] + 1:
            return self._event((entry.seq,), entry.body)
        return "" if entry.seq <= self.place[0] else None

    async def _page(self, after_seq: int) -> Json:
        event = {"type": "updates", "session": self.session, "after_seq": after_seq}
        return await self._exchange.ask(event, timeout=10)


class AllSessions(Source):
    """The update stream as Redis has it."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    async def start(self) -> None:
        self.place = await self._hub.end()

    async def fetch(self) -> tuple[str, bool]:
        entries, reached = await self._hub.after(self.place)
        if self.place < (trimmed := await self._hub.trimmed()):
            return self._gap(trimmed, Gap("The updates after that id are no longer kept."))
        if reached == self.place and reached > (end := await self._hub.end()):
            return self._gap(end, Gap("Redis has no update with that id."))
        more = reached > self.place
        text = "".join(self._event(each.position, each.body) for each in entries)
        self.place = reached
        return text, more

    def accept(self, entry: Entry) -> str:
        return self._event(entry.position, entry.body) if entry.position > self.place else ""


class EventStream(StreamingResponse):
    media_type = "text/event-stream"
    body_iterator: AsyncGenerator[str, None]

    async def stream_response(self, send: Send) -> None:
        # Starlette leaves a generator that a disconnect interrupts to the garbage collector.
        async with aclosing(self.body_iterator):
            await super().stream_response(send)


def routes(exchange: Exchange, hub: Hub, limits: Limits) -> APIRouter:
    router, fetches = APIRouter(tags=["Updates"]), asyncio.Semaphore(_FETCHES)

    @router.get("/v1/updates", operation_id="stream", response_class=EventStream, status_code=200)
    async def stream(
        session: Annotated[
            str | None, Query(min_length=1, description="Without it, every session's updates.")
        ] = None,
        after: Annotated[
            str, Query(pattern=_ID, description="An event id to start after; 0 is the beginning.")
        ] = "",
        last_event_id: Annotated[
            str, Header(pattern=_ID, description="The same, and it outranks `after`.")
        ] = "",
    ) -> EventStream:
        """Server-sent events, each with one update as its `data`.

        An event named `gap` says that some updates are no longer kept.
        """
        source: Source = AllSessions(hub) if session is None else OneSession(exchange, session)
        if session is not None:
            parse({"id": "0", "type": "updates", "session": session}, limits)
        if given := last_event_id or after:
            source.place = _place(given, whole_stream=session is None)
        else:
            async with fetches:
                await source.start()
        return EventStream(_follow(source, hub, fetches), headers={"X-Accel-Buffering": "no"})

    return router


def _place(id: str, *, whole_stream: bool) -> Position:
    place = position("0-0" if whole_stream and id == "0" else id)
    if len(place) != (2 if whole_stream else 1):
        raise Invalid("The event id is from another kind of stream: one session's, or all.")
    return place


async def _follow(source: Source, hub: Hub, fetches: asyncio.Semaphore) -> AsyncIterator[str]:
    with hub.listen(source.session) as inbox:
        # With an id from the start, a client that is cut off before any update still misses none.
        yield f"retry: 1000\nid: {spell(source.place)}\n\n"
        while not hub.closed:
            if inbox.behind:
                try:
                    async with fetches:
                        if hub.closed:
                            return
                        inbox.behind = False  # Before the fetch, so that nothing falls between.
                        text, more = await source.fetch()
                except (Unavailable, NoReply, Overloaded):
                    text, more = _HEARTBEAT, True
                    await asyncio.sleep(PAUSE_SECONDS)
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_HEARTBEAT_SECONDS):
                        await inbox.woken.wait()
                idle = "" if inbox.woken.is_set() else _HEARTBEAT
                texts = [source.accept(entry) for entry in inbox.take()]
                text, more = "".join(filter(None, texts)) or idle, None in texts
            if more:
                inbox.fall_behind()
            if text:
                yield text
