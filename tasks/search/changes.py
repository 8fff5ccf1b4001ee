"""Finds what may have changed a statement since it was made, so that both are quoted together.

A change seldom has the ask's words. "Tuesday is off, make it Friday" has a word of the statement,
and "I moved, now Lisbon" only says that it is a change. Words cannot tell for sure, so a few likely
messages are quoted, with their dates, and the model judges.
"""

from collections import defaultdict
from collections.abc import Iterable
from heapq import nlargest
from math import sqrt

from offturn.context.views import Source
from offturn.messages import lasting
from offturn.store.search import Match
from offturn.tasks.search import ranking
from offturn.tasks.search.documents import Document
from offturn.tasks.search.lookup import Reader
from offturn.tasks.search.terms import CHANGE, SMALL_TALK, query_terms

_SHORT_WORDS = 12
_SHORT_REPLY_CHARACTERS = 400
_MIN_LIKENESS = 0.65
_SAYS_CHANGE_BOOST = 1.6
_COMMON = 40
"""A word that this many passages hold ties no two of them together."""
_MOST_READ = 30
_MOST_ALIKE = 3
_MOST_GUESSES = 2
_LONGEST_CHAIN = 3

Loaded = dict[Source, Document]


def is_statement(document: Document) -> bool:
    """Whether it may state something that changes. A long reply mostly repeats or explains."""
    return document.role == "user" or (
        document.role == "assistant" and len(document.text) <= _SHORT_REPLY_CHARACTERS
    )


def later_changes(reader: Reader, source: Source, document: Document, *, guess: bool) -> Loaded:
    """Returns the passages that may have changed this one, and those that changed them in turn.

    With `guess`, it adds changes that have no word in common with the passage.
    """
    found = _guessed(reader, source, document) if guess and document.role == "user" else {}
    found |= (newest := _alike(reader, source, document))
    for _ in range(_LONGEST_CHAIN - 1):
        # Only a passage that says that it is a change is followed further, or topics would drift.
        changes = _changes(reader)
        if not (links := [each for each in newest.items() if each[0] in changes]):
            break
        found |= (newest := _alike(reader, *max(links, key=_time)))
    return found


def _alike(reader: Reader, source: Source, document: Document) -> Loaded:
    """Returns later passages that share rare words with this one, and have few other words."""
    terms = query_terms(document.text[source.start : source.stop], ignoring=SMALL_TALK)
    shared: defaultdict[Match, float] = defaultdict(float)
    for matches in reader.matches(terms, limit=_COMMON):
        is_common = len(matches) >= _COMMON - 1  # The ask, which is left out, may be one of them.
        rarity = 0 if is_common else ranking.rarity(len(matches), reader.passages)
        for match in matches:
            shared[match] += rarity
    changes, own_length = _changes(reader), _length(len(terms))
    likeness = {
        other: weight
        * (_SAYS_CHANGE_BOOST if other in changes else 1)
        / own_length
        / _length(words)
        for (other, words), weight in shared.items()
        if _may_follow(other, source)
    }
    alike = {other: each for other, each in likeness.items() if each >= _MIN_LIKENESS}
    later = _later(reader, ranking.best_first(alike)[:_MOST_READ], source, document)
    # The latest word on the subject counts most, however little it is alike.
    latest = nlargest(1, later.items(), key=_time)
    return dict([*list(later.items())[:_MOST_ALIKE], *latest])


def _guessed(reader: Reader, source: Source, document: Document) -> Loaded:
    """Returns the short changes that follow this passage soonest, and the latest of its kind."""
    short = [each for each, words in _changes(reader).items() if words <= 2 * _SHORT_WORDS]
    short = sorted((each for each in short if _may_follow(each, source)), key=lambda s: s.position)
    later = _later(reader, [*short[:_MOST_READ], *short[-_MOST_READ:]], source, document)
    by_time = sorted(
        (each for each in later.items() if each[1].speaker == document.speaker), key=_time
    )
    weight = _weight(source, document)
    of_its_kind = [each for each in by_time if weight and _weight(*each) == weight]
    return dict([*by_time[:_MOST_GUESSES], *of_its_kind[-_MOST_GUESSES:]])


def _changes(reader: Reader) -> dict[Source, int]:
    """Returns the passages that say that something has changed, each with its count of words."""
    (matches,) = reader.matches([CHANGE])
    return dict(matches.keys())


def _later(reader: Reader, others: Iterable[Source], source: Source, document: Document) -> Loaded:
    """Loads those passages that were said after this one, by the person or in the same role."""
    return {
        other: each
        for other, each in reader.load(others).items()
        if each.role in ("user", document.role)
        and (other.session == source.session or _time((other, each)) > _time((source, document)))
    }


def _may_follow(other: Source, source: Source) -> bool:
    return other.session != source.session or other.position > source.position


def _time(passage: tuple[Source, Document]) -> tuple[float, Source]:
    return passage[1].at or 0, passage[0]


def _length(words: int) -> float:
    return sqrt(max(1, words / _SHORT_WORDS))


def _weight(source: Source, document: Document) -> lasting.Weight:
    said = lasting.sentences(document.text[source.start : source.stop])
    return max(map(lasting.weight_of, said), default=lasting.Weight.NONE)
