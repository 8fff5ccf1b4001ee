"""Finds the compacted passages that bear on an ask."""

from collections.abc import Callable
from functools import partial

from offturn.context.recall.selection import MIN_GAIN, Candidate, select
from offturn.context.views import Recalled
from offturn.context.window import Window
from offturn.messages.asks import ask_of
from offturn.store import search
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.tasks.search import indexing, lookup, ranking
from offturn.tasks.search.terms import SMALL_TALK, query_terms
from offturn.tasks.unit_of_work import UnitOfWork

_ASK_CHARACTERS = 2000
_CANDIDATES = 60
_RECENT_PASSAGES = 2
_INDEXED_CHARACTERS = 4 * indexing.STEP_CHARACTERS


def prepare(
    work: UnitOfWork, session: Session, ask: Stored, compacted_upto: int
) -> Callable[[Window], Recalled | None] | None:
    """Returns a pure function that gives what to quote in a window that ends with this ask.

    The function can be called again after a further compaction. Most asks bear on nothing that was
    compacted, and for those this returns None.
    """
    tx, settings = work.tx, work.settings(session)
    words = ask_of(ask.message, settings) or ""
    if not (terms := query_terms(words[-_ASK_CHARACTERS:], ignoring=SMALL_TALK)):
        return None
    # After a very large import, the rest is left to the chore and is not recalled until then.
    indexing.catch_up(work, [session.id], _INDEXED_CHARACTERS)
    earlier = search.passages_upto(tx, session.id, ask.position - 1)
    compacted = search.passages_upto(tx, session.id, compacted_upto)
    scored = lookup.in_session(tx, session, terms, before=earlier)
    relevance = {
        number: score / scored.perfect
        for (_, number), score in scored.scores.items()
        if 0 <= number < earlier
    }
    latest = range(max(compacted, earlier - _RECENT_PASSAGES), earlier)
    recent = max((relevance.get(number, 0) for number in latest), default=0)
    best = max((value for number, value in relevance.items() if number < compacted), default=0)
    if best - recent < MIN_GAIN:
        return None
    ranked = ranking.best_first(scored.scores, among=[(session.id, each) for each in relevance])
    numbers = [number for _, number in ranked[:_CANDIDATES]]
    found = lookup.load(tx, session.id, numbers)
    candidates = [
        Candidate(
            quote=found[number].quote,
            position=found[number].position,
            number=number,
            relevance=relevance[number],
        )
        for number in numbers
        if number in found
    ]
    return partial(select, candidates=candidates, recent=recent, settings=settings)
