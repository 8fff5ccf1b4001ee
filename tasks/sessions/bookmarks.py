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
    session = found = bookmarks.first_open(work.tx, event.latest)
    if found is None and (branch := bookmarks.first_known(work.tx, event.earlier)):
        found, is_open = branch
        session = found if is_open or event.rewinds else None
    if session is None:
        is_free = found is None and _name_is_free(work, event)
        session = event.session if is_free else f"{event.session}~{secrets.token_hex(5)}"
    bookmarks.move(work.tx, session, [event.key], name=event.session, now=work.now)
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
    bookmarks.move(work.tx, event.claimed, event.keys, name=event.session, now=work.now)
    return {}


def _name_is_free(work: UnitOfWork, event: Claim) -> bool:
    """A session is free if it is the claimant's own, or if it has no owner and no user turns."""
    session = work.session(event.session)
    unused = not session.live or (session.owner is None and not session.turns)
    own = session.owner is not None and session.owner == event.owner
    return (unused or own) and not bookmarks.is_taken(work.tx, event.session)
