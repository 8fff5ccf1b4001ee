"""Applies a batch of events in one transaction.

Nothing here relies on the lane's lease. Two workers that hold the same entries take turns on the
sessions' locks, and the second finds the first one's idempotency records and dead letters.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import structlog

from offturn import tracing
from offturn.errors import Conflict, NotFound, OffturnError, Unavailable
from offturn.jsonio import Json
from offturn.store import dead_letters, idempotency, tenants
from offturn.store.database import Contention
from offturn.store.idempotency import IdempotencyRecord
from offturn.store.records import Unreadable
from offturn.tasks import replies
from offturn.tasks.handlers import HANDLERS
from offturn.tasks.intake import hashing, parsing
from offturn.tasks.intake.parsing import LaneEntry, ParsedEvent
from offturn.tasks.service import Service
from offturn.tasks.sessions import lifecycle, ordering
from offturn.tasks.tenants.namespaces import plain_reply
from offturn.tasks.titles import naming
from offturn.tasks.unit_of_work import RefusedLate, UnitOfWork, commit
from offturn.tenancy import qualify
from offturn.wire.events import Event, SessionEvent, Turn

_CANCELLED = replies.refusal(
    Conflict("The job that this event waited for was cancelled.").to_wire()
)

log = structlog.get_logger()


@dataclass
class Progress:
    """How far a batch has got. It holds true even if applying the batch ends in an error."""

    reply_bytes: list[int] = field(default_factory=list)
    """The size of the reply to each event that is done, from the batch's first on."""

    @property
    def done(self) -> int:
        return len(self.reply_bytes)


def apply(service: Service, batch: Sequence[LaneEntry]) -> None:
    """Parses and applies lane entries."""
    events = [parsing.read(entry, service.config) for entry in batch]
    apply_parsed(service, events, Progress())


def apply_parsed(service: Service, events: Sequence[ParsedEvent], progress: Progress) -> bool:
    """Applies events in order, answers them, and removes them from their lanes.

    Small events can have huge replies. Once those fill a batch, the rest stay in their lanes and
    this returns False.
    """
    try:
        work, answers = commit(service, lambda work: _Batch(work, events).run())
    except _RolledBack as late:
        before, (parsed, *after) = events[: late.index], events[late.index :]
        parts = before, [parsed._replace(refusal=late.error), *after]
    except Unavailable:
        raise
    except Exception as error:
        parts = _isolate(events, error)
    else:
        _send(service, work, events, answers)
        progress.reply_bytes += [len(each or "") for each in answers]
        return len(answers) == len(events)
    return all(apply_parsed(service, part, progress) for part in parts if part)


def _isolate(
    events: Sequence[ParsedEvent], error: Exception
) -> tuple[Sequence[ParsedEvent], list[ParsedEvent]]:
    """Halves a batch that failed. Once the event to blame stands alone, it is to be refused."""
    if half := len(events) // 2:
        return events[:half], list(events[half:])
    (parsed,) = events
    if isinstance(error, Contention) or isinstance(parsed.event, OffturnError):
        raise error  # The event is not to blame, so it stays in its lane.
    return [], [parsed._replace(event=parsing.fault(error, parsed.session, parsed.id))]


def _send(
    service: Service, work: UnitOfWork, events: Sequence[ParsedEvent], answers: list[str | None]
) -> None:
    applied, addressed = defaultdict(list), []
    for parsed, answer in zip(events, answers, strict=False):
        applied[parsed.entry.lane].append(parsed.entry.id)
        if parsed.reply_to and answer is not None:
            addressed.append((parsed.reply_to, answer))
    work.after_commit()
    service.relay.send(work.outbox_batch, replies=addressed, applied=applied, counts=work.counts)
    work.wake_workers()


class _RolledBack(Exception):
    """The event at `index` was refused after it had changed something."""

    def __init__(self, index: int, error: OffturnError) -> None:
        self.index, self.error = index, error


