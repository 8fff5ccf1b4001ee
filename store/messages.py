"""Stores and reads a session's messages, each exactly as it was sent."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import ColumnElement, case, delete, insert, literal, select, true, update

from offturn.jsonio import Json, dumps, loads
from offturn.messages import Message, parse
from offturn.messages.hashing import content_hash
from offturn.store import records
from offturn.store.tables import messages, views
from offturn.store.transaction import Transaction, per_statement

_HASHES_PER_UPDATE = 500
_m = messages.c
_ACTIVE = _m.active == true()
_IN_HISTORY = _ACTIVE & _m.dropped.is_not(True)
_SELECT = select(
    _m.position, _m.body, _m.size, _m.turn, _m.asker, _m.active, _m.at, _m.content_hash, _m.dropped
)


@dataclass(frozen=True, kw_only=True)
class Tombstone(Message):
    """What stands in the place of an erased message."""

    sent_hash: str
    """The `content_hash` of the message as it was sent."""


class Stored(NamedTuple):
    """A message with its place in the session."""

    position: int
    message: Json
    size: int
    """The length of its JSON in bytes."""
    active: bool
    turn: int
    asker: str | None
    at: float | None = None
    """When it was sent, in seconds since 1970. Messages from before schema 0002 have no time."""
    sent_hash: str | None = None
    """The `content_hash` of what was sent, if a sync or an erasure has had cause to store it."""
    dropped: bool = False
    """Whether it has left the caller's history. It is then searchable, but in no context."""

    @property
    def id(self) -> str:
        return f"m{self.position}"

    @property
    def content_hash(self) -> str:
        """The hash of the message as it was sent, even if it has since been erased."""
        return self.sent_hash or content_hash(parse(self.message))

    @property
    def parsed(self) -> Message:
        """The message, which is a `Tombstone` if it was erased."""
        message = parse(self.message)
        if self.sent_hash and self.sent_hash != content_hash(message):
            return Tombstone(self.message, sent_hash=self.sent_hash)
        return message


class Place(NamedTuple):
    """An active message without its text."""

    position: int
    content_hash: str
    dropped: bool


def position_of(id: str) -> int | None:
    digits = id.removeprefix("m")
    ours = id != digits and digits.isascii() and digits.isdigit() and len(digits) < 16
    return int(digits) if ours else None


def add(
    tx: Transaction,
    session: str,
    position: int,
    message: Message,
    turn: int,
    asker: str | None,
    *,
    at: float | None,
    active: bool = True,
) -> Stored:
    row = {
        "session": session,
        "position": position,
        "active": active,
        "turn": turn,
        "asker": None if asker is None else dumps(asker),
        "at": at,
        **_columns(message),
    }
    tx.add(messages, row)
    return Stored(position, message.raw, row["size"], active, turn, asker, at=at)


def overwrite(
    tx: Transaction, session: str, position: int, message: Message, *, keep_view: bool = False
) -> None:
    """Puts another message at a position, and removes the view that was made of the old one."""
    chosen = _m.session == session, _m.position == position
    tx.execute(update(messages).where(*chosen).values(_columns(message)), messages)
    if not keep_view:
        beside = views.c.session == session, views.c.position == position
        tx.execute(delete(views).where(*beside), views)


def _columns(message: Message) -> Json:
    body, meta_id = records.dump(message.raw), message.meta("id")
    if not body.isascii():
        body = dumps(message.raw)  # This is slower, but its length is its size in bytes.
    return {
        "is_system": message.is_system,
        "meta_id": None if meta_id is None else text_hash(meta_id),
        "size": len(body),
        "body": body,
        "content_hash": message.sent_hash if isinstance(message, Tombstone) else None,
    }


def copy(tx: Transaction, source: str, target: str, *, upto: int, offset: int) -> None:
    """Copies active messages to another session, without reading them."""
    changed = {"session": literal(target), "position": _m.position + offset}
    rows = select(*(changed.get(column.name, column) for column in _m))
    rows = rows.where(_m.session == source, _ACTIVE, _m.position <= upto)
    tx.execute(insert(messages).from_select(list(_m), rows), messages)


def deactivate(tx: Transaction, session: str, *, first: int, last: int) -> None:
    chosen = (_m.session == session, _m.position.between(first, last), _ACTIVE)
    tx.execute(update(messages).where(*chosen).values(active=False), messages)


def set_dropped(tx: Transaction, session: str, positions: Sequence[int], *, dropped: bool) -> None:
    for run in per_statement(positions):
        chosen = _m.session == session, _m.position.in_(run)
        tx.execute(update(messages).where(*chosen).values(dropped=dropped), messages)


def merge_turn(tx: Transaction, session: str, turn: int, *, after: int) -> None:
    """If a user turn has no ask left, joins it to the one before and renumbers the later ones."""
    if _positions(tx, session, _m.turn == turn, _m.asker.is_not(None)):
        return
    later = _m.session == session, _m.position > after, _ACTIVE, _m.turn >= turn
    tx.execute(update(messages).where(*later).values(turn=_m.turn - 1), messages)


