"""Finds what may have changed a statement since it was made, so that both are quoted together.

A change seldom has the ask's words. "Tuesday is off, make it Friday" has a word of the statement,
and "I moved, now Lisbon" only says that it is a change. Words cannot tell for sure, so a few likely
messages are quoted, with their dates, and the model judges.
"""

from collections import defaultdict
from dataclasses import dataclass
from math import sqrt

from offturn.cached import cached_property
from offturn.context.overlays import Source
from offturn.messages import lasting
from offturn.store.search import Match
from offturn.tasks.search import ranking
from offturn.tasks.search.documents import Document
from offturn.tasks.search.lookup import Reader
from offturn.tasks.search.terms import CHANGE, SMALL_TALK, Term, query_terms

# Wider rules find more by chance, so they are for the statements that match the ask best.
_FOLLOWED_STATEMENTS = 5
_GUESSED_STATEMENTS = 2

_MOST_PER_RULE = 2
_MOST_CORRECTIONS = 200
_MOST_ALIKE_READ = 30
_LONGEST_CHAIN = 3
_SHORT_WORDS = 12
_SHORT_REPLY_CHARACTERS = 400
_MIN_SHARED_WORDS = 1 / 3
_MIN_LIKENESS = 0.65
_SAYS_CHANGE_BOOST = 1.6
_COMMON = 40
"""A word that this many passages hold ties no two of them together."""


@dataclass(frozen=True, eq=False)
class Said:
    """One passage, with what the rules ask about it."""

    source: Source
    document: Document

    @cached_property
    def text(self) -> str:
        return self.document.text[self.source.start : self.source.stop]

    @cached_property
    def terms(self) -> list[Term]:
        return query_terms(self.text, ignoring=SMALL_TALK)

    @cached_property
    def words(self) -> set[str]:
        return {term.text for term in self.terms}

    @cached_property
    def weight(self) -> lasting.Weight:
        weights = map(lasting.weight_of, lasting.sentences(self.text))
        return max(weights, default=lasting.Weight.NONE)

    @property
    def time(self) -> tuple[float, Source]:
        return self.document.at or 0, self.source

    @property
    def is_statement(self) -> bool:
        """Whether it may state something that changes. A long reply mostly repeats or explains."""
        role, length = self.document.role, len(self.document.text)
        return role == "user" or (role == "assistant" and length <= _SHORT_REPLY_CHARACTERS)

    def follows(self, other: "Said") -> bool:
        if self.source.session == other.source.session:
            return self.source.position > other.source.position
        return self.time > other.time


class Changes:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def after(self, statement: Said, *, rank: float) -> list[Said]:
        """Returns what may have changed a statement. The best match of the ask has `rank` 0."""
        later = [each for each in self._corrections if each.follows(statement)]
        found = [each for each in later if _repeats_words(each, statement)][-_MOST_PER_RULE:]
        if statement.document.role == "user":
            own = [each for each in later if each.document.speaker == statement.document.speaker]
            # A lasting fact, such as a home, is changed by a later fact of the same kind.
            alike = [each for each in own if each.weight and each.weight == statement.weight]
            found += alike[-_MOST_PER_RULE:]
            found += own[:_MOST_PER_RULE] if rank < _GUESSED_STATEMENTS else []
        if rank < _FOLLOWED_STATEMENTS:
            found += self._chain(statement)
        return list({each.source: each for each in found}.values())

    @cached_property
    def _says_change(self) -> dict[Source, int]:
        """The passages that say that something has changed, each with its count of words."""
        (matches,) = self._reader.matches([CHANGE])
        return dict(matches.keys())

    @cached_property
    def _corrections(self) -> list[Said]:
        """The latest short ones of those passages, oldest first."""
        short = [each for each, words in self._says_change.items() if words <= 2 * _SHORT_WORDS]
        short.sort(key=lambda each: each.position)
        return sorted(self._load(short[-_MOST_CORRECTIONS:]), key=lambda each: each.time)

    def _chain(self, statement: Said) -> list[Said]:
        """Returns the passages that are like a statement, and those that changed them in turn."""
        found: list[Said] = []
        for _ in range(_LONGEST_CHAIN):
            found += (newest := self._alike(statement))
            # Only a passage that says that it is a change is followed, or the subject would drift.
            if not (links := [each for each in newest if each.source in self._says_change]):
                break
            statement = max(links, key=lambda each: each.time)
        return found

    def _alike(self, statement: Said) -> list[Said]:
        """Returns later passages that share rare words with a statement, and have few others."""
        shared: defaultdict[Match, float] = defaultdict(float)
        for matches in self._reader.matches(statement.terms, limit=_COMMON):
            if len(matches) < _COMMON - 1:  # The ask, which is left out, may be one of them.
                for match in matches:
                    shared[match] += ranking.rarity(len(matches), self._reader.passages)
        likeness = {}
        for (other, words), weight in shared.items():
            boost = _SAYS_CHANGE_BOOST if other in self._says_change else 1
            score = weight * boost / _length(words) / _length(len(statement.terms))
            is_before = other.session == statement.source.session and other <= statement.source
            if score >= _MIN_LIKENESS and not is_before:
                likeness[other] = score
        later = [
            each
            for each in self._load(ranking.best_first(likeness)[:_MOST_ALIKE_READ])
            if each.follows(statement) and each.document.role in ("user", statement.document.role)
        ]
        # The last word on the subject counts most, even if others are more alike.
        return later[:_MOST_PER_RULE] + sorted(later, key=lambda each: each.time)[-1:]

    def _load(self, sources: list[Source]) -> list[Said]:
        return [Said(*each) for each in self._reader.load(sources).items()]


def _repeats_words(correction: Said, statement: Said) -> bool:
    shared = correction.words & statement.words
    return bool(shared) and len(shared) >= _MIN_SHARED_WORDS * len(correction.words)


def _length(words: int) -> float:
    return sqrt(max(1, words / _SHORT_WORDS))
