"""The `erase` event, which removes some messages' text from a session that goes on.

An erased message keeps its place, as a tombstone that providers accept. All that was made from it
is deleted, and made anew from what is left when it is next needed.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple

from offturn.errors import NotFound
from offturn.jsonio import Json
from offturn.messages import Message, erased, parse
from offturn.messages.formats.erasure import ERASED
from offturn.messages.pairing import same_reply
from offturn.store import dead_letters, erasure, idempotency, messages
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.tasks import context
from offturn.tasks.search import indexing
from offturn.tasks.sessions import hidden, transcript
from offturn.tasks.titles import automatic, naming, suggestions
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.tool_names import retrieval_tool_name
from offturn.wire.events.erasure import Erase

_PAGE, _PAGE_BYTES = 1000, 4 * 2**20


class _Row(NamedTuple):
    stored: Stored
    message: Message

    @property
    def place(self) -> tuple[object, ...]:
        """What a message shares with the versions of it that were replaced where they stood."""
        return self.stored.turn, self.stored.at, self.message.role, self.message.author


class _Selection:
    """The messages that an event names, and their copies in undone rows and in branches."""

    def __init__(self, work: UnitOfWork, session: Session, event: Erase) -> None:
        rows = (row for reply in _replies(work, session) for row in reply)
        if event.author is None:
            named = _named(rows, event.message_ids or [])
        else:
            named = [row for row in rows if _is_by(row.message, event.author)]
        self.positions = {row.stored.position for row in named}
        self._author = event.author
        self._contents = {(row.stored.content_hash, row.message.author) for row in named}
        self._hashes = {hash for hash, _ in self._contents}
        self._meta_ids = {row.message.meta("id") for row in named if not row.message.is_hidden}
        self._meta_ids.discard(None)
        self._places = {row.place for row in named if row.stored.active and row.stored.at}

    def in_session(self, row: _Row) -> bool:
        """An undone row with a chosen message's `meta.id` or place is an earlier version of it."""
        if row.stored.active or row.stored.position in self.positions:
            return row.stored.position in self.positions
        is_version = row.message.meta("id") in self._meta_ids or row.place in self._places
        return is_version or self.in_branch(row)

    def in_branch(self, row: _Row) -> bool:
        """Two people may both say "yes", so a copy must not have another author."""
        hash, author = row.stored.content_hash, row.message.author
        is_copy = hash in self._hashes and (author is None or (hash, author) in self._contents)
        return is_copy or (self._author is not None and _is_by(row.message, self._author))


def erase(work: UnitOfWork, event: Erase) -> Json:
    session = work.existing(event.session)
    selection = _Selection(work, session, event)
    _erase_rows(work, session, selection.in_session)
    branches = erasure.descendants(work.tx, session)
    work.tx.lock(branches, now=work.now)
    for branch in map(work.session, branches):
        if branch.live and branch.owner == session.owner:
            _erase_rows(work, branch, selection.in_branch)
    # A refused event is kept as it came, and may hold the text or be by that author.
    dead_letters.drop_text(work.tx, session=session.id)
    return {"erased": len(selection.positions), "revision": session.revision}


def erase_quotations(work: UnitOfWork, source: Session) -> None:
    """Blanks the hidden fetches with which the owner's other sessions have read this one."""
    readers = hidden.readers_of(work, source)
    work.tx.lock(readers, now=work.now)
    for reader in (work.session(id, unreadable_too=True) for id in readers):
        if reader.live and not reader.damage:
            quoting = hidden.quoting(work, reader.id, source.id)
            blanked = [(each, _without_results(parse(each.message))) for each in quoting]
            _store(work, reader, blanked)


def _is_by(message: Message, author: str) -> bool:
    return author in (message.author, message.meta("author"))


def _named(rows: Iterator[_Row], ids: Sequence[str]) -> list[_Row]:
    """Returns the messages with these ids. As elsewhere, our own id outranks a `meta.id`."""
    found: dict[str | None, list[_Row]] = {id: [] for id in ids}
    ours: dict[str | None, list[_Row]] = {}
    for row in rows:
        if row.stored.id in found:
            ours[row.stored.id] = [row]
        if (meta_id := row.message.meta("id")) in found:
            found[meta_id].append(row)
    found |= ours
    if missing := [number for number, id in enumerate(ids) if not found[id]]:
        raise NotFound(f"message_ids.{missing[0]}: no message has that id. Nothing was erased.")
    return [row for each in found.values() for row in each]


def _replies(work: UnitOfWork, session: Session) -> Iterator[list[_Row]]:
    """Yields every message, undone ones too. The items of one Responses reply come together."""
    reply: list[_Row] = []
    after, more = 0, True
    while more:
        page, more = messages.page(
            work.tx, session.id, after=after, limit=_PAGE, max_bytes=_PAGE_BYTES, undone_too=True
        )
        for stored in page:
            row, after = _Row(stored, parse(stored.message)), stored.position
            if reply and not (
                reply[-1].stored.active == stored.active
                and same_reply(reply[-1].message, row.message)
            ):
                yield reply
                reply = []
            reply.append(row)
    if reply:
        yield reply


def _erase_rows(work: UnitOfWork, session: Session, is_chosen: Callable[[_Row], bool]) -> None:
    """Erases the chosen rows, and what the model has fetched or searched for since the first."""
    changes: list[tuple[Stored, Message]] = []
    fetches: set[str] = set()
    for reply in _replies(work, session):
        is_erased = any(map(is_chosen, reply))
        for stored, message in reply:
            fetches.update(call.id for call in message.calls if retrieval_tool_name(call.name))
            if is_erased:
                changes.append((stored, erased(message)))
            elif changes and any(result.call_id in fetches for result in message.results):
                changes.append((stored, _without_results(message, fetches)))
    if changes:
        erase_quotations(work, session)
        _store(work, session, changes)


def _without_results(message: Message, call_ids: Container[str] | None = None) -> Message:
    for number, result in enumerate(message.results):
        if call_ids is None or result.call_id in call_ids:
            message = message.with_result_text(number, ERASED, keep_media=False)
    return message


def _store(work: UnitOfWork, session: Session, changes: Sequence[tuple[Stored, Message]]) -> None:
    """Stores tombstones, and removes all that was made from the messages that they replace."""
    changes = [(old, new) for old, new in changes if new.raw != old.message]
    if not changes:
        return
    for stored, tombstone in changes:
        transcript.erase(work, session, stored, tombstone.raw)
    positions = [stored.position for stored, _ in changes]
    erasure.forget_askers(work.tx, session, positions)
    session.revision += 1
    session.updated_at = work.now
    context.after_erase(work, session, positions)
    indexing.reindex(work.tx, session, positions)

    suggestions.cancel(work, session)
    idempotency.erase_quoting(work.tx, session.id)
    dead_letters.drop_text(work.tx, session=session.id)
    work.erase_titles(session)
    work.removes_text = True
    work.emit(session, "messages.erased", revision=session.revision)
    announced = session.seq
    automatic.after_erase(work, session, positions)
    if session.title and session.seq == announced:
        naming.announce(work, session)  # The update that told of it has just been erased.
