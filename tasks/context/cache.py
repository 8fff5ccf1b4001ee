"""Keeps a worker's copy of a session's history current, so that a turn reads only what is new.

The session's row holds a short log of changes, and each copy remembers the log as it was when the
copy was made. Stamps are random, not counted, so a copy that was made in a transaction that rolled
back, or before a backup was restored, never matches what other workers wrote in its place.
"""

import secrets
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import accumulate, compress
from operator import is_not

from offturn.context.cached_history import CachedHistory, Changes
from offturn.context.entries import HistoryEntry, LoadOriginal
from offturn.context.history import Compaction, History, without_outdated_notices
from offturn.context.state import State
from offturn.jsonio import Json, dumps
from offturn.messages import parse
from offturn.store import compactions, histories, messages, prompts
from offturn.store.database import Database
from offturn.store.session import Session
from offturn.store.transaction import Transaction
from offturn.tasks.search import quoting
from offturn.tasks.unit_of_work import UnitOfWork

_LOGGED_CHANGES = 6


def with_change(log: Changes, start: int) -> Changes:
    return (*log[1 - _LOGGED_CHANGES :], (secrets.randbits(48), start))


def first_difference(cached: Changes, stored: Changes) -> int | None:
    """Returns the position from which a copy must be read again, or None if it is current."""
    for index in reversed(range(len(cached))):
        if cached[index] in stored:
            since = (*cached[index + 1 :], *stored[stored.index(cached[index]) + 1 :])
            return min((start for _, start in since), default=None)
    return 0


def original_loader(source: Transaction | Database, session: str) -> LoadOriginal:
    """Returns a function that reads originals: in the transaction, or each in a new one."""

    def load_original(position: int) -> Json:
        with nullcontext(source) if isinstance(source, Transaction) else source.read() as tx:
            return messages.at(tx, session, [position])[0].message

    return load_original


def refreshed(
    tx: Transaction,
    session: Session,
    state: State,
    cached: CachedHistory | None,
    *,
    max_bytes: int | None,
    at_least_one: bool = False,
) -> CachedHistory:
    """Returns the copy as the store has it now. If it is current, this reads nothing.

    It reads no more than `max_bytes` of messages. The copy's `upto` says how far it got.
    """
    cached = cached or CachedHistory()
    if (start := first_difference(cached.changes, state.changes)) is not None:
        cached = _rolled_back(tx, session, state, cached, start)
    if cached.prompt_hashes != (session.system, session.tools):
        history = replace(
            cached.history,
            system=prompts.system(tx, session),
            tools=prompts.tools(tx, session),
        )
        hashes, size = (session.system, session.tools), len(dumps([history.system, history.tools]))
        cached = cached._replace(history=history, prompt_hashes=hashes, prompt_characters=size)
    basis, accepted = system_basis(session), state.format if session.part_of else None
    if (cached.history.system_basis, cached.history.accepted_format) != (basis, accepted):
        history = replace(cached.history, system_basis=basis, accepted_format=accepted)
        cached = cached._replace(history=history)
    if start is None and cached.upto == session.last_position:
        return cached._replace(history=quoting.with_quotations(tx, session, cached.history))
    first, last = cached.upto + 1, session.last_position
    if max_bytes is not None and first <= last:
        last = last_within(
            tx, session.id, first=first, last=last, max_bytes=max_bytes, at_least_one=at_least_one
        )
    rows = histories.between(tx, session.id, first=first, last=last)
    new = [entry_of(row, state) for row in rows]
    history = cached.history.extended(new, keep_last_user=state.compactions.shows_last_user)
    return cached._replace(history=quoting.with_quotations(tx, session, history), upto=last)


def last_within(
    tx: Transaction, session: str, *, first: int, last: int, max_bytes: int, at_least_one: bool
) -> int:
    """Returns how far towards position `last` one can read from `first` within `max_bytes`."""
    sizes = histories.sizes(tx, session, first=first, last=last)
    totals = zip(sizes, accumulate(sizes.values()), strict=True)
    beyond = [position for position, total in totals if total > max_bytes]
    if at_least_one and len(beyond) == len(sizes):
        beyond = beyond[1:]
    return beyond[0] - 1 if beyond else last


def system_basis(session: Session) -> str:
    return f"unserved:{session.system}"


def store_overlays(
    work: UnitOfWork, session: Session, cached: CachedHistory, history: History, *, served: int
) -> tuple[CachedHistory, int | None]:
    """Stores the overlays in which `history` differs from the copy that it was made from.

    `served` counts the session's contexts so far. It returns the copy with that history, and the
    first position that changed.
    """
    changed, unloaded = _with_changed_overlays(cached.history, history), []
    for before, entry in changed:
        reduced, overlay = entry.reduced_form(), replace(entry.overlay, changed_after=served)
        histories.put_overlay(
            work.tx, session.id, entry.position, overlay, reduced.raw if reduced else None
        )
        if reduced and not entry.is_reduced:
            unloaded.append(replace(entry, message=reduced, is_reduced=True))
        _announce(work, session, before, entry)
    start = changed[0][1].position if changed else None
    return cached._replace(history=history.with_entries(unloaded)), start


def _with_changed_overlays(
    before: History, after: History
) -> list[tuple[HistoryEntry, HistoryEntry]]:
    if after.entries is before.entries:
        return []
    old = before.entries
    if len(old) != len(after.entries):  # A compaction has taken some out.
        by_position = {each.position: each for each in old}
        old = [by_position[each.position] for each in after.entries]
    pairs = compress(zip(old, after.entries, strict=True), map(is_not, old, after.entries))
    return [(was, now) for was, now in pairs if was.overlay != now.overlay]


def _rolled_back(
    tx: Transaction, session: Session, state: State, cached: CachedHistory, start: int
) -> CachedHistory:
    """Returns the copy without what it holds from `start` on, under the stored compactions."""
    in_use, ready = state.compactions.in_use, state.compactions.ready
    rows = compactions.numbered(tx, session.id, {in_use, ready} - {0})
    found = {row.compaction.number: row.compaction for row in rows}
    compaction = found.get(in_use, Compaction())
    covered: Sequence[histories.Row] = ()
    if compaction.upto:
        covered = histories.kept(
            tx, session.id, upto=compaction.upto, positions=compaction.positions
        )
    held = without_outdated_notices([entry_of(row, state) for row in covered])
    held += [each for each in cached.history.entries if compaction.upto < each.position < start]
    # Starting at the first active message skips every history that was replaced.
    before_active = session.spans[0][0] - 1 if session.spans else session.last_position
    return cached._replace(
        history=replace(cached.history, compaction=compaction, entries=held, counted=None),
        ready=found.get(ready),
        rendered=cached.rendered if start else None,
        changes=state.changes,
        upto=max(compaction.upto, before_active, min(cached.upto, start - 1)),
    )


def entry_of(row: histories.Row, state: State) -> HistoryEntry:
    message = parse(row.message, row.overlay.format)
    return HistoryEntry(row.position, message, row.overlay, row.at, row.is_reduced, state.is_group)


def _announce(
    work: UnitOfWork, session: Session, before: HistoryEntry, after: HistoryEntry
) -> None:
    for number, result in after.overlay.results.items():
        if result != before.overlay.results.get(number):
            sizes = {"tokens_before": result.tokens_before, "tokens_after": result.tokens_after}
            work.emit(session, "shrunk", ref=after.ref(number), **sizes, echo=bool(result.echo))
