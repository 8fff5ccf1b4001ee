"""Puts events in their lanes and collects the replies."""

import json
import os
import threading
import time
import uuid
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from offturn.backoff import Backoff
from offturn.client.health import Health
from offturn.client.link import BLOCK, Link
from offturn.errors import Invalid, NoReply, OffturnError, Overloaded, Unavailable
from offturn.jsonio import Json
from offturn.keys import DEFAULT_LANES
from offturn.wire.decode import Limits, encode, parse, usable_id
from offturn.wire.events import EVENTS, SessionEvent

_LANE_LENGTH = 100_000
_EVENT_BYTES = Limits().event_bytes
# A deployment sets its own limits, so only the service can judge these.
_LENIENT = Limits(depth=10_000, id_length=_EVENT_BYTES, messages=_EVENT_BYTES)
# These have no session to choose their lane, so their own id does.
_SESSIONLESS = [type for type, model in EVENTS.items() if not issubclass(model, SessionEvent)]
_RETRY = Backoff(first=0.02, longest=0.25)
_PATIENCE = 1.0
"""For how many seconds a publish that finds no Redis is repeated."""

# The lane count and the limits are read with each event, so a change needs no client restart.
_PUBLISH = """
local limits = redis.call('HMGET', KEYS[2], 'lane_length', 'event_bytes')
local most_bytes = tonumber(limits[2] or ARGV[5])
if #ARGV[6] > most_bytes then return {'too_large', most_bytes} end
local lanes = tonumber(redis.call('GET', KEYS[1]) or ARGV[3])
local lane = ARGV[1] .. string.format('%d', tonumber(ARGV[2]) % lanes)
local length = redis.call('XLEN', lane)
if length >= tonumber(limits[1] or ARGV[4]) then return {'overloaded', length} end
local added = redis.pcall('XADD', lane, '*', 'event', ARGV[6])
if type(added) == 'string' then return {'sent', 0} end
return string.find(added.err, 'OOM') and {'no_memory', 0} or added
"""


def new_id() -> str:
    return uuid.uuid4().hex


def checked_id(name: str, value: Any) -> str:
    if (text := usable_id(value, _LENIENT)) is None:
        raise Invalid(f"{name}: must be an integer or a non-empty string of valid text.")
    return text


@dataclass(frozen=True)
class Request:
    """An event on its way, with what is needed to send it again."""

    fields: Json
    body: bytes
    deadline: float
    started: float = field(default_factory=time.monotonic)

    @property
    def id(self) -> Any:
        return self.fields["id"]

    @property
    def time_left(self) -> float:
        return self.deadline - time.monotonic()


