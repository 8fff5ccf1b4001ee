"""Finds the earlier passages that bear on an ask, and that its context no longer holds."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import islice, takewhile

from offturn.cached import cached_property
from offturn.context.entries import HistoryEntry
from offturn.context.history import History
from offturn.context.options import FitOptions, Recall
from offturn.context.overlays import Recalled, Source
from offturn.context.recall import selection
from offturn.context.recall.selection import Candidate, Need, Passage
from offturn.messages.asks import ask_of
from offturn.store import search
from offturn.store.session import Session
from offturn.tasks.search import indexing, quoting, ranking
from offturn.tasks.search.changes import Changes, Said
from offturn.tasks.search.documents import PASSAGE_CHARACTERS, Document
from offturn.tasks.search.lookup import Reader, Scored, recall_scope
from offturn.tasks.search.terms import SMALL_TALK, query_terms
from offturn.tasks.unit_of_work import UnitOfWork

_ASK_CHARACTERS = 2000
_CANDIDATES = {Need.EVIDENCE: 200, Need.REMINDER: 40}
_RECENT_MESSAGES = 2
_INDEXED_CHARACTERS = 4 * indexing.STEP_CHARACTERS
_WHOLE_CHARACTERS = 2 * PASSAGE_CHARACTERS
_LENGTH_PENALTY = 0.4

IsShown = Callable[[Source, str], bool]


def recall_for(
    work: UnitOfWork, session: Session, history: History, options: FitOptions
) -> Recall | None:
    """Returns the `recall` with which to fit a history, or None unless a new ask awaits its answer.

    It reads the store, in this transaction, and only if there is something to recall from.
    """
    ask = history.latest_user
    if ask is None or ask.position <= options.served_upto or not options.settings.recall:
        return None
    # A quotation that appeared before messages that the model wrote would void their thinking.
    later = takewhile(lambda each: each is not ask, reversed(history.tail))
    return _Recall(work, session, ask, options) if all(each.is_system for each in later) else None


class _Recall:
    """Recall for one ask. A fit may call it twice, before and after a compaction."""

    def __init__(
        self, work: UnitOfWork, session: Session, ask: HistoryEntry, options: FitOptions
    ) -> None:
        self._work, self._session, self._ask, self._options = work, session, ask, options
        self._scope = recall_scope(session, options.settings)
        self._reader = Reader(work.tx, self._scope, keep=self._precedes_ask)

    def __call__(self, history: History) -> Recalled | None:
        if not history.compaction.upto and self._scope.kind == "session":
            return None
        scores = self._scored.scores
        earlier = {each: scores[each] for each in scores if self._is_out_of(history, each)}
        # Most asks end here, before any message is loaded.
        if (need := self._need(history, earlier)) is None:
            return None
        is_shown = _is_shown_in(history, self._session)
        candidates = self._candidates(ranking.best_first(earlier)[: _CANDIDATES[need]], is_shown)
        candidates = self._with_changes(selection.strong(candidates, need), is_shown)
        tokens = selection.budget(history, self._options)
        chosen = selection.select(candidates, need, tokens=tokens)
        sources = [each.source for each in chosen]
        return quoting.quoted(self._reader, self._session, sources) if sources else None

    @cached_property
    def _words(self) -> str:
        ask = ask_of(self._ask.message, self._options.settings)
        return (ask or "")[-_ASK_CHARACTERS:]

    @cached_property
    def _scored(self) -> Scored:
        """Indexes what is new, and scores the passages before the ask."""
        if not (terms := query_terms(self._words, ignoring=SMALL_TALK)):
            return Scored({}, 0)
        work, ids = self._work, [self._session.id]
        if self._scope.kind == "owner":
            # Two sessions of one owner that waited for each other's locks would deadlock.
            ids += search.behind(
                work.tx, self._scope, limit=indexing.STEP_SESSIONS, unlocked_only=True
            )
        # After a very large import, the rest is left to later asks and to the background.
        indexing.catch_up(work, ids, _INDEXED_CHARACTERS)
        return self._reader.score(terms)

    def _precedes_ask(self, source: Source) -> bool:
        return source.session != self._session.id or source.position < self._ask.position

    def _is_out_of(self, history: History, source: Source) -> bool:
        return source.session != self._session.id or source.position <= history.compaction.upto

    def _need(self, history: History, earlier: dict[Source, float]) -> Need | None:
        before = (each.position for each in reversed(history.tail) if each is not self._ask)
        latest = {(self._session.id, each) for each in islice(before, _RECENT_MESSAGES)}
        recent = [score for each, score in self._scored.scores.items() if each[:2] in latest]
        return selection.need_of(
            self._words,
            best=max((earlier[each] for each in earlier if each.stop), default=0),
            recent=max(recent, default=0),
            perfect=self._scored.perfect,
        )

    def _candidates(self, sources: list[Source], is_shown: IsShown) -> list[Candidate]:
        """Loads the passages, each text once, and orders them with short messages first."""
        found: dict[tuple[str, float | None], Candidate] = {}
        for source, document in self._reader.load(sources).items():
            if document.role in ("system", "developer"):
                continue
            passage = self._passage(source, document, is_shown)
            # A long message holds many words by chance, and only a part of it would be quoted.
            length = max(1, len(document.text) / PASSAGE_CHARACTERS) ** _LENGTH_PENALTY
            candidate = Candidate(
                passage=passage,
                score=self._scored.scores[source] / length,
                is_match=bool(source.stop),
            )
            found.setdefault((passage.quote.text, passage.quote.at), candidate)
        return sorted(found.values(), key=lambda each: each.score, reverse=True)

    def _with_changes(self, candidates: list[Candidate], is_shown: IsShown) -> list[Candidate]:
        """Gives each statement whatever may have changed it since."""
        documents = self._reader.load(each.passage.source for each in candidates)
        changes, rank, result = Changes(self._reader), 0, []
        for candidate in candidates:
            said = Said(candidate.passage.source, documents[candidate.passage.source])
            if said.is_statement:
                later = changes.after(said, rank=rank if candidate.is_match else math.inf)
                passages = [self._passage(each.source, each.document, is_shown) for each in later]
                candidate, rank = replace(candidate, changes=passages), rank + candidate.is_match
            result.append(candidate)
        return result

    def _passage(self, source: Source, document: Document, is_shown: IsShown) -> Passage:
        """Widens a passage to all of a short message. A long neighbour gives its beginning."""
        if len(document.text) <= _WHOLE_CHARACTERS:
            source = source._replace(start=0, stop=len(document.text))
        elif not source.stop:
            source = source._replace(stop=next(document.passages())[1])
        quote = quoting.quote_for(self._session, source, document)
        return Passage(source=source, quote=quote, is_shown=is_shown(source, quote.text))


def _is_shown_in(history: History, session: Session) -> IsShown:
    """Returns the test of whether a passage is in the history, its summary or its quotations."""
    served = {(session.id, each.position) for each in history.entries}
    others = (each.overlay.recalled for each in history.entries if each is not history.latest_user)
    texts = [history.compaction.summary, *(each.text for each in others if each)]
    shown = " ".join(" ".join(texts).split())
    return lambda source, text: source[:2] in served or " ".join(text.split()).strip("…") in shown
