"""Finds the compacted passages that bear on an ask."""

from collections.abc import Callable
from itertools import takewhile

from offturn.cached import cached_property
from offturn.context.entries import WindowEntry
from offturn.context.recall.selection import MIN_GAIN, Candidate, select
from offturn.context.views import Recalled
from offturn.context.window import Window
from offturn.messages.asks import ask_of
from offturn.store import search
from offturn.store.session import Session
from offturn.tasks.search import indexing, lookup
from offturn.tasks.search.terms import SMALL_TALK, query_terms
from offturn.tasks.unit_of_work import UnitOfWork

_ASK_CHARACTERS = 2000
_CANDIDATES = 60
_RECENT_PASSAGES = 2
_INDEXED_CHARACTERS = 4 * indexing.STEP_CHARACTERS


def recall_for(
    work: UnitOfWork, session: Session, window: Window, *, served_upto: int
) -> Callable[[Window], Recalled | None] | None:
    """Returns the fitter's `recall` for a window, or None unless a new ask awaits its answer.

    It reads the store, in this transaction, and only if it is given a window with a compaction.
    """
    ask = window.latest_user
    if ask is None or ask.position <= served_upto or not work.settings(session).recall:
        return None
    # A quotation that appeared before messages that the model wrote would void their thinking.
    later = takewhile(lambda each: each is not ask, reversed(window.tail))
    return _Recall(work, session, ask) if all(each.is_system for each in later) else None


class _Recall:
    def __init__(self, work: UnitOfWork, session: Session, ask: WindowEntry) -> None:
        self._work, self._session, self._ask = work, session, ask

    def __call__(self, window: Window) -> Recalled | None:
        if not window.compaction.upto or not self._relevance:
            return None
        tx, id, relevance = self._work.tx, self._session.id, self._relevance
        compacted = search.passages_upto(tx, id, window.compaction.upto)
        latest = range(max(compacted, self._earlier - _RECENT_PASSAGES), self._earlier)
        recent = max((relevance.get(number, 0) for number in latest), default=0)
        ranked = sorted((relevance[each], each) for each in relevance if each < compacted)
        numbers = [number for _, number in reversed(ranked[-_CANDIDATES:])]
        # Most asks end here, before any message is loaded.
        if not numbers or relevance[numbers[0]] - recent < MIN_GAIN:
            return None
        loaded = lookup.load(tx, id, numbers)
        candidates = [
            Candidate(**loaded[number]._asdict(), number=number, relevance=relevance[number])
            for number in numbers
            if number in loaded
        ]
        settings = self._work.settings(self._session)
        return select(window, candidates, recent=recent, settings=settings)

    @cached_property
    def _relevance(self) -> dict[int, float]:
        """The relevance of the passages before the ask, by their numbers."""
        work, session = self._work, self._session
        words = ask_of(self._ask.message, work.settings(session)) or ""
        if not (terms := query_terms(words[-_ASK_CHARACTERS:], ignoring=SMALL_TALK)):
            return {}
        scored = lookup.in_session(work.tx, session, terms, before=self._earlier)
        return {
            number: score / scored.perfect
            for (_, number), score in scored.scores.items()
            if 0 <= number < self._earlier
        }

    @cached_property
    def _earlier(self) -> int:
        """Indexes what is new, and counts the passages before the ask."""
        # After a very large import, the rest is left to later asks and to the chore.
        indexing.catch_up(self._work, [self._session.id], _INDEXED_CHARACTERS)
        return search.passages_upto(self._work.tx, self._session.id, self._ask.position - 1)
