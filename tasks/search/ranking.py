"""Scores passages for a query: BM25, with credit for the terms of neighbouring passages.

A term counts once in a passage, since passages are short. Scores are computed here from the
index's matches, so they are the same on both databases.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from math import log

from offturn.store.search import Match

PassageId = tuple[str, int]
"""A session's id, and the number of one of its passages."""

# An answer seldom repeats the words of its question. So a term also counts, at these shares, for
# the passages that lie so many places after or before the one that holds it.
_SHARE_AT_DISTANCE = {0: 1.0, 1: 0.7, 2: 0.55, 3: 0.3, -1: 0.5, -2: 0.45, -3: 0.3}
_TAG_BOOST = 1.3
_LENGTH_PENALTY = 0.1
_TYPICAL_WORDS = 30


def rarity(matches: int, passages: int) -> float:
    """Returns the inverse document frequency of a term that has this many matches."""
    return log(1 + (max(0, passages - matches) + 0.5) / (matches + 0.5))


def scores(
    matches_by_term: Sequence[Sequence[Match]],
    matches_by_tag: Sequence[Sequence[Match]],
    *,
    passages: int,
) -> dict[PassageId, float]:
    """Scores each match and its neighbours, some of which may lie past a session's ends.

    A passage ranks higher if the query names its speaker or its month, which are its tags.
    """
    total: defaultdict[PassageId, float] = defaultdict(float)
    for matches in matches_by_term:
        weight = rarity(len(matches), passages)
        best: dict[PassageId, float] = {}
        for session, number, words, _, _ in matches:
            own = weight / (1 + _LENGTH_PENALTY * (words / _TYPICAL_WORDS - 1))
            for distance, share in _SHARE_AT_DISTANCE.items():
                neighbour = session, number + distance
                if own * share > best.get(neighbour, 0):
                    best[neighbour] = own * share
        for passage, score in best.items():
            total[passage] += score
    for matches in matches_by_tag:
        for passage in total.keys() & {(each.session, each.number) for each in matches}:
            total[passage] *= _TAG_BOOST
    return total


def best_first(scored: dict[PassageId, float], among: Collection[PassageId]) -> list[PassageId]:
    """Orders passages by score. Of two that are equal, the later comes first."""
    return sorted(among, key=lambda each: (scored.get(each, 0), each[1], each[0]), reverse=True)
