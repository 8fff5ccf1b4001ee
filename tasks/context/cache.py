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

from offturn.context.entries import LoadOriginal, WindowEntry
from offturn.context.snapshot import Changes, Snapshot
from offturn.context.state import State
from offturn.context.window import Compaction, Window, without_outdated_notices
from offturn.jsonio import Json, dumps
from offturn.messages import parse
from offturn.store import compactions, messages, prompts, windows
from offturn.store.database import Database
from offturn.store.session import Session
from offturn.store.transaction import Transaction
from offturn.tasks.search import quoting
from offturn.tasks.unit_of_work import UnitOfWork

_LOGGED_CHANGES = 6


def with_change(log: Changes, start: int) -> Changes:
    return (*log[1 - _LOGGED_CHANGES :], (secrets.randbits(48), start))


def first_difference(copy: Changes, stored: Changes) -> int | None:
    """Returns the position from which a copy must be read again, or None if it is current."""
    for index in reversed(range(len(copy))):
        if copy[index] in stored:
            since = (*copy[index + 1 :], *stored[stored.index(copy[index]) + 1 :])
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
    copy: Snapshot | None,
    *,
    max_bytes: int | None,
    at_least_one: bool = False,
) -> Snapshot:
    """Returns the copy as the store has it now. If it is current, this reads nothing.

    It reads no more than `max_bytes` of messages. The copy's `upto` says how far it got.
    """
    copy = copy or Snapshot()
    if (start := first_difference(copy.changes, state.changes)) is not None:
        copy = _rolled_back(tx, session, state, copy, start)
    if copy.prompt_hashes != (session.system, session.tools):
        window = replace(
            copy.window,
            system=prompts.system(tx, session),
            tools=prompts.tools(tx, session),
        )
        hashes, size = (session.system, session.tools), len(dumps([window.system, window.tools]))
        copy = copy._replace(window=window, prompt_hashes=hashes, prompt_characters=size)
    basis, accepted = system_basis(session), state.format if session.part_of else None
    if (copy.window.system_basis, copy.window.accepted_format) != (basis, accepted):
        window = replace(copy.window, system_basis=basis, accepted_format=accepted)
        copy = copy._replace(window=window)
    if start is None and copy.upto == session.last_position:
        return copy._replace(window=quoting.with_quotations(tx, session, copy.window))
    first, last = copy.upto + 1, session.last_position
    if max_bytes is not None and first <= last:
        last = last_within(
            tx, session.id, first=first, last=last, max_bytes=max_bytes, at_least_one=at_least_one
        )
    rows = windows.between(tx, session.id, first=first, last=last)
    new = [entry_of(row, state) for row in rows]
    window = copy.window.extended(new, keep_last_user=state.compactions.shows_last_user)
    return copy._replace(window=quoting.with_quotations(tx, session, window), upto=last)


def last_within(
    tx: Transaction, session: str, *, first: int, last: int, max_bytes: int, at_least_one: bool
) -> int:
    """Returns how far towards position `last` one can read from `first` within `max_bytes`."""
    sizes = windows.sizes(tx, session, first=first, last=last)
    totals = zip(sizes, accumulate(sizes.values()), strict=True)
    beyond = [position for position, total in totals if total > max_bytes]
    if at_least_one and len(beyond) == len(sizes):
        beyond = beyond[1:]
    return beyond[0] - 1 if beyond else last


def system_basis(session: Session) -> str:
    return f"unserved:{session.system}"


def store_views(
    work: UnitOfWork, session: Session, copy: Snapshot, window: Window, *, served: int
) -> tuple[Snapshot, int | None]:
    """Stores the views in which `window` differs from the copy that it was made from.

    `served` counts the session's contexts so far. It returns the copy with that history, and the
    first position that changed.
    """
    changed, unloaded = _with_changed_views(copy.window, window), []
    for before, entry in changed:
        reduced, view = entry.reduced_form(), replace(entry.view, changed_after=served)
        windows.put_view(
            work.tx, session.id, entry.position, view, reduced.raw if reduced else None
        )
        if reduced and not entry.is_stub:
            unloaded.append(replace(entry, message=reduced, is_stub=True))
        _announce(work, session, before, entry)
    start = changed[0][1].position if changed else None
    return copy._replace(window=window.with_entries(unloaded)), start


def _with_changed_views(before: Window, after: Window) -> list[tuple[WindowEntry, WindowEntry]]:
    if after.entries is before.entries:
        return []
    old = before.entries
    if len(old) != len(after.entries):  # A compaction has taken some out.
        by_position = {each.position: each for each in old}
        old = [by_position[each.position] for each in after.entries]
    pairs = compress(zip(old, after.entries, strict=True), map(is_not, old, after.entries))
    return [(was, now) for was, now in pairs if was.view != now.view]


def _rolled_back(
    tx: Transaction, session: Session, state: State, copy: Snapshot, start: int
) -> Snapshot:
    """Returns the copy without what it holds from `start` on, under the stored compactions."""
    in_use, ready = state.compactions.in_use, state.compactions.ready
    rows = compactions.numbered(tx, session.id, {in_use, ready} - {0})
    found = {row.compaction.number: row.compaction for row in rows}
    compaction = found.get(in_use, Compaction())
    covered: Sequence[windows.Row] = ()
    if compaction.upto:
        covered = windows.kept(tx, session.id, upto=compaction.upto, positions=compaction.positions)
    held = without_outdated_notices([entry_of(row, state) for row in covered])
    held += [each for each in copy.window.entries if compaction.upto < each.position < start]
    # Starting at the first active message skips every history that was replaced.
    before_active = session.spans[0][0] - 1 if session.spans else session.last_position
    return copy._replace(
        window=replace(copy.window, compaction=compaction, entries=held, counted=None),
        ready=found.get(ready),
        rendered=copy.rendered if start else None,
        changes=state.changes,
        upto=max(compaction.upto, before_active, min(copy.upto, start - 1)),
    )


def entry_of(row: windows.Row, state: State) -> WindowEntry:
    message = parse(row.message, row.view.format)
    return WindowEntry(row.position, message, row.view, row.at, row.is_stub, state.is_group)


def _announce(work: UnitOfWork, session: Session, before: WindowEntry, after: WindowEntry) -> None:
    for number, result in after.view.results.items():
        if result != before.view.results.get(number):
            sizes = {"tokens_before": result.tokens_before, "tokens_after": result.tokens_after}
            work.emit(session, "shrunk", ref=after.ref(number), **sizes, echo=bool(result.echo))
