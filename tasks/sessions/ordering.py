"""Keeps the order of the events that reach beyond their own session: `fork` and `delete_all`.

A lane orders only the events of one session. A fork must also follow what was published for its
source, and `delete_all` must follow every session's events, whichever worker has those lanes.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from offturn.keys import lane_of
from offturn.store import sessions
from offturn.store.transaction import Transaction
from offturn.tasks.intake import parsing
from offturn.tasks.intake.parsing import LaneEntry, ParsedEvent
from offturn.tasks.service import Service
from offturn.tasks.sessions.lifecycle import DELETED_AT_ONCE
from offturn.tenancy import plain
from offturn.wire.events import DeleteAll, Fork, Sync


def reaches_further(parsed: ParsedEvent) -> bool:
    return isinstance(parsed.event, Fork | DeleteAll) and not parsed.entry.rescued


def must_wait(service: Service, parsed: ParsedEvent) -> bool:
    """Says whether a lane that the event depends on still holds something published before it."""
    event, lanes = parsed.event, service.config.lanes
    needed = [lane_of(plain(event.source), lanes)] if isinstance(event, Fork) else range(lanes)
    return any(_has_earlier(service, lane, parsed.entry) for lane in needed)


def free_to_start(
    service: Service, events: Iterable[ParsedEvent], held_up: set[str | None]
) -> Iterator[ParsedEvent]:
    """Yields the events that need not wait, and adds the sessions of the others to `held_up`."""
    for each in events:
        is_behind = each.session is not None and each.session in held_up
        if is_behind or (reaches_further(each) and must_wait(service, each)):
            held_up.add(each.session)
        else:
            yield each


def other_sessions(tx: Transaction, events: Iterable[ParsedEvent]) -> Iterator[str]:
    """Yields the further sessions that a batch must lock. Locking all at once avoids deadlocks."""
    for event in (each.event for each in events):
        if isinstance(event, Fork):
            yield event.source
        elif isinstance(event, Sync) and event.fork_from:
            yield event.fork_from
        elif isinstance(event, DeleteAll):
            yield from sessions.owned_by(tx, event.owner, limit=DELETED_AT_ONCE)


def _has_earlier(service: Service, lane: int, entry: LaneEntry) -> bool:
    # An entry's id starts with the millisecond of its arrival, and applied entries are deleted.
    millisecond = entry.id.partition("-")[0]
    end = f"({entry.id}" if lane == entry.lane else millisecond
    start, giving_way = "-", set[str | None]()
    # Those that give way wait in the backlog. Once they fill it, what follows them is never read.
    least, room = service.config.least_event_bytes, service.config.share_bytes // 2
    while room >= 0:
        found: Any = service.redis.xrange(service.keys.lane(lane), start, end, count=1)
        if not found:
            break
        id, raw = found[0][0].decode(), found[0][1].get(b"event", b"")
        if lane <= entry.lane or id.partition("-")[0] != millisecond:
            return True
        # Two such events from one millisecond could wait for each other, so the lower lane goes
        # first. The other gives way, with its session's later events, but the rest still count.
        other = parsing.read(LaneEntry(lane, id, raw, len(raw)), service.config)
        if not reaches_further(other) and other.session not in giving_way:
            return True
        giving_way.add(other.session)
        start, room = f"({id}", room - max(least, len(raw))
    return False
