"""Folds stack frames that repeat, within one trace by recursion or from one trace to the next."""

import re
from collections.abc import Iterator
from itertools import groupby

from offturn.context.shrink.lines import Seen, counted

# Java, JavaScript and .NET give a frame one line. Python adds its source on the lines below.
_FRAME = re.compile(
    r"^(?:[ \t]++at (?:[^\s(]++ ){0,4}[^\s(]*+(?:\(.*\).*|(?<=\d))$"
    r'|  File ".*", line \d+.*(?:\n    .*)*+)\n?',
    re.MULTILINE,
)
_MIN_FRAMES = 6
_MAX_PERIOD = 8
_MIN_ROUNDS = 3


def fold_stack_frames(text: str) -> str:
    if text.count(" at ") + text.count("\tat ") + text.count('  File "') < 2 * _MIN_FRAMES:
        return text
    seen = Seen()
    out: list[str] = []
    for are_frames, run in groupby(_pieces(text), key=lambda piece: piece[0]):
        pieces = [piece for _, piece in run]
        if are_frames:
            pieces = list(_without_seen(list(_without_cycles(pieces)), seen))
            seen.add(pieces, "")
        out += pieces
    return "".join(out)


def _pieces(text: str) -> Iterator[tuple[bool, str]]:
    """Yields each frame and each stretch between frames, with whether it is a frame."""
    done = 0
    for frame in _FRAME.finditer(text):
        if frame.start() > done:
            yield False, text[done : frame.start()]
        yield True, frame[0]
        done = frame.end()
    yield False, text[done:]


def _without_cycles(frames: list[str]) -> Iterator[str]:
    at = 0
    while at < len(frames):
        for period in range(1, _MAX_PERIOD + 1):
            cycle, end = frames[at : at + period], at + period
            while frames[end : end + period] == cycle:
                end += period
            rounds = (end - at) // period
            if rounds >= _MIN_ROUNDS and end - at >= _MIN_FRAMES:
                yield from cycle
                yield f"[The {counted(period, 'frame')} above, {rounds} times in all]\n"
                at = end
                break
        else:
            yield frames[at]
            at += 1


def _without_seen(frames: list[str], seen: Seen) -> Iterator[str]:
    """Folds frames that were shown before. The first and last stay, so that they can be found."""
    done = 0
    for run in seen.runs(frames):
        if run.end - run.start >= _MIN_FRAMES:
            yield from frames[done : run.start + 1]
            yield f"[… {run.end - run.start - 2} frames as in an earlier trace …]\n"
            done = run.end - 1
    yield from frames[done:]
