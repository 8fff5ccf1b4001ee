"""Applies a batch of lane entries in one transaction.

Nothing here relies on the lane's lease. Two workers that hold the same entries take turns on the
sessions' locks, and the second finds the first one's receipts and refusals.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import structlog

from offturn.errors import Conflict, OffturnError, Unavailable
from offturn.jsonio import Json
from offturn.store import receipts, refusals
from offturn.store.database import Contention
from offturn.store.receipts import Receipt
from offturn.store.records import Unreadable
from offturn.tasks import replies
from offturn.tasks.handlers import HANDLERS
from offturn.tasks.intake import parsing
from offturn.tasks.intake.parsing import LaneEntry, ParsedEvent
from offturn.tasks.service import Service
from offturn.tasks.titles import naming
from offturn.tasks.unit_of_work import RefusedLate, UnitOfWork, commit
from offturn.wire.events import Event, SessionEvent, Turn

log = structlog.get_logger()


def apply(service: Service, batch: Sequence[LaneEntry], *, deaths: int = 0) -> None:
    """Applies the entries in order, answers them, and removes them from their lanes.

    Small events can have huge replies. Once those fill a batch, the rest stay in their lanes.
    """
    _apply(service, [parsing.read(entry, service.config, deaths=deaths) for entry in batch])


def _apply(service: Service, events: Sequence[ParsedEvent]) -> bool:
    """Says whether it got to the end."""
    try:
        work, (taken, answers) = commit(service, lambda work: _Batch(work, events).run())
    except _RolledBack as late:
        before, (parsed, *after) = events[: late.index], events[late.index :]
        rest = [replace(parsed, refusal=late.error), *after]
        return (not before or _apply(service, before)) and _apply(service, rest)
    except Unavailable:
        raise
    except Exception as error:
        return _isolate(service, events, error)
    applied = defaultdict(list)
    for parsed in events[:taken]:
        applied[parsed.entry.lane].append(parsed.entry.id)
    service.relay.send(work.outbox_batch, replies=answers, applied=applied, counts=work.counts)
    work.wake_workers()
    return taken == len(events)


def _isolate(service: Service, events: Sequence[ParsedEvent], error: Exception) -> bool:
    """Halves a batch that failed until the event to blame stands alone, then refuses that one."""
    if half := len(events) // 2:
        return _apply(service, events[:half]) and _apply(service, events[half:])
    (parsed,) = events
    if isinstance(error, Contention) or isinstance(parsed.event, OffturnError):
        raise error  # The event is not to blame, so it stays in its lane.
    fault = parsing.fault(error, parsed.session, parsed.id)
    return _apply(service, [replace(parsed, event=fault)])


class _RolledBack(Exception):
    """The event at `index` was refused after it had changed something."""

    def __init__(self, index: int, error: OffturnError) -> None:
        self.index, self.error = index, error


class _Batch:
    def __init__(self, work: UnitOfWork, events: Sequence[ParsedEvent]) -> None:
        self._work, self._events = work, events
        work.tx.lock((each.session for each in events if each.session), now=work.now)
        self._receipts = receipts.find(work.tx, {each.key for each in events if each.key})
        if self._receipts:
            self._catch_up()
        turns = [each.event for each in events if isinstance(each.event, Turn)]
        if len(turns) > 1:
            sessions = work.tx.sessions
            naming.look_ahead(work, [each for each in turns if not sessions[each.session].damage])

    def run(self) -> tuple[int, list[tuple[str, str]]]:
        """How many of the events it took, and their replies."""
        answers, taken, room = [], 0, self._work.config.batch_bytes
        for parsed in self._events:
            try:
                reply = self._answer(parsed)
            except RefusedLate as late:
                raise _RolledBack(taken, late.error) from None
            taken += 1
            if reply is not None and parsed.reply_to:
                answers.append((parsed.reply_to, reply))
                if (room := room - len(reply)) <= 0:
                    break
        if self._work.counts["events_refused"]:
            refusals.cap(self._work.tx, self._work.config.kept_refusals)
        return taken, answers

    def _catch_up(self) -> None:
        """Locks the sessions that another worker began between our lock and our look-up."""
        tx = self._work.tx
        begun = {each.session for each in self._events if each.key in self._receipts}
        if late := {id for id in begun if id and tx.sessions[id].is_blank}:
            for id in late:
                del tx.sessions[id]
            tx.lock(late, now=self._work.now)
            keys = {each.key for each in self._events if each.key and each.session in late}
            self._receipts |= receipts.find(tx, keys)

    def _answer(self, parsed: ParsedEvent) -> str | None:
        event = parsed.event
        if isinstance(event, OffturnError):
            return self._refuse(parsed, event)
        # A replayed rewind or rename might succeed where it first failed. A turn fails the same
        # way every time, which spares the usual batch this query.
        if event.changes and event.type != "turn" and parsed.entry.name in self._refused:
            return replies.refusal(self._refused[parsed.entry.name])
        try:
            return self._handle(parsed, event)
        except OffturnError as error:
            if parsed.reply_to and not event.changes:
                return replies.refusal(error.to_wire())
            return self._refuse(parsed, error)

    def _handle(self, parsed: ParsedEvent, event: Event) -> str | None:
        work = self._work
        if parsed.key and parsed.key in self._receipts:
            assert isinstance(event, SessionEvent)
            return self._repeat(parsed.key, parsed.event_hash, event)
        if parsed.refusal:
            raise parsed.refusal
        fields = work.all_or_nothing(HANDLERS[event.type], event)
        work.counts["events_applied"] += 1
        if parsed.key:
            stored = None if fields is None else replies.for_receipt(fields, token=event.reply_to)
            receipt = self._receipts[parsed.key] = Receipt(parsed.event_hash, stored)
            receipts.add(work.tx, parsed.key, event.type, receipt, now=work.now)
        return replies.success(fields) if fields is not None and event.reply_to else None

    def _repeat(self, key: str, event_hash: str, event: SessionEvent) -> str | None:
        work, receipt = self._work, self._receipts[key]
        if receipt.event_hash != event_hash:
            raise Conflict("This event id was already used for a different event.")
        work.counts["events_repeated"] += 1
        if event.type != "turn":
            # An earlier event of this batch may have answered or erased it.
            receipt = receipts.find(work.tx, [key]).get(key) or Receipt(event_hash, _CANCELLED)
        if receipt.reply is None:
            work.wait_again(work.session(event.session), event)
            return None
        return replies.from_receipt(receipt.reply, token=event.reply_to)

    def _refuse(self, parsed: ParsedEvent, error: OffturnError) -> str:
        work, entry, cause = self._work, parsed.entry, error.to_wire()
        if entry.name in self._refused:
            return replies.refusal(self._refused[entry.name])
        # An event that is not to blame is kept whole, so that an operator can have it tried again.
        whole = parsed.keep_whole or isinstance(error, Unreadable)
        kept = (entry.raw or b"")[: None if whole else refusals.KEPT_BYTES]
        record = refusals.Refusal(
            id=entry.name,
            session=parsed.session,
            error=cause,
            body=None if parsed.reply_to else kept,
            size=entry.size,
            created_at=work.now,
        )
        refusals.add(work.tx, record)
        if parsed.session:
            session = work.session(parsed.session, unreadable_too=True)
            work.emit(session, "rejected", cause=parsed.id, error=cause)
        work.counts["events_refused"] += 1
        log.info("event refused", session=parsed.session, event_id=parsed.id, code=error.code)
        return replies.refusal(cause)

    @cached_property
    def _refused(self) -> dict[str, Json]:
        return refusals.errors(self._work.tx, [each.entry.name for each in self._events])


_CANCELLED = replies.refusal(
    Conflict("The job that this event waited for was cancelled.").to_wire()
)
