"""Bookmarks: the hashes by which the interceptor finds a session again.

An open bookmark says where a session's history ends now. A closed one is any other hash that
leads to it, such as that of an earlier history, or of its name and owner.

Each history also leaves a trace: its hash alone, filed under the day in place of a session. That
outlives the session, whose client may go on with the history after it was deleted or has expired.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import bindparam, delete, select, true, tuple_, union_all, update

from offturn.store.tables import bookmarks
from offturn.store.transaction import Transaction

# No caller's id begins with this code point, which Unicode reserves.
_TRACES, _DAY = "\ufdd1", 86_400

_b = bookmarks.c
_IS_TRACE = (_b.session >= _TRACES) & (_b.session < f"{_TRACES}:")
_OPEN = _b.open == true()
_WITH_KEY = _b.key == bindparam("wanted")
_OF_SESSION = _b.session == bindparam("holder")
# Thousands of chats may open alike, so no query returns all the sessions of one key.
_TWO_HOLDERS = select(_b.session).where(_WITH_KEY, ~_IS_TRACE).limit(2)
_A_TRACE = select(_b.session).where(_WITH_KEY, _IS_TRACE).limit(1)
_HOLDERS_AND_A_TRACE = union_all(*(select(each.subquery()) for each in (_TWO_HOLDERS, _A_TRACE)))
_KNOWN = select(_b.key).distinct()
_OPEN_HOLDERS = select(_b.key, _b.session).where(_OPEN)
_OPEN_KEYS = select(_b.key).where(_OF_SESSION, _OPEN)
_CLOSE_SESSION = update(bookmarks).where(_OF_SESSION, _OPEN).values(open=False)
_CLOSE_KEY = update(bookmarks).where(_WITH_KEY, _OPEN).values(open=False)


def add(tx: Transaction, session: str, key: str, *, now: float, is_open: bool = False) -> None:
    # Only the upgrade from release 0.1 reads `name`.
    row = {"key": key, "session": session, "name": "", "open": is_open, "created_at": now}
    tx.put(bookmarks, row)


def move(tx: Transaction, session: str, keys: Sequence[str], *, now: float) -> None:
    """Makes these the session's only open bookmarks.

    A key that two sessions have had is closed in both, even if one of them is gone. Otherwise one
    of two people who wrote alike could continue the other's session.
    """
    tx.execute(_CLOSE_SESSION, bookmarks, holder=session)
    for key in keys:
        found = tx.execute(_HOLDERS_AND_A_TRACE, bookmarks, wanted=key).scalars().all()
        having = [each for each in found if not each.startswith(_TRACES)]
        is_shared = bool(found) and having != [session]
        if is_shared:
            tx.execute(_CLOSE_KEY, bookmarks, wanted=key)
        add(tx, session, key, now=now, is_open=not is_shared)
        add(tx, _traces_of(now), key, now=now)


def prune_traces(tx: Transaction, *, before: float, limit: int) -> bool:
    """Removes up to `limit` traces of earlier days, and says whether any may be left."""
    old = select(_b.key, _b.session).where(_b.session >= _TRACES, _b.session < _traces_of(before))
    chosen = old.limit(limit).with_for_update(skip_locked=True)
    removal = delete(bookmarks).where(tuple_(_b.key, _b.session).in_(chosen))
    return tx.execute(removal, bookmarks).rowcount == limit


def _traces_of(moment: float) -> str:
    return f"{_TRACES}{max(0, int(moment // _DAY)):07}"


def holders(tx: Transaction, key: str) -> Sequence[str]:
    """Returns up to two sessions that have the key, open or closed."""
    return tx.execute(_TWO_HOLDERS, bookmarks, wanted=key).scalars().all()


def sole_holder(tx: Transaction, keys: Sequence[str]) -> str | None:
    """Returns the session of the first of these keys that exactly one session has."""
    found = (holders(tx, key) for key in _worth_looking_up(tx, keys))
    return next((sessions[0] for sessions in found if len(sessions) == 1), None)


def latest_holders(tx: Transaction, keys: Sequence[str]) -> Sequence[str]:
    """Returns up to two sessions of the first of these keys that any session has."""
    return next(filter(None, (holders(tx, key) for key in _worth_looking_up(tx, keys))), ())


def ending_with(tx: Transaction, keys: Collection[str]) -> dict[str, str]:
    """Returns the session in which each of these keys is open, for those that are open in one.

    Two can have it open only if their bookmarks were stored at the same moment, in two lanes.
    """
    rows = tx.look_up(_OPEN_HOLDERS, _b.key, keys).all() if keys else []
    counts = Counter(key for key, _ in rows)
    return {key: session for key, session in rows if counts[key] == 1}


def open_keys(tx: Transaction, session: str) -> Sequence[str]:
    return tx.execute(_OPEN_KEYS, bookmarks, holder=session).scalars().all()


def _worth_looking_up(tx: Transaction, keys: Sequence[str]) -> Iterator[str]:
    """Yields the first key, which answers nearly every claim, and then the others that exist."""
    yield from keys[:1]
    if keys[1:]:
        known = set(tx.look_up(_KNOWN, _b.key, keys[1:]).scalars())
        yield from filter(known.__contains__, keys[1:])
