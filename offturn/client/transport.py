"""Puts events in their lanes and collects the replies."""

import copy
import logging
import os
import re
import threading
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Self

from offturn import tracing
from offturn.backoff import Backoff
from offturn.client.connection import BLOCK, Background, Connection
from offturn.errors import Invalid, NoReply, OffturnError, Overloaded, TooLarge, Unavailable
from offturn.jsonio import Json, loads
from offturn.keys import DEFAULT_LANES, Keys
from offturn.tenancy import NAME_PATTERN
from offturn.wire.decode import Limits, encode, parse, usable_id
from offturn.wire.events import EVENTS, SessionEvent
from offturn.wire.updates import BEYOND_ANY_SEQ

_LANE_LENGTH = 100_000
_EVENT_BYTES = Limits().event_bytes
# A deployment sets its own limits, so only the service can judge these.
_LENIENT = Limits(depth=10_000, id_length=_EVENT_BYTES, messages=_EVENT_BYTES)
# These have no session to choose their lane, so their own id does.
_SESSIONLESS = [type for type, model in EVENTS.items() if not issubclass(model, SessionEvent)]
_RETRY = Backoff(first=0.02, longest=0.25)
_REPUBLISH_SECONDS = 1.0
"""For how many seconds a publish that finds no Redis is repeated."""
_PROBE_SECONDS = 10.0
_BETWEEN_PROBES = Backoff(first=0.1, longest=1)
_LARGE_BYTES = 256 * 1024
_SECONDS_TO_PROVE_OUTAGE = 2.0

log = logging.getLogger("offturn.client")

# The lane count and the limits are read with each event, so a change needs no client restart.
_PUBLISH = f"""
local stem, usual_lanes, spread, event = unpack(ARGV)
local limits = redis.call('HMGET', KEYS[2], 'lane_length', 'event_bytes')
local most_bytes = tonumber(limits[2] or {_EVENT_BYTES})
if #event > most_bytes then return {{'too_large', most_bytes}} end
local lanes = tonumber(redis.call('GET', KEYS[1]) or usual_lanes)
local lane = stem .. string.format('%d', tonumber(spread) % lanes)
local length = redis.call('XLEN', lane)
if length >= tonumber(limits[1] or {_LANE_LENGTH}) then return {{'overloaded', length}} end
local added = redis.pcall('XADD', lane, '*', 'event', event)
if type(added) == 'string' then return {{'sent', 0}} end
return string.find(added.err, 'OOM') and {{'no_memory', 0}} or added
"""


def new_id() -> str:
    return os.urandom(16).hex()


def checked_id(name: str, value: Any) -> str:
    if (text := usable_id(value, _LENIENT)) is None:
        raise Invalid(f"{name}: must be an integer or a non-empty string of valid text.")
    return text


@dataclass(frozen=True)
class _Outgoing:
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


