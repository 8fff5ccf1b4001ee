"""The histories that `sync` has seen, so that it finds them again without reading a message.

A row's key is the prefix hash of a list of messages. Its position says that this list stands for
the session's history up to that message. That holds for as long as the message there is active and
no earlier one is replaced or dropped, and the row is removed when either happens.
"""

from collections.abc import Collection, Iterable

from sqlalchemy import bindparam, delete, insert, literal, select

from offturn.store.tables import prefixes
from offturn.store.transaction import Transaction, per_statement

_p = prefixes.c
_FIND = select(_p.key, _p.position).where(
    _p.session == bindparam("session"), _p.key.in_(bindparam("keys", expanding=True))
)


def find(tx: Transaction, session: str, keys: Collection[str]) -> dict[str, int]:
    """Returns the position of each of these keys that is known."""
    return {
        row.key: row.position
        for run in per_statement(list(keys))
        for row in tx.execute(_FIND, prefixes, session=session, keys=run)
    }


def put(tx: Transaction, session: str, positions: Iterable[tuple[str, int]]) -> None:
    for key, position in positions:
        tx.put(prefixes, {"session": session, "key": key, "position": position})


def remove(tx: Transaction, session: str, *, start: int) -> None:
    """Removes the keys of the messages from position `start` on."""
    tx.execute(delete(prefixes).where(_p.session == session, _p.position >= start), prefixes)


def copy(tx: Transaction, source: str, target: str, *, upto: int, offset: int) -> None:
    """Gives a fork the keys of the messages that it copied."""
    rows = select(literal(target), _p.key, _p.position + offset)
    rows = rows.where(_p.session == source, _p.position <= upto)
    tx.execute(insert(prefixes).from_select(list(_p), rows), prefixes)
