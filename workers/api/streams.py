"""GET /v1/updates: server-sent events.

A stream catches up from where it stands, then follows the hub. Resuming, an outage and a reader
that is slow all come to the same thing: it is behind, and catches up again.
"""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from math import inf
from typing import Annotated, Protocol

from fastapi import APIRouter, Header, Query, Request
from fastapi.responses import StreamingResponse
from starlette.types import Send

from offturn.client.ordering import Read, StreamId, UpdateOrder, stream_id
from offturn.client.transport import EventTransport
from offturn.errors import Gap, Invalid, NoReply, NotFound, Overloaded, Unavailable
from offturn.jsonio import Json, dumps
from offturn.keys import Keys
from offturn.tenancy import NAME_PATTERN
from offturn.wire.decode import Limits, parse
from offturn.wire.updates import BEYOND_ANY_SEQ
from offturn.workers.api.guard import Calling, Rules
from offturn.workers.api.hub import PAUSE_SECONDS, Entry, Hub, Inbox, spell

_ID = r"^([0-9]{1,15}(-[0-9]{1,15})?)?$"
# A stream with nothing to send wakes this often, to check its token and to find a closed reader.
_HEARTBEAT_SECONDS = 4
_HEARTBEAT = ":\n\n"
# Hundreds of streams resume at once after a restart, and each fetch takes a Redis connection.
_FETCHES = 4


class Source(Protocol):
    """The updates after `place`, as the text of server-sent events."""

    keys: Keys

    @property
    def session(self) -> str | None: ...

    @property
    def place(self) -> StreamId: ...

    @property
    def is_behind(self) -> bool:
        """Whether it must `fetch` before it can take more live entries."""

    async def start(self, place: StreamId | None) -> None:
        """Moves to this place, or to the present."""

    def accept(self, entries: list[Entry] | None) -> str:
        """Takes live entries, or None if some were missed, and returns what can be sent now."""

    async def fetch(self) -> str:
        """Returns the next page of what was missed."""


class OneSession:
    """In order and once each, by `seq`, with what is missing taken from the store."""

    def __init__(self, transport: EventTransport, session: str) -> None:
        self.keys, self._transport, self._order = transport.keys, transport, UpdateOrder()
        self.session = session

    @property
    def place(self) -> StreamId:
        return (self._order.seq(self.session) or 0,)

    @property
    def is_behind(self) -> bool:
        return not self._order.is_idle

    async def start(self, place: StreamId | None) -> None:
        seq = place[0] if place else (await self._page(Read(self.session, BEYOND_ANY_SEQ)))["seq"]
        self._order.start(self.session, seq)

    def accept(self, entries: list[Entry] | None) -> str:
        if entries is None:
            self._order.fall_behind(self.session)
        for entry in entries or ():
            self._order.add(json.loads(entry.body))
        return self._ready()

    async def fetch(self) -> str:
        if read := self._order.next_read():
            try:
                page: Json | Gap = await self._page(read)
            except Gap as refusal:
                page = refusal
            try:
                self._order.take(read, page)
            except Gap as gap:
                return _gap(self.place, gap)
        return self._ready()

    def _ready(self) -> str:
        self._order.next_read()
        text = "".join(_event((each["seq"],), dumps(each)) for each in self._order.ready)
        self._order.ready.clear()
        return text

    async def _page(self, read: Read) -> Json:
        return await self._transport.ask(read.event, timeout=10)


class AllSessions:
    """A tenant's update stream as Redis has it."""

    def __init__(self, hub: Hub, keys: Keys) -> None:
        self._hub, self.keys, self.is_behind = hub, keys, False
        self.session: str | None = None
        self.place: StreamId = ()

    async def start(self, place: StreamId | None) -> None:
        self.place = place or await self._hub.end(self.keys)

    def accept(self, entries: list[Entry] | None) -> str:
        self.is_behind = entries is None
        new = [each for each in entries or () if each.id > self.place]
        self.place = new[-1].id if new else self.place
        return "".join(_event(each.id, each.body) for each in new)

    async def fetch(self) -> str:
        entries, reached = await self._hub.after(self.keys, self.place)
        if self.place < (trimmed := await self._hub.trimmed(self.keys)):
            self.place = trimmed
            return _gap(trimmed, Gap("The updates after that id are no longer kept."))
        if reached == self.place and reached > (end := await self._hub.end(self.keys)):
            self.place = end
            return _gap(end, Gap("Redis has no update with that id."))
        self.is_behind, self.place = reached > self.place, reached
        return "".join(_event(each.id, each.body) for each in entries)