class Exchange:
    """Sends events over a link. `timeout` applies to each call that gives none of its own."""

    def __init__(self, link: Link, timeout: float) -> None:
        self.link, self.timeout = link, timeout
        self.health = Health(link, self.ask)
        lanes = os.environ.get("OFFTURN_LANES", "").strip() or str(DEFAULT_LANES)
        if not lanes.isdecimal() or not int(lanes):
            raise Invalid("OFFTURN_LANES must be a positive integer.")
        self._lanes = int(lanes)
        # Waiting asks may block half of the pool, so that a publish always finds a connection.
        self._blockers = threading.Semaphore(link.connections // 2)

    def deadline(self, timeout: float | None) -> float:
        """Returns the time on `time.monotonic` at which a call that starts now must end."""
        return time.monotonic() + (self.timeout if timeout is None else timeout)

    async def send(self, event: Mapping[str, Any], timeout: float | None = None) -> None:
        """Publishes an event without waiting for a worker."""
        fields = _with_id(event)
        body = encode(fields)
        parse(fields, _LENIENT)  # No reply will carry a refusal, so find it here.
        await self._publish(Request(fields, body, self.deadline(timeout)))

    async def ask(self, event: Mapping[str, Any], timeout: float | None = None) -> Json:
        """Publishes an event and returns its reply, or raises its error."""
        return await self.collect(await self.begin(event, self.deadline(timeout)))

    async def begin(self, event: Mapping[str, Any], deadline: float) -> Request:
        """Publishes an event whose reply is to be collected, so that others can follow at once."""
        fields = _with_id(event) | {"reply_to": new_id()}
        request = Request(fields, encode(fields), deadline)
        await self._publish(request)
        return request

    async def collect(self, request: Request) -> Json:
        """Waits for the reply to an event from `begin`, and returns it or raises its error."""
        raw, key = None, self.link.keys.reply(request.fields["reply_to"])
        failures = 0
        while raw is None and request.time_left > 0:
            self._check_open(request)
            try:
                raw = await self._poll(key, request)
            except Unavailable as error:
                if request.time_left <= 0:
                    break
                failures += 1
                pause = _RETRY.after(failures)
                if request.time_left < 2 * pause:
                    raise Unavailable(error.message, event_id=request.id) from None
                # The event or its reply may be lost. A repeat gets the first answer.
                await self.link.sleep(pause)
                await self._publish(request, repeat=True)
        if raw is None:
            raise NoReply(
                f"No worker answered within {request.deadline - request.started:.3g} s:"
                " check that one is running, and that Redis responds.",
                event_id=request.id,
            )
        reply: Json = json.loads(raw)
        if not reply["ok"]:
            raise OffturnError.from_wire(reply["error"])
        return reply

    async def _publish(self, request: Request, *, repeat: bool = False) -> None:
        fields = request.fields
        has_no_session = fields.get("type") in _SESSIONLESS and fields.get("session") is None
        name = "id" if has_no_session else "session"
        spread = zlib.crc32(checked_id(name, fields.get(name)).encode())
        give_up = request.deadline if repeat else min(request.deadline, request.started + _PATIENCE)
        for failures in count(1):
            self._check_open(request)
            try:
                outcome, number = await self._offer(spread, request)
                break
            except Unavailable as error:
                pause = _RETRY.after(failures)
                # A connection that broke is tried once more, however long it took to tell.
                if time.monotonic() + 2 * pause >= (give_up if failures > 1 else request.deadline):
                    raise Unavailable(error.message, event_id=request.id) from None
            await self.link.sleep(pause)
        if outcome == b"too_large":
            Limits(event_bytes=number).check_size(len(request.body))
        # A full lane may well hold the first copy of a repeat, whose reply is still to come.
        if outcome != b"sent" and not repeat:
            cause = (
                "Redis is at its memory limit"
                if outcome == b"no_memory"
                else f"The session's lane is full, with {number:,} events waiting"
            )
            raise Overloaded(f"{cause}: try again later.", event_id=request.id)

    def _check_open(self, request: Request) -> None:
        if self.link.closed:
            raise Unavailable("The client is closed.", event_id=request.id)

    async def _offer(self, spread: int, request: Request) -> tuple[bytes, int]:
        link, keys, body, deadline = self.link, self.link.keys, request.body, request.deadline
        if len(body) > _EVENT_BYTES:  # Probably too large: find out before the upload.
            limit = await link.call(link.redis.hget, keys.limits, "event_bytes", deadline=deadline)
            Limits(event_bytes=int(limit or _EVENT_BYTES)).check_size(len(body))
        values = (keys.lane_stem, spread, self._lanes, _LANE_LENGTH, _EVENT_BYTES, body)
        outcome, number = await link.call(
            link.redis.eval, _PUBLISH, 2, keys.lanes, keys.limits, *values, deadline=deadline
        )
        return outcome, number

    async def _poll(self, key: str, request: Request) -> bytes | None:
        link, deadline = self.link, request.deadline
        raw: bytes | None = None
        if self._blockers.acquire(blocking=False):
            try:
                wait = max(0.01, min(BLOCK, request.time_left))  # Redis takes 0 to mean for ever.
                found = await link.call(link.redis.blpop, [key], wait, deadline=deadline)
            finally:
                self._blockers.release()
            if found:
                _, raw = found
        else:
            # Polling ever more rarely keeps any number of asks on a bounded pool, and a quick one
            # never queues behind slow ones.
            waited = time.monotonic() - request.started
            await link.sleep(max(0, min(0.005 + waited / 4, 0.5, request.time_left / 2)))
            raw = await link.call(link.redis.lpop, key, deadline=deadline)
        return raw


def _with_id(event: Mapping[str, Any]) -> Json:
    fields = dict(event)
    if fields.get("id") is None:
        fields["id"] = new_id()
    return fields