def places(tx: Transaction, session: str, *, after: int, most_dropped: int) -> list[Place]:
    """Returns the caller's history after a position, with the latest messages dropped from it.

    A message is read and hashed the first time that it is listed, and never again.
    """
    query = select(_m.position, _m.content_hash, _m.dropped)
    query = query.where(_m.session == session, _m.position > after)
    dropped = query.where(_ACTIVE, _m.dropped == true()).order_by(_m.position.desc())
    rows = [
        *tx.execute(query.where(_IN_HISTORY), messages),
        *tx.execute(dropped.limit(most_dropped), messages),
    ]
    unhashed = at(tx, session, [position for position, stored, _ in rows if stored is None])
    hashes = {each.position: each.content_hash for each in unhashed}
    for run in per_statement(list(hashes), _HASHES_PER_UPDATE):
        each = case({position: hashes[position] for position in run}, value=_m.position)
        chosen = _m.session == session, _m.position.in_(run)
        tx.execute(update(messages).where(*chosen).values(content_hash=each), messages)
    return sorted(Place(at, stored or hashes[at], bool(gone)) for at, stored, gone in rows)


def erased(tx: Transaction, session: str, hashes: Collection[str]) -> list[Stored]:
    """Returns what is left of the erased messages that were sent with one of these hashes."""
    runs = per_statement(list(hashes))
    found = [each for run in runs for each in _load(tx, session, _m.content_hash.in_(run))]
    return [each for each in found if isinstance(each.parsed, Tombstone)]


def at(tx: Transaction, session: str, positions: Collection[int]) -> list[Stored]:
    """Returns the messages at these positions, whether or not they are active."""
    runs = per_statement(sorted(set(positions)))
    return [each for run in runs for each in _load(tx, session, _m.position.in_(run))]


def backwards(tx: Transaction, session: str, *, before: int, step: int = 32) -> Iterator[Stored]:
    """Yields active messages, newest first, and loads only as far as they are read."""
    while found := _load(tx, session, _ACTIVE, _m.position < before, last=step):
        yield from found
        before = found[-1].position


def forwards(tx: Transaction, session: str, *, after: int) -> Iterator[Stored]:
    """Yields the messages of the caller's history, loading only a little more than is read."""
    step = 4
    while True:
        found = _load(tx, session, _IN_HISTORY, _m.position > after, first=step)
        yield from found
        if len(found) < step:
            return
        after, step = found[-1].position, min(2 * step, 256)


def asks_of_turn(tx: Transaction, session: str, turn: int) -> list[Stored]:
    """Returns the turn's messages from its first ask up to its first reply."""
    return at(tx, session, _positions(tx, session, _m.turn == turn, _m.asker.is_not(None)))


def turns_in_history(tx: Transaction, session: str) -> list[int]:
    """Returns the user turns of which an ask is still in the caller's history."""
    query = select(_m.turn).where(_m.session == session, _IN_HISTORY, _m.asker.is_not(None))
    return sorted(set(tx.execute(query, messages).scalars()))


def named(tx: Transaction, session: str, message_id: str) -> list[Stored]:
    """Returns the active message with this id of ours, or else those with this `meta.id`."""
    position = position_of(message_id)
    ours = [] if position is None else [_m.position == position]
    for has_id in (*ours, _m.meta_id == text_hash(message_id)):
        if found := _positions(tx, session, has_id):
            return at(tx, session, found)
    return []


def page(
    tx: Transaction,
    session: str,
    *,
    after: int,
    before: int | None = None,
    limit: int,
    max_bytes: int,
    undone_too: bool,
) -> tuple[list[Stored], bool]:
    """Returns a page with at least one message if any is left, and whether there are more.

    With `before`, the page has the last of the messages between the two positions.
    """
    chosen = [_m.position > after, *([] if undone_too else [_ACTIVE])]
    query = select(_m.position, _m.size).where(_m.session == session, *chosen)
    if before is None:
        query = query.order_by(_m.position)
    else:
        query = query.where(_m.position < before).order_by(_m.position.desc())
    sizes = tx.execute(query.limit(limit + 1), messages).all()
    taken = total = 0
    for _, size in sizes[:limit]:
        total += size
        if taken and total > max_bytes:
            break
        taken += 1
    if not taken:
        return [], False
    first, last = sorted((sizes[0][0], sizes[taken - 1][0]))
    return _load(tx, session, *chosen, _m.position.between(first, last)), taken < len(sizes)


def _positions(tx: Transaction, session: str, *chosen: ColumnElement[bool]) -> Sequence[int]:
    # Loading is a second query. With an order by position, the database may walk the whole session.
    query = select(_m.position).where(_m.session == session, _ACTIVE, *chosen)
    return tx.execute(query, messages).scalars().all()


def _load(
    tx: Transaction,
    session: str,
    *chosen: ColumnElement[bool],
    first: int | None = None,
    last: int | None = None,
) -> list[Stored]:
    query = _SELECT.where(_m.session == session, *chosen)
    query = query.order_by(_m.position.desc() if last else _m.position).limit(first or last)
    rows = tx.execute(query, messages)
    return [
        Stored(
            position,
            loads(body),
            size,
            is_active,
            turn,
            asker and loads(asker),
            sent_at,
            sent_hash,
            bool(dropped),
        )
        for position, body, size, turn, asker, is_active, sent_at, sent_hash, dropped in rows
    ]


def text_hash(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()
