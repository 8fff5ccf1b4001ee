"""Ranks passages by BM25, with a share for the messages around each match.

A term counts once in a passage, since passages are short. Scores are computed here from the
index's matches, so they are the same on both databases.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import log

from offturn.context.overlays import Source
from offturn.store.search import Match

Matches = Mapping[Match, float]
"""The passages that hold one term, each with how surely it holds it, from 0 to 1."""

# An answer seldom repeats the words of its question. So a term also counts, at these shares, for
# the rest of its message and for the messages that lie so many places after or before it.
_SHARE_AT_DISTANCE = {0: 0.5, 1: 0.6, 2: 0.45, 3: 0.25, -1: 0.5, -2: 0.4, -3: 0.25}
_TAG_BOOST = 1.5
_LENGTH_PENALTY = 0.4
_TYPICAL_WORDS = 30
# Among only a few passages, a word that is said twice would count as common.
_FEWEST_PASSAGES = 100


def rarity(matches: int, passages: int) -> float:
    """Returns a term's inverse document frequency, scaled so that one match gives 1."""
    passages = max(passages, matches, _FEWEST_PASSAGES) + 1
    return log(passages / (matches + 0.5)) / log(passages / 1.5)


def scores(
    by_term: Sequence[Matches], by_tag: Sequence[Matches], *, passages: int
) -> dict[Source, float]:
    """Scores each match, and each message near one.

    A message that holds no term itself is given as an empty `Source`, and may not exist. A passage
    ranks higher if the query names its speaker or its month, which are its tags.
    """
    of_message: defaultdict[tuple[str, int], float] = defaultdict(float)
    of_passage: defaultdict[Source, float] = defaultdict(float)
    for matches in by_term:
        weight = rarity(len(matches), passages)
        own = {source: weight * sure / _length(words) for (source, words), sure in matches.items()}
        shared = _shared(own)
        for message, score in shared.items():
            of_message[message] += score
        for source, score in own.items():
            of_passage[source] += max(0, score - shared[source.session, source.position])
    matched = _messages(of_passage)
    total = {source: score + of_message[source[:2]] for source, score in of_passage.items()}
    total |= {Source(*each, 0, 0, 0): of_message[each] for each in of_message.keys() - matched}
    for tagged in (_messages(match.source for match in matches) for matches in by_tag if matches):
        for source in total:
            total[source] *= _TAG_BOOST if source[:2] in tagged else 1
    return total


def best_first(scored: Mapping[Source, float]) -> list[Source]:
    """Orders passages by score. Of two that are equal, the later in its session comes first."""
    return sorted(scored, key=lambda each: (scored[each], each.position, each), reverse=True)


def _length(words: int) -> float:
    """Returns BM25's divisor for a passage's length. Being very short earns nothing more."""
    return 1 + _LENGTH_PENALTY * (max(words / _TYPICAL_WORDS, 0.5) - 1)


def _shared(own: Mapping[Source, float]) -> dict[tuple[str, int], float]:
    """Returns the best share of one term's scores that reaches each message."""
    best: dict[tuple[str, int], float] = {}
    for source, score in own.items():
        for distance, share in _SHARE_AT_DISTANCE.items():
            message = source.session, source.position + distance
            if score * share > best.get(message, 0):
                best[message] = score * share
    return best


def _messages(sources: Iterable[Source]) -> set[tuple[str, int]]:
    return {(each.session, each.position) for each in sources}
