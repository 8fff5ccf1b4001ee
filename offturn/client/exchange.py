"""Puts events in their lanes and collects the replies."""

import json
import os
import threading
import time
import uuid
import zlib
from collections.abc import Mapping
from typing import Any

from offturn.client.link import BLOCK, Link
from offturn.errors import Invalid, NoReply, OffturnError, Overloaded, Unavailable
from offturn.jsonio import Json
from offturn.keys import DEFAULT_LANES
from offturn.wire.decode import Limits, encode, parse, usable_id

_LANE_LENGTH = 100_000
_EVENT_BYTES = Limits().event_bytes
# A deployment sets its own limits, so only the service can judge these.
_LENIENT = Limits(depth=10_000, id_length=_EVENT_BYTES, messages=_EVENT_BYTES)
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


class Exchange:
    def __init__(self, link: Link, timeout: float) -> None:
        self.link, self.timeout = link, timeout
        lanes = os.environ.get("OFFTURN_LANES", "").strip() or str(DEFAULT_LANES)
        if not lanes.isdecimal() or not int(lanes):
            raise Invalid("OFFTURN_LANES must be a positive integer.")
        self._lanes = int(lanes)
        # Waiting asks may block half of the pool, so that a publish always finds a connection.
        self._blockers = threading.Semaphore(link.connections // 2)

    async def send(self, event: Mapping[str, Any]) -> None:
        fields = _with_id(event)
        body = encode(fields)
        parse(fields, _LENIENT)  # No reply will carry a refusal, so find it here.
        await self._publish(fields, body, until=time.monotonic() + _PATIENCE)

    async def ask(self, event: Mapping[str, Any], timeout: float | None = None) -> Json:
        timeout = self.timeout if timeout is None else timeout
        deadline = time.monotonic() + timeout
        fields = _with_id(event) | {"reply_to": new_id()}
        body = encode(fields)
        await self._publish(fields, body, until=min(deadline, time.monotonic() + _PATIENCE))
        while True:
            try:
                raw = await self._reply(self.link.keys.reply(fields["reply_to"]), deadline)
                break
            except Unavailable as error:
                if time.monotonic() >= deadline:
                    raise Unavailable(error.message, event_id=fields["id"]) from None
                # The event or its reply may be lost. A repeat gets the first answer.
                await self.link.sleep(0.1)
                await self._publish(fields, body, until=deadline, repeat=True)
        if raw is None:
            raise NoReply(
                f"No worker answered within {timeout:g} s: check that one is running.",
                event_id=fields["id"],
            )
        reply: Json = json.loads(raw)
        if not reply["ok"]:
            raise OffturnError.from_wire(reply["error"])
        return reply

    async def _publish(
        self, fields: Json, body: bytes, *, until: float, repeat: bool = False
    ) -> None:
        name = "id" if fields.get("type") == "list" else "session"
        spread = zlib.crc32(checked_id(name, fields.get(name)).encode())
        pause = 0.0
        while True:
            if self.link.closed:
                raise Unavailable("The client is closed.", event_id=fields["id"])
            try:
                outcome, number = await self._offer(spread, body)
                break
            except Unavailable as error:
                if pause and time.monotonic() + pause > until:
                    raise Unavailable(error.message, event_id=fields["id"]) from None
            await self.link.sleep(pause)
            pause = min(2 * pause + 0.02, 0.5)
        if outcome == b"too_large":
            Limits(event_bytes=number).check_size(len(body))
        # A full lane may well hold the first copy of a repeat, whose reply is still to come.
        if outcome != b"sent" and not repeat:
            cause = (
                "Redis is at its memory limit"
                if outcome == b"no_memory"
                else f"The session's lane is full, with {number:,} events waiting"
            )
            raise Overloaded(f"{cause}: try again later.", event_id=fields["id"])

    async def _offer(self, spread: int, body: bytes) -> tuple[bytes, int]:
        link, keys = self.link, self.link.keys
        if len(body) > _EVENT_BYTES:  # Probably too large: find out before the upload.
            limit = await link.call(link.redis.hget, keys.limits, "event_bytes")
            Limits(event_bytes=int(limit or _EVENT_BYTES)).check_size(len(body))
        stem = keys.lane(0).removesuffix("0")
        values = (stem, spread, self._lanes, _LANE_LENGTH, _EVENT_BYTES, body)
        outcome, number = await link.call(
            link.redis.eval, _PUBLISH, 2, keys.lanes, keys.limits, *values
        )
        return outcome, number

    async def _reply(self, key: str, deadline: float) -> bytes | None:
        link, started = self.link, time.monotonic()
        while True:
            raw: bytes | None
            if self._blockers.acquire(blocking=False):
                try:
                    # Redis takes a timeout of 0 as for ever.
                    wait = max(0.01, min(BLOCK, deadline - time.monotonic()))
                    _, raw = await link.call(link.redis.blpop, [key], wait) or (None, None)
                finally:
                    self._blockers.release()
            else:
                # Polling ever more rarely keeps any number of asks on a bounded pool, and a quick
                # one never queues behind slow ones.
                await link.sleep(min(0.005 + (time.monotonic() - started) / 4, 0.5))
                raw = await link.call(link.redis.lpop, key)
            if raw is not None or time.monotonic() >= deadline:
                return raw


def _with_id(event: Mapping[str, Any]) -> Json:
    fields = dict(event)
    if fields.get("id") is None:
        fields["id"] = new_id()
    return fields