def _event(id: StreamId, body: str) -> str:
    return f"id: {spell(id)}\ndata: {body}\n\n"


def _gap(id: StreamId, gap: Gap) -> str:
    return "event: gap\n" + _event(id, dumps(gap.to_wire()))


class EventStream(StreamingResponse):
    media_type = "text/event-stream"
    body_iterator: AsyncGenerator[str, None]

    async def stream_response(self, send: Send) -> None:
        # Starlette leaves a generator that a disconnect interrupts to the garbage collector.
        async with aclosing(self.body_iterator):
            await super().stream_response(send)


def routes(transport: EventTransport, hub: Hub, rules: Rules, limits: Limits) -> APIRouter:
    router, fetches = APIRouter(tags=["Updates"]), asyncio.Semaphore(_FETCHES)

    @router.get("/v1/updates", operation_id="stream", response_class=EventStream, status_code=200)
    async def stream(
        request: Request,
        caller: Calling,
        session: Annotated[
            str | None, Query(min_length=1, description="Without it, every session's updates.")
        ] = None,
        after: Annotated[
            str, Query(pattern=_ID, description="An event id to start after; 0 is the beginning.")
        ] = "",
        last_event_id: Annotated[
            str, Header(pattern=_ID, description="The same, and it outranks `after`.")
        ] = "",
        seconds: Annotated[
            float | None,
            Query(gt=0, le=86_400, description="It ends after this long. This page asks for 3."),
        ] = None,
        tenant: Annotated[
            str | None, Query(pattern=NAME_PATTERN, description="For the operator: whose updates.")
        ] = None,
    ) -> EventStream:
        """Server-sent events, each with one update as its `data`.

        An event named `gap` says that some updates are no longer kept.
        """
        own = transport.for_tenant(caller.namespace(tenant))
        source: Source = AllSessions(hub, own.keys) if session is None else OneSession(own, session)
        if session is not None:
            parse({"id": "0", "type": "updates", "session": session}, limits)
        if given := last_event_id or after:
            await source.start(_place(given, whole_stream=session is None))
        else:
            async with fetches:
                await source.start(None)

        async def is_allowed() -> bool:
            return await rules.caller(request.headers) == caller

        events = _follow(source, hub, fetches, is_allowed, time.monotonic() + (seconds or inf))
        return EventStream(events, headers={"X-Accel-Buffering": "no"})

    return router


def _place(id: str, *, whole_stream: bool) -> StreamId:
    place = stream_id("0-0" if whole_stream and id == "0" else id)
    if len(place) != (2 if whole_stream else 1):
        raise Invalid("The event id is from another kind of stream: one session's, or all.")
    return place


async def _follow(
    source: Source,
    hub: Hub,
    fetches: asyncio.Semaphore,
    is_allowed: Callable[[], Awaitable[bool]],
    deadline: float,
) -> AsyncIterator[str]:
    """Yields events until the deadline, the API's stop, or the end of the caller's token."""
    with hub.listen(source.keys, source.session) as inbox:
        # With an id from the start, a client that is cut off before any update still misses none.
        yield f"retry: 1000\nid: {spell(source.place)}\n\n"
        unsent = ""
        while not hub.closed and (left := deadline - time.monotonic()) > 0:
            try:
                if not unsent and source.is_behind:
                    async with fetches:
                        unsent = "" if hub.closed else await source.fetch()
                elif not unsent:
                    unsent = await _live(source, inbox, min(left, _HEARTBEAT_SECONDS))
                if not await is_allowed():
                    return
            except NotFound:  # The tenant has been removed.
                return
            except (Unavailable, NoReply, Overloaded):
                await asyncio.sleep(PAUSE_SECONDS)
                yield _HEARTBEAT
            else:
                if unsent:
                    yield unsent
                unsent = ""


async def _live(source: Source, inbox: Inbox, seconds: float) -> str:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await inbox.woken.wait()
    return source.accept(inbox.take()) if inbox.woken.is_set() else _HEARTBEAT