class _Batch:
    def __init__(self, work: UnitOfWork, events: Sequence[ParsedEvent]) -> None:
        self._work, self._events = work, events
        self._applied: dict[str, IdempotencyRecord] = {}
        self._refused: dict[str, Json] = {}
        """The errors of those entries that were refused before, by the entry's name."""
        self._lock(events)
        self._catch_up()
        turns = [each.event for each in events if isinstance(each.event, Turn)]
        if len(turns) > 1:
            sessions = work.tx.sessions
            naming.look_ahead(work, [each for each in turns if not sessions[each.session].damage])

    def run(self) -> list[str | None]:
        """Returns the reply, if there is one yet, to each event that the batch had room for."""
        answers: list[str | None] = []
        room = self._work.config.batch_bytes
        for parsed in self._events:
            try:
                answers.append(reply := self._answer(parsed))
            except RefusedLate as late:
                raise _RolledBack(len(answers), late.error) from None
            if reply and parsed.reply_to and (room := room - len(reply)) <= 0:
                break
        if self._work.counts["events_refused"]:
            dead_letters.cap(self._work.tx, self._work.config.kept_refusals)
        return answers

    def _lock(self, events: Sequence[ParsedEvent]) -> None:
        """Locks the events' sessions, and finds out which events were judged before."""
        work, names = self._work, {each.tenant for each in events if each.tenant}
        lookups = [
            idempotency.lookup([each.key for each in events if each.key]),
            dead_letters.lookup([each.entry.name for each in events]),
            tenants.lookup(names),
        ]
        sessions = [each.session for each in events if each.session]
        sessions += ordering.other_sessions(work.tx, events)
        work.tx.share(names)  # The removal of a tenant waits for this batch.
        applied, refused, found = work.tx.lock(sessions, now=work.now, then=lookups)
        work.note_tenants(names, found)
        self._applied |= idempotency.from_rows(applied)
        self._refused |= dead_letters.errors(refused)

    def _catch_up(self) -> None:
        """Locks the sessions that another worker began between our lock and our look-up."""
        sessions = self._work.tx.sessions
        begun = {each.session for each in self._events if each.key in self._applied}
        if late := {id for id in begun if id and sessions[id].is_blank}:
            for id in late:
                del sessions[id]
            self._lock([each for each in self._events if each.session in late])

    def _answer(self, parsed: ParsedEvent) -> str | None:
        # Judged again, a replayed event might succeed where its sender was told that it failed.
        if parsed.entry.name in self._refused:
            return replies.refusal(self._refused[parsed.entry.name])
        event = parsed.event
        self._work.act_for(parsed.tenant)
        if parsed.tenant and not self._is_known(parsed.tenant):
            return self._refuse_unknown_tenant(parsed, parsed.tenant)
        if isinstance(event, OffturnError):
            return self._refuse(parsed, event)
        try:
            return self._handle(parsed, event)
        except OffturnError as error:
            if parsed.reply_to and not event.changes:
                return replies.refusal(error.to_wire())
            return self._refuse(parsed, error)

    def _is_known(self, name: str) -> bool:
        tenant = self._work.tenant_record(name)
        return tenant is not None and not tenant.removing

    def _refuse_unknown_tenant(self, parsed: ParsedEvent, name: str) -> str:
        """Keeps the event for a retry, unless its tenant was removed and its text must not stay."""
        work = self._work
        error = NotFound("tenant: there is no such tenant; `offturn tenants add` adds one.")
        if work.tenant_record(name) or tenants.was_removed(work.tx, name):
            work.counts["events_refused"] += 1
            return replies.refusal(error.to_wire())
        cause = parsed.event if isinstance(parsed.event, OffturnError) else error
        # With no session, no update is published, which would begin one.
        return self._refuse(parsed._replace(session=None, keep_whole=True), cause)

    def _handle(self, parsed: ParsedEvent, event: Event) -> str | None:
        work = self._work
        event_hash = hashing.event_hash(event, size=parsed.entry.size) if parsed.key else ""
        if parsed.key and parsed.key in self._applied:
            return self._repeat(parsed.key, event_hash, event)
        if parsed.refusal:
            raise parsed.refusal
        if parsed.session:
            lifecycle.check_session(work, event, parsed.session)
        with tracing.span(f"event {event.type}", parent=event.traceparent, session=parsed.session):
            fields = work.all_or_nothing(HANDLERS[event.type], event)
        fields = fields and plain_reply(fields, parsed.tenant)
        work.counts["events_applied"] += 1
        if parsed.key:
            stored = None if fields is None else replies.to_stored(fields, token=event.reply_to)
            record = self._applied[parsed.key] = IdempotencyRecord(event_hash, stored)
            idempotency.add(work.tx, parsed.key, event.type, record, now=work.now)
        return replies.success(fields) if fields is not None and event.reply_to else None

    def _repeat(self, key: str, event_hash: str, event: Event) -> str | None:
        work, record = self._work, self._applied[key]
        if record.event_hash != event_hash:
            raise Conflict("This event id was already used for a different event.")
        work.counts["events_repeated"] += 1
        if event.type != "turn":
            # An earlier event of this batch may have answered or erased it.
            record = idempotency.find(work.tx, [key]).get(key) or IdempotencyRecord(
                event_hash, _CANCELLED
            )
        if record.reply is not None:
            return replies.from_stored(record.reply, token=event.reply_to)
        if isinstance(event, SessionEvent):
            work.wait_again(work.session(event.session), event)
        return None

    def _refuse(self, parsed: ParsedEvent, error: OffturnError) -> str:
        work, entry, cause = self._work, parsed.entry, error.to_wire()
        # An event that is not to blame is kept whole, so that an operator can have it tried again.
        whole = parsed.keep_whole or isinstance(error, Unreadable)
        kept = (entry.raw or b"")[: None if whole else dead_letters.KEPT_BYTES]
        # A sender that waits has the event still, and a deleted session's text must not come back.
        is_kept = not parsed.reply_to and not isinstance(error, lifecycle.LateReply)
        # With no owner, the empty id still says which tenant the text belongs to.
        owner = parsed.owner or (parsed.tenant and qualify(parsed.tenant, ""))
        letter = dead_letters.DeadLetter(
            id=entry.name,
            session=parsed.session,
            owner=owner if is_kept else None,
            error=cause,
            body=kept if is_kept else None,
            size=entry.size,
            created_at=work.now,
        )
        dead_letters.add(work.tx, letter)
        if parsed.session:
            session = work.session(parsed.session, unreadable_too=True)
            work.emit(session, "rejected", cause=parsed.id, error=cause)
        work.counts["events_refused"] += 1
        log.info("event refused", session=parsed.session, event_id=parsed.id, code=error.code)
        return replies.refusal(cause)
