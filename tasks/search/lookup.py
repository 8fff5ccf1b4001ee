"""Reads the index for one scope: scores its passages for some terms, and loads their text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from offturn.cached import cached_property
from offturn.context.overlays import Source
from offturn.context.settings import ContextSettings
from offturn.store import messages, search, sessions
from offturn.store.search import Match, Query, Scope
from offturn.store.session import Session
from offturn.store.transaction import Transaction
from offturn.tasks.search import ranking
from offturn.tasks.search.documents import Document, documents
from offturn.tasks.search.terms import Term, tag

# Stems of different languages now and then meet by chance.
_OTHER_FORM = 0.7


@dataclass(frozen=True)
class Scored:
    scores: dict[Source, float]
    """The score of each match and each neighbour. One very rare word scores about 1."""
    perfect: float
    """What a passage of typical length would score if it held every term that any holds."""


class Reader:
    """Reads within one transaction, and remembers what it has read."""

    def __init__(
        self, tx: Transaction, scope: Scope, *, keep: Callable[[Source], bool] = lambda _: True
    ) -> None:
        """`keep` says which passages count at all."""
        self._tx, self._scope, self._keep = tx, scope, keep
        self._matches: dict[tuple[Term, int], dict[Match, float]] = {}
        self._documents: dict[tuple[str, int], dict[int, Document]] = {}
        self._sessions: dict[str, Session | None] = {}

    @cached_property
    def passages(self) -> int:
        return search.passage_count(self._tx, self._scope)

    def matches(
        self, terms: Sequence[Term], *, limit: int = search.MAX_MATCHES
    ) -> list[ranking.Matches]:
        """Returns the latest passages that hold each term, in one of its forms."""
        new = [term for term in terms if (term, limit) not in self._matches]
        inflected = [term for term in new if term.forms]
        queries: list[Query] = [[[term.text]] for term in new]
        found = self._look_up(queries + [[term.forms] for term in inflected], limit)
        other = dict(zip(inflected, found[len(new) :], strict=True))
        for term, exact in zip(new, found, strict=False):
            forms = dict.fromkeys(other.get(term, ()), _OTHER_FORM)
            self._matches[term, limit] = forms | dict.fromkeys(exact, 1.0)
        return [self._matches[term, limit] for term in terms]

    def score(self, terms: Sequence[Term]) -> Scored:
        found = self.matches([*terms, *map(tag, terms)])
        by_term, by_tag = found[: len(terms)], found[len(terms) :]
        if len(terms) > 1 and any(len(each) >= search.MAX_MATCHES for each in by_term):
            # A common term gave only its latest matches, and the best passage may be older.
            (with_all,) = self._look_up([[(term.text, *term.forms) for term in terms]])
            by_term = [{**dict.fromkeys(with_all, 1.0), **each} for each in by_term]
        scores = ranking.scores(by_term, by_tag, passages=self.passages)
        return Scored(
            scores={source: score for source, score in scores.items() if self._keep(source)},
            perfect=sum(ranking.rarity(len(each), self.passages) for each in by_term if each),
        )

    def load(self, sources: Iterable[Source]) -> dict[Source, Document]:
        """Loads the documents that hold these passages.

        The index may be behind, so this is what leaves out a message that is undone or gone, and
        a session that has left the scope.
        """
        sources, unread = list(sources), defaultdict(set)
        for source in sources:
            if source[:2] not in self._documents and self.session(source.session):
                self._documents[source[:2]] = {}
                unread[source.session].add(source.position)
        for id, positions in unread.items():
            for stored in messages.at(self._tx, id, positions):
                self._documents[id, stored.position] = documents(stored) if stored.active else {}
        found = {each: self._documents.get(each[:2], {}).get(each.result) for each in sources}
        return {source: each for source, each in found.items() if each and each.text.strip()}

    def session(self, id: str) -> Session | None:
        """Returns a session, without locking it, if it is live and in the scope."""
        if id not in self._sessions:
            session = self._tx.sessions.get(id) or sessions.peek(self._tx, id)
            is_within = session is not None and session.live and self._scope.holds(session)
            self._sessions[id] = session if is_within else None
        return self._sessions[id]

    def _look_up(
        self, queries: Sequence[Query], limit: int = search.MAX_MATCHES
    ) -> list[list[Match]]:
        found = search.matches(self._tx, self._scope, queries, limit=limit) if queries else []
        return [[each for each in matches if self._keep(each.source)] for matches in found]


def recall_scope(session: Session, settings: ContextSettings) -> Scope:
    """Returns what a session's model may remember."""
    scope = owner_scope(session)
    return scope if settings.recall_from == "owner" else Scope("session", session.id)


def owner_scope(session: Session) -> Scope:
    """Returns the sessions of the session's owner, or the session alone if none was named."""
    if session.owner is None or session.owner_is_inferred:
        return Scope("session", session.id)
    return Scope("owner", session.owner, named_only=True)
