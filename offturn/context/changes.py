"""A short log of the changes to a session's window, by which a copy of it is proved current.

The log lives in the session's row, and each copy remembers the log as it was when it was made.
Stamps are random, not counted. So a copy that was made in a transaction that rolled back, or
before a backup was restored, never matches what other workers wrote in its place.
"""

from typing import NamedTuple

_KEPT = 6


class Change(NamedTuple):
    stamp: int
    start: int
    """The first position whose message or view may have changed. 0 stands for the whole window."""


Changes = tuple[tuple[int, int], ...]
"""A log, oldest first. Its changes are plain pairs, which are quicker to read and to store."""


def logged(log: Changes, change: Change) -> Changes:
    return (*log[1 - _KEPT :], (change.stamp, change.start))


def first_difference(copy: Changes, stored: Changes) -> int | None:
    """Returns the position from which a copy must be read again, or None if it is current."""
    for index in reversed(range(len(copy))):
        if copy[index] in stored:
            since = (*copy[index + 1 :], *stored[stored.index(copy[index]) + 1 :])
            return min((start for _, start in since), default=None)
    return 0
