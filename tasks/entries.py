"""Reads a lane's raw entries as events. It needs no database, so it precedes the transaction."""

import json
from dataclasses import dataclass
from hashlib import blake2b

import structlog

from offturn._json import Json
from offturn._keys import lane_of
from offturn.errors import Invalid, OffturnError
from offturn.wire import _decode
from offturn.wire.events import Event, SessionEvent
from store import receipts
from tasks.config import Config

# An oversized event is read to find whom to tell, but only up to this many times the limit.
_READ_OVERSIZED = 4
_canonical = json.JSONEncoder(sort_keys=True, allow_nan=False, default=dict).encode

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Entry:
    lane: int
    id: str
    raw: bytes | None
    """None if the stream entry has no `event` field."""

    @property
    def name(self) -> str:
        return f"{self.lane}:{self.id}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Arrival:
    entry: Entry
    event: Event | OffturnError
    """The event, or why it cannot be read."""
    id: str | None = None
    session: str | None = None
    reply_to: str | None = None
    key: str | None = None
    """Where a change's receipt is kept."""
    digest: str = ""


def read(entry: Entry, config: Config) -> Arrival:
    limits = config.limits
    fields: Json = {}
    try:
        if entry.raw is None:
            raise Invalid("The stream entry has no field named event.")
        try:
            if len(entry.raw) <= limits.event_bytes * _READ_OVERSIZED:
                fields = _decode.load(entry.raw)
        finally:
            limits.check_size(len(entry.raw))
        return _arrival(entry, _decode.parse(fields, limits), config)
    except Exception as error:
        id, session, reply_to = (
            _decode.usable_id(fields.get(name), limits) for name in ("id", "session", "reply_to")
        )
        cause = error if isinstance(error, OffturnError) else fault(error, session, id)
        return Arrival(entry=entry, event=cause, id=id, session=session, reply_to=reply_to)


def fault(error: Exception, session: str | None, id: str | None) -> OffturnError:
    """Logs a crash of ours, and gives the refusal for the event that it came on."""
    log.error("event failed", session=session, event_id=id, exc_info=error)
    return OffturnError(f"The worker failed on this event with {type(error).__name__}.")


def _arrival(entry: Entry, event: Event, config: Config) -> Arrival:
    session = key = None
    digest = ""
    if isinstance(event, SessionEvent):
        session = event.session
        if (lane := lane_of(session, config.lanes)) != entry.lane:
            raise Invalid(f"This session's events belong in lane {lane}.", lane=lane)
        if event.changes:
            key, digest = receipts.key(session, event.id), _digest(event)
    return Arrival(
        entry=entry,
        event=event,
        id=event.id,
        session=session,
        reply_to=event.reply_to,
        key=key,
        digest=digest,
    )


def _digest(event: Event) -> str:
    # Fields at their defaults are left out, so that adding one to the contract changes no digest.
    body = {name: v for name, v in event.__dict__.items() if v is not None and v is not False}
    body.pop("reply_to", None)
    try:
        return blake2b(_canonical(body).encode(), digest_size=16).hexdigest()
    except ValueError:
        raise Invalid("The event holds a number too large for JSON.") from None
