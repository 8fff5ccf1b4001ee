"""Stores titles, and keeps them unique among an owner's sessions.

The checks here see only what is committed or held. Where two workers race, the unique index
refuses the later transaction, which then runs again and sees the other's title.
"""

from offturn.titles._text import numbered
from store import sessions
from store.session import Session
from tasks.work import Work


def key(title: str) -> str:
    return title.casefold()


def is_taken(work: Work, session: Session, owner: str | None, title: str) -> bool:
    return owner is not None and sessions.title_taken(work.tx, session, owner, key(title))


def set_title(
    work: Work,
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


def move(work: Work, session: Session, owner: str | None) -> bool:
    """Gives the session to another owner, and says whether its title had to change."""
    before = session.title
    _place(work, session, before and before.removesuffix(_suffix(session)), owner)
    return session.title != before


def announce(work: Work, session: Session) -> None:
    source, origin = session.title_source, session.title_origin
    work.emit(session, "title", title=session.title, source=source, origin=origin)


def _suffix(session: Session) -> str:
    return f" #{session.title_number}" if session.title_stem else ""


def _place(work: Work, session: Session, title: str | None, owner: str | None) -> None:
    frees_a_title = session.owner is not None and session.title is not None
    session.owner = owner
    session.title_stem, session.title_number, session.title_twin = None, 1, ""
    if title is not None and is_taken(work, session, owner, title):
        if session.title_source == "user":
            session.title_twin = session.id  # A person's choice is not ours to number.
        else:
            number = sessions.highest_number(work.tx, session, key(title)) + 1
            while is_taken(work, session, owner, numbered(title, number)):
                number += 1
            session.title_stem, session.title_number = key(title), number
            title = numbered(title, number)
    session.title, session.title_key = title, title and key(title)
    if frees_a_title:
        # At once, or a session that takes the old title later in the batch might be written first.
        work.tx.save([session])
