"""Bookmarks: hashes of the histories that a session has had, by which it is found again."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import bindparam, select, true, update

from offturn.store.tables import bookmarks
from offturn.store.transaction import Transaction

_b = bookmarks.c
_OPEN = _b.open == true()
# Thousands of chats may open alike, so no query returns all the sessions of one key.
_ANY = select(_b.session).where(_b.key == bindparam("wanted")).limit(1)
_NEWEST_OPEN = _ANY.where(_OPEN).order_by(_b.created_at.desc())
_KNOWN = select(_b.key).distinct()
_CLOSE = update(bookmarks).where(_b.session == bindparam("claimed"), _OPEN).values(open=False)
_TAKEN = select(_b.key).where(_b.session == bindparam("name"), _b.name == _b.session).limit(1)


@dataclass(frozen=True, kw_only=True)
class Bookmark:
    key: str
    session: str
    name: str
    """The name that was asked for when the session was claimed."""
    open: bool
    """Whether the session still ends here, and no model call is under way in it."""
    created_at: float


def put(tx: Transaction, bookmark: Bookmark) -> None:
    tx.put(bookmarks, vars(bookmark))


def session_at(tx: Transaction, key: str, *, open_only: bool) -> str | None:
    found: str | None = tx.execute(
        _NEWEST_OPEN if open_only else _ANY, bookmarks, wanted=key
    ).scalar()
    return found


def known(tx: Transaction, keys: Collection[str]) -> set[str]:
    return set(tx.look_up(_KNOWN, _b.key, keys).scalars()) if keys else set()


def close_all(tx: Transaction, session: str) -> None:
    tx.execute(_CLOSE, bookmarks, claimed=session)


def is_taken(tx: Transaction, name: str) -> bool:
    """Says whether an earlier claim asked for this name and got it."""
    return tx.execute(_TAKEN, bookmarks, name=name).first() is not None
