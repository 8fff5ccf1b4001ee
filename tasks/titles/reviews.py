"""Decides when `retitle` asks a model whether a chat has moved on from its title.

Words decide first, and cost nothing: a chat whose asks still use the title's words has not moved.
Each call then doubles the wait for the next, so a long chat costs few.
"""

from itertools import islice

from msgspec.structs import replace

from offturn.messages.asks import ask_of
from offturn.store import messages
from offturn.store.session import Session
from offturn.tasks.search.terms import SMALL_TALK, query_terms
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.titles.openings import gives_stand_in

ASKS = 6
"""A chat has moved on for good once this many asks in a row are about something else."""

_TURNS_BETWEEN_LOOKS = 2
_LONGEST_WAIT = 48
_SHORTEST_WORD = 4
_ASK_CHARACTERS = 1000


def start_if_due(work: UnitOfWork, session: Session) -> bool:
    """Returns whether a model should review the title now, and notes when to look again."""
    titling = session.titling
    earliest = max(titling.next_review, (titling.turn or 0) + ASKS)
    if session.title_source != "llm" or session.turn < earliest:
        return False
    asks = latest_asks(work, session)
    if len(asks) < ASKS or _uses_words_of(session.title or "", asks):
        session.titling = replace(titling, next_review=session.turn + _TURNS_BETWEEN_LOOKS)
        return False
    wait = min(_LONGEST_WAIT, ASKS << titling.reviews)
    session.titling = replace(titling, reviews=titling.reviews + 1, next_review=session.turn + wait)
    return True


def latest_asks(work: UnitOfWork, session: Session) -> list[str]:
    """Returns the session's latest real asks, oldest first."""
    settings = work.settings(session)
    turns = range(session.turn, max(-1, session.turn - 2 * ASKS), -1)
    stored = (each for turn in turns for each in messages.asks_of_turn(work.tx, session.id, turn))
    asks = (ask_of(each.message, settings) for each in stored)
    return list(islice((ask for ask in asks if ask and not gives_stand_in(ask)), ASKS))[::-1]


def _uses_words_of(title: str, asks: list[str]) -> bool:
    """Whether more than one ask holds a word of the title. One may do so by chance."""
    # Short words are mostly articles and the like, whatever the language.
    words = [word for word in title.split() if len(word) >= _SHORTEST_WORD or not word.islower()]
    subject = set(query_terms(" ".join(words), ignoring=SMALL_TALK))
    said = (query_terms(ask[:_ASK_CHARACTERS], ignoring=SMALL_TALK) for ask in asks)
    return sum(not subject.isdisjoint(each) for each in said) > 1
