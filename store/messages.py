"""Stores and reads a session's messages, each exactly as it was sent."""

import json
from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import ColumnElement, insert, literal, select, true, update

from offturn.jsonio import Json, dumps
from offturn.messages import Message
from offturn.store import records
from offturn.store.tables import messages, views
from offturn.store.transaction import Transaction, per_statement

_m = messages.c
_ACTIVE = _m.active == true()
_BESIDE = (views.c.session == _m.session) & (views.c.position == _m.position)
_SELECT = select(
    _m.position, _m.body, _m.size, _m.active, _m.turn, _m.asker, views.c.body, _m.at
).select_from(messages.outerjoin(views, _BESIDE))


class Stored(NamedTuple):
    """A message with its place in the session."""

    position: int
    message: Json
    size: int
    """The length of its JSON in bytes."""
    active: bool
    turn: int
    asker: str | None
    view: Json | None = None
    at: float | None = None
    """When it was sent, in seconds since 1970. Messages from before schema 0002 have no time."""

    @property
    def id(self) -> str:
        return f"m{self.position}"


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
) -> Stored:
    body, meta_id = records.dump(message.raw), message.meta("id")
    if not body.isascii():
        body = dumps(message.raw)  # This is slower, but its length is its size in bytes.
    row = {
        "session": session,
        "position": position,
        "active": True,
        "is_system": message.is_system,
        "turn": turn,
        "asker": None if asker is None else dumps(asker),
        "meta_id": None if meta_id is None else text_hash(meta_id),
        "size": len(body),
        "body": body,
        "at": at,
    }
    tx.add(messages, row)
    return Stored(position, message.raw, len(body), True, turn, asker, at=at)


def copy(tx: Transaction, source: str, target: str, *, upto: int, offset: int) -> None:
    """Copies active messages to another session, without reading them."""
    changed = {"session": literal(target), "position": _m.position + offset}
    rows = select(*(changed.get(column.name, column) for column in _m))
    rows = rows.where(_m.session == source, _ACTIVE, _m.position <= upto)
    tx.execute(insert(messages).from_select(list(_m), rows), messages)


def deactivate(tx: Transaction, session: str, *, first: int, last: int) -> None:
    chosen = (_m.session == session, _m.position.between(first, last), _ACTIVE)
    tx.execute(update(messages).where(*chosen).values(active=False), messages)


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
    """Yields active messages, oldest first, and loads only a little more than is read."""
    step = 4
    while True:
        found = _load(tx, session, _ACTIVE, _m.position > after, first=step)
        yield from found
        if len(found) < step:
            return
        after, step = found[-1].position, min(2 * step, 256)


def asks_of_turn(tx: Transaction, session: str, turn: int) -> list[Stored]:
    """Returns the turn's messages from its first ask up to its first reply."""
    return at(tx, session, _positions(tx, session, _m.turn == turn, _m.asker.is_not(None)))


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
    return [
        Stored(
            position,
            json.loads(body),
            size,
            is_active,
            turn,
            asker and json.loads(asker),
            view and json.loads(view),
            sent_at,
        )
        for position, body, size, is_active, turn, asker, view, sent_at in tx.execute(
            query, messages, views
        )
    ]


def text_hash(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()
