"""Reads a lane's raw entries as events. It needs no database, so it precedes the transaction."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

import msgspec
import structlog

from offturn.errors import Invalid, OffturnError
from offturn.jsonio import Json
from offturn.keys import DEFAULT_LANES, lane_of
from offturn.store import idempotency
from offturn.tasks.config import Config
from offturn.tasks.tenants.namespaces import qualified
from offturn.tenancy import DEFAULT_TENANT, NAME_PATTERN, qualify
from offturn.wire import decode
from offturn.wire.events import Event

_MOST_DEATHS = 3
_NAME = re.compile(NAME_PATTERN)
_NO_SUCH_TENANT = "?"
_ADDRESS = ("id", "session", "reply_to", "owner", "tenant")

log = structlog.get_logger()


class _OnlyTenant(msgspec.Struct):
    tenant: str | None = None


_read_tenant = msgspec.json.Decoder(_OnlyTenant).decode


class LaneEntry(NamedTuple):
    lane: int
    id: str
    raw: bytes | None
    """None if the stream entry has no `event` field. Past `readable_bytes` it may be cut short."""
    size: int
    rescued: bool = False
    """Whether it was published while clients had to guess the lane count."""

    @property
    def name(self) -> str:
        return f"{self.lane}:{self.id}"


class ParsedEvent(NamedTuple):
    entry: LaneEntry
    event: Event | OffturnError
    """The event, or why it cannot be read."""
    id: str | None = None
    session: str | None = None
    """Its session's qualified id."""
    owner: str | None = None
    tenant: str | None = None
    """The tenant that it names, or None for the default one."""
    reply_to: str | None = None
    key: str | None = None
    """The key of a change's idempotency record."""
    refusal: OffturnError | None = None
    """What the event's handler raised in a transaction that was then rolled back."""
    keep_whole: bool = False
    """Whether its dead letter keeps all of the event, however long."""


def readable_bytes(config: Config) -> int:
    """Returns the size up to which an oversized event is still read, to address its refusal."""
    return config.max_event_bytes * 4


def read(entry: LaneEntry, config: Config, *, deaths: int = 0) -> ParsedEvent:
    """Parses an entry, and never raises. `deaths` counts the workers that died holding it."""
    if deaths >= _MOST_DEATHS:
        return _deadly(entry, config, deaths)
    limits = config.limits
    fields: Json = {}
    try:
        if entry.raw is None:
            raise Invalid("The stream entry has no field named event.")
        if entry.size > limits.event_bytes:
            fields = _address(entry, config)
        limits.check_size(entry.size)
        fields = decode.load(entry.raw)
        return _accepted(entry, decode.parse(fields, limits), config)
    except Exception as error:
        return _refused(entry, error, fields, limits)


def tenant_named(entry: LaneEntry, config: Config) -> str | None:
    """Returns the `tenant` that `read` would give, many times faster for a well-formed event."""
    with suppress(ValueError, RecursionError):
        name = _read_tenant(entry.raw or b"").tenant
        if name is None or _NAME.fullmatch(name):
            return None if name == DEFAULT_TENANT else name
    return read(entry, config).tenant


def session_of(raw: bytes, config: Config) -> str | None:
    return decode.usable_id(_skim(raw).get("session"), config.limits)


def _deadly(entry: LaneEntry, config: Config, deaths: int) -> ParsedEvent:
    # Refusing it takes memory too, so each further death makes the refusal do less.
    fields = _address(entry, config) if deaths == _MOST_DEATHS else {}
    cause = OffturnError(f"{deaths} workers died on this event. They may need more memory.")
    parsed = _refused(entry, cause, fields, config.limits)
    log.error("event kills workers", session=parsed.session, event_id=parsed.id, size=entry.size)
    # It may well be valid, and an operator can have it tried again.
    return parsed._replace(keep_whole=deaths <= _MOST_DEATHS + 1)


def _address(entry: LaneEntry, config: Config) -> Json:
    return _skim(entry.raw) if entry.raw and entry.size <= readable_bytes(config) else {}


def _skim(raw: bytes) -> Json:
    """Returns the fields that address a refusal. The rest is dropped, to save memory."""

    def thin(fields: Json) -> Json | None:
        return {name: fields[name] for name in _ADDRESS if name in fields} or None

    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(raw, object_hook=thin), dict):
            return fields
    return {}


def _refused(
    entry: LaneEntry, error: Exception, fields: Json, limits: decode.Limits
) -> ParsedEvent:
    id, session, reply_to, owner, tenant = (
        decode.usable_id(fields.get(name), limits) for name in _ADDRESS
    )
    if fields.get("tenant") is not None and not (tenant and _NAME.fullmatch(tenant)):
        tenant, session, owner = _NO_SUCH_TENANT, None, None
    session, owner = (each and qualify(tenant, each) for each in (session, owner))
    return ParsedEvent(
        entry=entry,
        event=error if isinstance(error, OffturnError) else fault(error, session, id),
        id=id,
        session=session,
        owner=owner,
        tenant=None if tenant == DEFAULT_TENANT else tenant,
        reply_to=reply_to,
    )


def fault(error: Exception, session: str | None, id: str | None) -> OffturnError:
    """Logs a crash of ours, and gives the refusal for the event that it came on."""
    log.error("event failed", session=session, event_id=id, exc_info=error)
    return OffturnError(f"The worker failed on this event with {type(error).__name__}.")


def _accepted(entry: LaneEntry, event: Event, config: Config) -> ParsedEvent:
    tenant = None if event.tenant == DEFAULT_TENANT else event.tenant
    if event.operator_only and tenant:
        raise Invalid(f"tenant: only the operator sends {event.type}, and names no tenant.")
    if session := event.__dict__.get("session"):
        lane = lane_of(session, config.lanes)
        if entry.lane != lane and not _was_guessed(entry, session):
            raise Invalid(f"This session's events belong in lane {lane}.", lane=lane)
    event, key = qualified(event), None
    if session := event.__dict__.get("session"):
        key = idempotency.key(session, event.id) if event.changes else None
    elif event.changes:
        key = idempotency.sessionless_key(event.owner, event.id)
    return ParsedEvent(
        entry=entry,
        event=event,
        id=event.id,
        session=session,
        owner=event.owner,
        tenant=tenant,
        reply_to=event.reply_to,
        key=key,
    )


def _was_guessed(entry: LaneEntry, session: str) -> bool:
    """Whether a client may have chosen this wrong lane because Redis had no lane count."""
    return entry.rescued or entry.lane == lane_of(session, DEFAULT_LANES)
