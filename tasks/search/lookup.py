"""Reads the index: scores the passages for some terms, and loads the text of the best."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from offturn.context.recall.quotation import Quote
from offturn.store import messages, search
from offturn.store.search import Match
from offturn.store.session import Session
from offturn.store.transaction import Transaction
from offturn.tasks.search import ranking
from offturn.tasks.search.documents import documents
from offturn.tasks.search.ranking import PassageId
from offturn.tasks.search.terms import tag

_LATEST_SESSIONS = 1000
_TERMS_FOR_ALL = 8


@dataclass(frozen=True)
class Scored:
    scores: dict[PassageId, float]
    matches: dict[PassageId, Match]
    """The passages that hold a term themselves. The others are only their neighbours."""
    perfect: float
    """What a passage of typical length would score if it held every term that any holds."""


class Loaded(NamedTuple):
    position: int
    quote: Quote


def in_session(
    tx: Transaction, session: Session, terms: Sequence[str], *, before: int | None = None
) -> Scored:
    """Scores a session's passages, or only those whose numbers are below `before`."""
    passages = search.progress(tx, session.id).passages if before is None else before

    def look_up(terms: Sequence[str]) -> list[list[Match]]:
        found = search.matches_in_session(tx, session, terms)
        return [[each for each in matches if each.number < passages] for matches in found]

    return _score(look_up, terms, passages)


def of_owner(tx: Transaction, owner: str, terms: Sequence[str]) -> Scored:
    passages = search.passage_count(tx, owner=owner)
    return _score(partial(search.matches_of_owner, tx, owner), terms, passages)


def of_all_owners(tx: Transaction, terms: Sequence[str]) -> Scored:
    """Each owner's terms are looked up apart, so both the owners and the terms are bounded."""
    look_up = partial(search.matches_of_latest, tx, limit=_LATEST_SESSIONS)
    return _score(look_up, terms[:_TERMS_FOR_ALL], search.passage_count(tx, owner=None))


def load(tx: Transaction, session: str, numbers: Iterable[int]) -> dict[int, Loaded]:
    """Loads passages by their numbers. One whose message is gone or undone is left out."""
    spans = search.spans(tx, session, list(numbers))
    stored = messages.at(tx, session, {span.position for span in spans.values()})
    active = {each.position: (each.at, documents(each)) for each in stored if each.active}
    found = {}
    for number, span in spans.items():
        at, by_result = active.get(span.position, (None, {}))
        if document := by_result.get(span.result):
            quote = Quote(
                ref=document.ref,
                role=document.role,
                speaker=document.speaker,
                at=at,
                text=document.excerpt(span.start, span.stop),
            )
            found[number] = Loaded(span.position, quote)
    return found


def _score(
    look_up: Callable[[Sequence[str]], list[list[Match]]], terms: Sequence[str], passages: int
) -> Scored:
    found = look_up([*terms, *map(tag, terms)])
    by_term, by_tag = found[: len(terms)], found[len(terms) :]
    return Scored(
        scores=ranking.scores(by_term, by_tag, passages=passages),
        matches={(each.session, each.number): each for matches in by_term for each in matches},
        perfect=sum(ranking.rarity(len(matches), passages) for matches in by_term if matches),
    )
