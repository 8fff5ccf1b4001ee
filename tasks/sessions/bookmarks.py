"""Finds the session that a history belongs to, for callers that cannot say.

Chats that open alike ask for the same name, so their claims share a lane and are decided one at a
time. A claim closes its session's bookmarks, which keeps a second chat from taking the same one.
"""

import secrets

from offturn.jsonio import Json
from offturn.store import bookmarks, sessions
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Bookmark, Claim


def claim(work: UnitOfWork, event: Claim) -> Json:
    found, is_open = _find(work, event)
    if found and (is_open or event.rewinds):
        session = found
        bookmarks.close_all(work.tx, session)
    elif not found and _name_is_free(work, event):
        session = event.session
    else:
        session = f"{event.session}~{secrets.token_hex(5)}"
    _put(work, event, event.key, session, is_open=False)
    # The session may belong to another lane, so it is read without a lock.
    stored = work.tx.sessions.get(found or session) or sessions.peek(work.tx, found or session)
    return {
        "session": session,
        "continued": found is not None,
        "source": None if found == session else found,
        "own_window": stored.settings.get("context_window") if stored else None,
        "default_window": work.service.defaults.context_window,
    }


def bookmark(work: UnitOfWork, event: Bookmark) -> Json:
    bookmarks.close_all(work.tx, event.claimed)
    for key in event.keys:
        _put(work, event, key, event.claimed, is_open=True)
    return {}


def _find(work: UnitOfWork, event: Claim) -> tuple[str | None, bool]:
    """Returns the session with the best bookmark, and whether that bookmark is open."""
    for key in event.latest:
        if session := bookmarks.session_at(work.tx, key, open_only=True):
            return session, True
    known = bookmarks.known(work.tx, event.earlier)
    best = next((key for key in event.earlier if key in known), None)
    if best is None:
        return None, False
    if session := bookmarks.session_at(work.tx, best, open_only=True):
        return session, True
    return bookmarks.session_at(work.tx, best, open_only=False), False


def _name_is_free(work: UnitOfWork, event: Claim) -> bool:
    """A session is free if it is the claimant's own, or if it has no owner and no user turns."""
    session = work.session(event.session)
    unused = not session.live or (session.owner is None and not session.turns)
    own = session.owner is not None and session.owner == event.owner
    return (unused or own) and not bookmarks.is_taken(work.tx, event.session)


def _put(
    work: UnitOfWork, event: Claim | Bookmark, key: str, session: str, *, is_open: bool
) -> None:
    row = bookmarks.Bookmark(
        key=key, session=session, name=event.session, open=is_open, created_at=work.now
    )
    bookmarks.put(work.tx, row)
