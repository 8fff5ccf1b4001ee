"""Stores titles, and keeps them unique among an owner's sessions.

The checks here see only what is committed or held. Where two workers race, the unique index
refuses the later transaction, which then runs again and sees the other's title.
"""

from collections.abc import Iterable
from hashlib import sha256

from offturn.messages.asks import ask_of
from offturn.store import sessions
from offturn.store.session import Session
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.titles.derive import derive_title
from offturn.titles.text import numbered
from offturn.wire.events import Turn


def key(title: str) -> str:
    return title.casefold()


def _is_taken(work: UnitOfWork, session: Session, owner: str | None, title: str) -> bool:
    return owner is not None and sessions.is_claimed(work.tx, _claim(owner, title), besides=session)


def is_anothers(work: UnitOfWork, session: Session, owner: str | None, title: str) -> bool:
    """Whether only another session has the title. A rename on the platform can give it to two."""
    own = owner is not None and session.title_claim == _claim(owner, title)
    return not own and _is_taken(work, session, owner, title)


def look_ahead(work: UnitOfWork, turns: Iterable[Turn]) -> None:
    """Checks in one query the titles that a batch of first turns is about to ask for."""
    claims = {}
    for turn in turns:
        session = work.session(turn.session)
        if (
            (owner := turn.owner or session.owner)
            and not session.title
            and session.id not in claims
        ):
            settings = work.settings(session)
            if ask := next(filter(None, (ask_of(each, settings) for each in turn.messages)), None):
                claims[session.id] = _claim(owner, derive_title(ask))
    sessions.look_up_claims(work.tx, claims.values())


def set_title(
    work: UnitOfWork,
    session: Session,
    title: str | None,
    source: str | None,
    *,
    origin: str | None = None,
) -> None:
    """Stores and announces a title. The caller has checked its rank."""
    session.title_source, session.title_origin = source, origin
    _place(work, session, title, session.owner)
    announce(work, session)


def move(work: UnitOfWork, session: Session, owner: str | None) -> bool:
    """Gives the session to another owner, and says whether its title had to change."""
    before = session.title
    _place(work, session, unnumbered(session), owner)
    return session.title != before


def unnumbered(session: Session) -> str | None:
    """Returns the title without the number that was added to make it unique."""
    return session.title and session.title.removesuffix(_suffix(session))


def announce(work: UnitOfWork, session: Session) -> None:
    source, origin = session.title_source, session.title_origin
    work.emit(session, "title", title=session.title, source=source, origin=origin)


def _claim(owner: str, title: str) -> str:
    """Returns the value that the unique index holds for this owner and title.

    It is a hash, because PostgreSQL logs the value when two workers race for it.
    """
    return sha256(f"{len(owner)}:{owner}:{key(title)}".encode()).hexdigest()


def _suffix(session: Session) -> str:
    return f" #{session.title_number}" if session.title_stem else ""


def _place(work: UnitOfWork, session: Session, title: str | None, owner: str | None) -> None:
    """Gives the session this title and owner, and numbers an automatic title that is taken."""
    automatic = session.title_source != "user"
    if title and owner and automatic and session.title_stem == _claim(owner, title):
        session.title = numbered(title, session.title_number)  # The same words keep their number.
        return
    frees_a_title = session.title_claim is not None
    session.owner = owner
    session.title_stem, session.title_number, session.title_twin = None, 1, ""
    if title and owner and _is_taken(work, session, owner, title):
        if not automatic:
            session.title_twin = session.id  # A person's choice is not ours to number.
        else:
            stem = _claim(owner, title)
            number = sessions.highest_number(work.tx, stem, besides=session) + 1
            while _is_taken(work, session, owner, numbered(title, number)):
                number += 1
            session.title_stem, session.title_number = stem, number
            title = numbered(title, number)
    session.title, session.title_key = title, title and key(title)
    session.title_claim = _claim(owner, title) if title and owner else None
    if frees_a_title:
        # Save now, or a session that takes the old title later in the batch might be written first.
        work.tx.save([session])
