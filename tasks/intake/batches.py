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
from offturn.jsonio import Json, dumps
from offturn.store import receipts, refusals
from offturn.store.database import Contention
from offturn.store.receipts import Receipt
from offturn.tasks.handlers import HANDLERS
from offturn.tasks.intake import parsing
from offturn.tasks.intake.parsing import LaneEntry, ParsedEvent
from offturn.tasks.service import Service
from offturn.tasks.sessions import transcript
from offturn.tasks.titles import naming
from offturn.tasks.unit_of_work import UnitOfWork, commit, refusal
from offturn.wire.events import Event, SessionEvent, Turn

log = structlog.get_logger()


def apply(service: Service, batch: Sequence[LaneEntry], *, deaths: int = 0) -> None:
    """Applies the entries in order, answers them, and removes them from their lanes.

    Small events can have huge replies. Once those fill a batch, the rest stay in their lanes.
    """
    _apply(service, [parsing.read(entry, service.config, deaths=deaths) for entry in batch])


def _apply(service: Service, arrivals: Sequence[ParsedEvent]) -> bool:
    """Says whether it got to the end."""
    try:
        work, (taken, replies) = commit(service, lambda work: _Batch(work, arrivals).run())
    except Unavailable:
        raise
    except Exception as error:
        return _isolate(service, arrivals, error)
    applied = defaultdict(list)
    for arrival in arrivals[:taken]:
        applied[arrival.entry.lane].append(arrival.entry.id)
    service.relay.send(work.parcel, replies=replies, applied=applied, counts=work.counts)
    work.wake_workers()
    return taken == len(arrivals)


def _isolate(service: Service, arrivals: Sequence[ParsedEvent], error: Exception) -> bool:
    """Halves a batch that failed until the event to blame stands alone, then refuses that one."""
    if half := len(arrivals) // 2:
        return _apply(service, arrivals[:half]) and _apply(service, arrivals[half:])
    (arrival,) = arrivals
    if isinstance(error, Contention) or isinstance(arrival.event, OffturnError):
        raise error  # The event is not to blame, so it stays in its lane.
    fault = parsing.fault(error, arrival.session, arrival.id)
    return _apply(service, [replace(arrival, event=fault)])


class _Batch:
    def __init__(self, work: UnitOfWork, arrivals: Sequence[ParsedEvent]) -> None:
        self._work, self._arrivals = work, arrivals
        work.tx.lock((each.session for each in arrivals if each.session), now=work.now)
        self._receipts = receipts.find(work.tx, {each.key for each in arrivals if each.key})
        if self._receipts:
            self._catch_up()
        if len(turns := [each.event for each in arrivals if isinstance(each.event, Turn)]) > 1:
            naming.look_ahead(work, turns)

    def run(self) -> tuple[int, list[tuple[str, str]]]:
        """How many of the events it took, and their replies."""
        replies, taken, room = [], 0, self._work.config.batch_bytes
        for arrival in self._arrivals:
            reply = self._answer(arrival)
            taken += 1
            if reply is not None and arrival.reply_to:
                replies.append((arrival.reply_to, reply))
                if (room := room - len(reply)) <= 0:
                    break
        if self._work.counts["events_refused"]:
            refusals.cap(self._work.tx, self._work.config.kept_refusals)
        return taken, replies

    def _catch_up(self) -> None:
        """Locks the sessions that another worker began between our lock and our look-up."""
        tx = self._work.tx
        begun = {each.session for each in self._arrivals if each.key in self._receipts}
        if late := {id for id in begun if id and tx.sessions[id].is_blank}:
            for id in late:
                del tx.sessions[id]
            tx.lock(late, now=self._work.now)
            keys = {each.key for each in self._arrivals if each.key and each.session in late}
            self._receipts |= receipts.find(tx, keys)

    def _answer(self, arrival: ParsedEvent) -> str | None:
        event = arrival.event
        if isinstance(event, OffturnError):
            return self._refuse(arrival, event)
        # A replayed rewind or rename might succeed where it first failed. A turn fails the same
        # way every time, which spares the usual batch this query.
        if event.changes and event.type != "turn" and arrival.entry.name in self._refused:
            return refusal(self._refused[arrival.entry.name])
        try:
            reply = self._handle(arrival, event)
        except OffturnError as error:
            if arrival.reply_to and not event.changes:
                return refusal(error.to_wire())
            return self._refuse(arrival, error)
        return reply and transcript.spell_out(reply)

    def _handle(self, arrival: ParsedEvent, event: Event) -> str | None:
        work = self._work
        if arrival.key and arrival.key in self._receipts:
            assert isinstance(event, SessionEvent)
            return self._repeat(arrival.key, arrival.digest, event)
        fields = HANDLERS[event.type](work, event)
        reply = None if fields is None else dumps({"ok": True, **fields})
        work.counts["events_applied"] += 1
        if arrival.key:
            receipt = self._receipts[arrival.key] = Receipt(arrival.digest, reply)
            receipts.add(work.tx, arrival.key, event.type, receipt, now=work.now)
        return reply

    def _repeat(self, key: str, digest: str, event: SessionEvent) -> str | None:
        work, receipt = self._work, self._receipts[key]
        if receipt.digest != digest:
            raise Conflict("This event id was already used for a different event.")
        work.counts["events_repeated"] += 1
        if event.type != "turn":
            # An earlier event of this batch may have answered or erased it.
            receipt = receipts.find(work.tx, [key]).get(key) or Receipt(digest, _CANCELLED)
        if receipt.reply is None:
            work.wait_again(work.session(event.session), event)
        return receipt.reply

    def _refuse(self, arrival: ParsedEvent, error: OffturnError) -> str:
        work, entry, cause = self._work, arrival.entry, error.to_wire()
        if entry.name in self._refused:
            return refusal(self._refused[entry.name])
        kept = (entry.raw or b"")[: None if arrival.keep_whole else refusals.KEPT_BYTES]
        record = refusals.Refusal(
            id=entry.name,
            session=arrival.session,
            error=cause,
            body=None if arrival.reply_to else kept,
            size=entry.size,
            created_at=work.now,
        )
        refusals.add(work.tx, record)
        if arrival.session:
            work.emit(work.session(arrival.session), "rejected", cause=arrival.id, error=cause)
        work.counts["events_refused"] += 1
        log.info("event refused", session=arrival.session, event_id=arrival.id, code=error.code)
        return refusal(cause)

    @cached_property
    def _refused(self) -> dict[str, Json]:
        return refusals.errors(self._work.tx, [each.entry.name for each in self._arrivals])


_CANCELLED = refusal(Conflict("The job that this event waited for was cancelled.").to_wire())
