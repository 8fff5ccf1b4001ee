"""Works out how a caller has changed its history, from the content hashes of old and new messages.

Chat clients do more than append. They slide a window over the chat, prune old tool results, put
the time in the first message, or replace the beginning with a summary. Each message that is still
there keeps its row, so that storage grows with what was said and not with the number of calls.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from offturn.messages.hashing import common_prefix


@dataclass(frozen=True)
class Gap:
    """Old and new messages, by index, that lie between the same two pairs of equal messages."""

    old: range
    new: range


def gaps(old: Sequence[str], new: Sequence[str]) -> list[Gap]:
    """Returns where two histories differ. The last gap, perhaps empty, reaches both their ends.

    Messages that occur once in each are paired first, and their equal neighbours after them. That
    takes linear time, where a full diff of many equal messages would take quadratic time.
    """
    found: list[Gap] = []
    at_old = at_new = 0
    for anchor_old, anchor_new in _anchors(old, new):
        if anchor_old >= at_old and anchor_new >= at_new:
            before_old, before_new = old[at_old:anchor_old], new[at_new:anchor_new]
            back = common_prefix(before_old[::-1], before_new[::-1])
            most = min(len(before_old), len(before_new)) - back
            same = min(most, common_prefix(before_old, before_new))
            gap = Gap(
                range(at_old + same, anchor_old - back), range(at_new + same, anchor_new - back)
            )
            found += _split(gap, old, new)
            at_old, at_new = anchor_old + 1, anchor_new + 1
    same = common_prefix(old[at_old:], new[at_new:])
    at_old, at_new = at_old + same, at_new + same
    if (rest := old[at_old + 1 :]) and common_prefix(rest, new[at_new + 1 :]) == len(rest):
        # One message has changed before others of which none is unique.
        found.append(Gap(range(at_old, at_old + 1), range(at_new, at_new + 1)))
        at_old, at_new = len(old), at_new + 1 + len(rest)
    return [*found, Gap(range(at_old, len(old)), range(at_new, len(new)))]


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Returns the longest run of pairs that are unique in both histories and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    unique = {each: at for at, each in enumerate(old) if in_old[each] == 1 == in_new[each]}
    ends: list[tuple[int, int]] = []
    before: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in ((unique[each], at) for at, each in enumerate(new) if each in unique):
        length = bisect_left(ends, pair)
        before[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    run, last = [], ends[-1] if ends else None
    while last:
        run.append(last)
        last = before[last]
    return run[::-1]


def _split(gap: Gap, old: Sequence[str], new: Sequence[str]) -> Iterator[Gap]:
    """Leaves out the messages that are equal where a gap has as many old as new ones."""
    if len(gap.old) != len(gap.new):
        yield gap
        return
    for at_old, at_new in zip(gap.old, gap.new, strict=True):
        if old[at_old] != new[at_new]:
            yield Gap(range(at_old, at_old + 1), range(at_new, at_new + 1))