class EventTransport:
    """Sends events over a connection. `timeout` applies to each call that gives none of its own."""

    def __init__(self, connection: Connection, timeout: float, tenant: str | None = None) -> None:
        self.connection, self.timeout = connection, timeout
        self.tenant = _checked_tenant(tenant)
        """Whose namespace the events are in, unless they name one themselves."""
        self.breaker = CircuitBreaker(self)
        lanes = os.environ.get("OFFTURN_LANES", "").strip() or str(DEFAULT_LANES)
        if not lanes.isdecimal() or not int(lanes):
            raise Invalid("OFFTURN_LANES must be a positive integer.")
        keys = connection.keys
        words = "EVAL", _PUBLISH, "2", keys.lanes, keys.limits, keys.lane_stem, str(int(lanes))
        self._publishing = [each.encode() for each in words]
        # Waiting asks may block half of the pool, so that a publish always finds a connection.
        self._blockers = threading.Semaphore(connection.connections // 2)

    @property
    def keys(self) -> Keys:
        """The names of the tenant's update stream and channels."""
        return replace(self.connection.keys, tenant=self.tenant)

    def for_tenant(self, tenant: str | None) -> Self:
        """Returns a transport for that tenant, which shares this one's connections and breaker."""
        other = copy.copy(self)
        other.tenant = _checked_tenant(tenant)
        return other

    def deadline(self, timeout: float | None) -> float:
        """Returns the time on `time.monotonic` at which a call that starts now must end."""
        return time.monotonic() + (self.timeout if timeout is None else timeout)

    async def send(self, event: Mapping[str, Any], timeout: float | None = None) -> None:
        """Publishes an event without waiting for a worker."""
        fields = self._addressed(event)
        body = encode(fields)
        parse(fields, _LENIENT)  # No reply will carry a refusal, so find it here.
        await self._publish(_Outgoing(fields, body, self.deadline(timeout)))

    async def ask(self, event: Mapping[str, Any], timeout: float | None = None) -> Json:
        """Publishes an event and returns its reply, or raises its error."""
        fields = self._addressed(event) | {"reply_to": new_id()}
        deadline = self.deadline(timeout)
        outgoing = _Outgoing(fields, encode(fields), deadline)
        await self._publish(outgoing)
        return await self._collect(outgoing)

    async def try_send(self, event: Mapping[str, Any], timeout: float | None = None) -> None:
        """Works like `send`, but gives up on the event in an outage or an overload."""
        try:
            if not self.breaker.is_open:
                await self.send(event, timeout)
        except (Unavailable, Overloaded, TooLarge) as error:
            self.breaker.note_failure(error)

    async def try_ask(self, event: Mapping[str, Any], timeout: float | None = None) -> Json | None:
        """Works like `ask`, but returns None on any error, and at once in an outage."""
        try:
            return None if self.breaker.is_open else await self.ask(event, timeout)
        except OffturnError as error:
            self.breaker.note_failure(error)
            return None

    def _addressed(self, event: Mapping[str, Any]) -> Json:
        """Returns a copy of the event with an `id`, this transport's tenant and the trace."""
        fields = {**tracing.headers(), **event}
        if fields.get("id") is None:
            fields["id"] = new_id()
        if self.tenant and fields.get("tenant") is None:
            fields["tenant"] = self.tenant
        return fields

    async def _collect(self, outgoing: _Outgoing) -> Json:
        raw, key = None, self.connection.keys.reply(outgoing.fields["reply_to"]).encode()
        failures = 0
        while raw is None and outgoing.time_left > 0:
            self._check_open(outgoing)
            try:
                raw = await self._poll(key, outgoing)
            except Unavailable as error:
                if outgoing.time_left <= 0:
                    break
                failures += 1
                pause = _RETRY.after(failures)
                if outgoing.time_left < 2 * pause:
                    raise Unavailable(error.message, event_id=outgoing.id) from None
                # The event or its reply may be lost. A repeat gets the first answer.
                await self.connection.sleep(pause)
                await self._publish(outgoing, repeat=True)
        if raw is None:
            raise NoReply(
                f"No worker answered within {outgoing.deadline - outgoing.started:.3g} s:"
                " check that one is running, and that Redis responds.",
                event_id=outgoing.id,
            )
        reply: Json = loads(raw)
        if not reply["ok"]:
            raise OffturnError.from_wire(reply["error"])
        return reply

    async def _publish(self, outgoing: _Outgoing, *, repeat: bool = False) -> None:
        fields = outgoing.fields
        has_no_session = fields.get("type") in _SESSIONLESS and fields.get("session") is None
        name = "id" if has_no_session else "session"
        spread = zlib.crc32(checked_id(name, fields.get(name)).encode())
        give_up = outgoing.deadline
        if not repeat:
            give_up = min(give_up, outgoing.started + _REPUBLISH_SECONDS)
        if len(outgoing.body) > _LARGE_BYTES:
            self.breaker.note_large_event(outgoing.deadline)
        for failures in count(1):
            self._check_open(outgoing)
            try:
                outcome, number = await self._offer(spread, outgoing)
                break
            except Unavailable as error:
                pause = _RETRY.after(failures)
                # A connection that broke is tried once more, however long it took to tell.
                if time.monotonic() + 2 * pause >= (give_up if failures > 1 else outgoing.deadline):
                    raise Unavailable(error.message, event_id=outgoing.id) from None
            await self.connection.sleep(pause)
        if outcome == b"too_large":
            Limits(event_bytes=number).check_size(len(outgoing.body))
        # A full lane may well hold the first copy of a repeat, whose reply is still to come.
        if outcome != b"sent" and not repeat:
            cause = (
                "Redis is at its memory limit"
                if outcome == b"no_memory"
                else f"The session's lane is full, with {number:,} events waiting"
            )
            raise Overloaded(f"{cause}: try again later.", event_id=outgoing.id)

    def _check_open(self, outgoing: _Outgoing) -> None:
        if self.connection.closed:
            raise Unavailable("The client is closed.", event_id=outgoing.id)

    async def _offer(self, spread: int, outgoing: _Outgoing) -> tuple[bytes, int]:
        connection, body, deadline = self.connection, outgoing.body, outgoing.deadline
        if len(body) > _EVENT_BYTES:  # Probably too large: find out before the upload.
            ask = b"HGET", connection.keys.limits.encode(), b"event_bytes"
            limit = await connection.execute(*ask, deadline=deadline)
            Limits(event_bytes=int(limit or _EVENT_BYTES)).check_size(len(body))
        outcome, number = await connection.execute(
            *self._publishing, b"%d" % spread, body, deadline=deadline
        )
        return outcome, number

    async def _poll(self, key: bytes, outgoing: _Outgoing) -> bytes | None:
        connection, deadline = self.connection, outgoing.deadline
        raw: bytes | None = None
        if self._blockers.acquire(blocking=False):
            try:
                wait = max(0.01, min(BLOCK, outgoing.time_left))  # Redis takes 0 to mean for ever.
                found = await connection.execute(b"BLPOP", key, b"%.3f" % wait, deadline=deadline)
            finally:
                self._blockers.release()
            if found:
                _, raw = found
        else:
            # Polling ever more rarely keeps any number of asks on a bounded pool, and a quick one
            # never queues behind slow ones.
            waited = time.monotonic() - outgoing.started
            await connection.sleep(max(0, min(0.005 + waited / 4, 0.5, outgoing.time_left / 2)))
            raw = await connection.execute(b"LPOP", key, deadline=deadline)
        return raw


class CircuitBreaker:
    """Remembers that the service is away, so that calls which can do without it stop waiting."""

    def __init__(self, transport: EventTransport) -> None:
        self._transport, self._connection = transport, transport.connection
        self._probe: Background | None = None
        self._opens_at = self._slow_until = 0.0

    @property
    def is_open(self) -> bool:
        """Whether the service failed to answer a call, and has answered no probe since."""
        return self._is_probing and time.monotonic() >= self._opens_at

    def note_large_event(self, deadline: float) -> None:
        """Notes that calls may miss their timeouts while the service is well.

        A failure until then opens the breaker only if the probe goes unanswered too.
        """
        self._slow_until = max(self._slow_until, deadline + _SECONDS_TO_PROVE_OUTAGE)

    def note_failure(self, error: OffturnError) -> None:
        """Logs why a call went without the service. If it may be away, starts to probe for it."""
        is_outage = isinstance(error, Unavailable | NoReply) and not self._connection.closed
        is_proof = is_outage and time.monotonic() > self._slow_until
        if not is_proof:
            log.warning("Going without offturn for one call: %s", error.message)
        elif not self.is_open:
            log.warning("Going without offturn until it answers again: %s", error.message)
            self._opens_at = 0.0
        if is_outage and not self._is_probing:
            self._opens_at = 0.0 if is_proof else time.monotonic() + _SECONDS_TO_PROVE_OUTAGE
            self._probe = self._connection.start(self._wait_for_service())

    @property
    def _is_probing(self) -> bool:
        return self._probe is not None and self._probe.is_running

    async def _wait_for_service(self) -> None:
        """Sends a small read until a worker answers it."""
        # The session is made up, so that the read does not queue behind the call that failed.
        read = {"type": "updates", "session": new_id(), "after_seq": BEYOND_ANY_SEQ}
        failures = 0
        while not self._connection.closed:
            try:
                await self._transport.ask(read, _PROBE_SECONDS)
            except (Unavailable, NoReply, Overloaded):
                failures += 1
                await self._connection.sleep(_BETWEEN_PROBES.jittered(failures))
                continue
            except OffturnError:
                pass  # Even a refusal shows that a worker is there.
            except (ValueError, AttributeError):
                # The blocking driver raises these if another thread closes its socket mid-read.
                if self._connection.closed:
                    return
                raise
            log.info("offturn answers again.")
            return


def _checked_tenant(tenant: str | None) -> str | None:
    if tenant is not None and not re.fullmatch(NAME_PATTERN, tenant):
        raise Invalid(f"tenant: must match {NAME_PATTERN}.")
    return tenant
