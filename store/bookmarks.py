"""Bookmarks: hashes of the histories that a session has had, by which it is found again.

A session's open bookmarks say where it ends now. The closed ones say where it has been.
"""

from collections.abc import Sequence

from sqlalchemy import bindparam, select, true, update

from offturn.store.tables import bookmarks
from offturn.store.transaction import Transaction

_b = bookmarks.c
_OPEN = _b.open == true()
# Thousands of chats may open alike, so no query returns all the sessions of one key.
_ANY = select(_b.session).where(_b.key == bindparam("wanted")).limit(1)
_NEWEST_OPEN = _ANY.where(_OPEN).order_by(_b.created_at.desc())
_KEYS = select(_b.key).distinct()
_OPEN_KEYS = _KEYS.where(_OPEN)
_CLOSE = update(bookmarks).where(_b.session == bindparam("moved"), _OPEN).values(open=False)
_TAKEN = select(_b.key).where(_b.session == bindparam("name"), _b.name == _b.session).limit(1)


def move(tx: Transaction, session: str, keys: Sequence[str], *, name: str, now: float) -> None:
    """Makes these the session's only open bookmarks. `name` is what its claim asked for."""
    tx.execute(_CLOSE, bookmarks, moved=session)
    for key in keys:
        row = {"key": key, "session": session, "name": name, "open": True, "created_at": now}
        tx.put(bookmarks, row)


def first_open(tx: Transaction, keys: Sequence[str]) -> str | None:
    """Returns the session that last opened the first of these keys that is open."""
    if keys and (session := _newest_open(tx, keys[0])):  # This answers nearly every claim.
        return session
    found = set(tx.look_up(_OPEN_KEYS, _b.key, keys[1:]).scalars()) if keys[1:] else set()
    return next((_newest_open(tx, key) for key in keys if key in found), None)


def first_known(tx: Transaction, keys: Sequence[str]) -> tuple[str, bool] | None:
    """Returns a session that has the first of these keys that any has, and whether it is open."""
    found = set(tx.look_up(_KEYS, _b.key, keys).scalars()) if keys else set()
    for key in filter(found.__contains__, keys):
        if session := _newest_open(tx, key):
            return session, True
        if session := tx.execute(_ANY, bookmarks, wanted=key).scalar():
            return session, False
    return None


def is_taken(tx: Transaction, name: str) -> bool:
    """Says whether an earlier claim asked for this name and got it."""
    return tx.execute(_TAKEN, bookmarks, name=name).first() is not None


def _newest_open(tx: Transaction, key: str) -> str | None:
    session: str | None = tx.execute(_NEWEST_OPEN, bookmarks, wanted=key).scalar()
    return session
