"""Leaves lines out safely: the gap is marked where it is, and a failure is never in it."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from offturn.context.shrink.wording import counted

# A word counts only by itself: not in a path or a name, and not beside a count of zero.
_FAILURE = re.compile(
    r"(?<![\w/.-])(?<!\b0 )(?i:err(?:ors?|!)|fail(?:s|ed|ing|ures?)?|fatal|panic(?:ked)?|exception"
    r"|traceback|denied|refused|forbidden|unauthorized|timed out|killed|abort(?:ed)?|cannot"
    r"|could not|unable to|not found|not ok|no such|no space|out of memory|segmentation fault)"
    r"(?![\w/-]|\.\w|[:=] ?0\b)"
    r"|[a-z](?:Error|Exception)(?::|$)|\bERR_|[✕✗✘✖❌]|^E:? "
)


def reports_failure(line: str) -> bool:
    """Whether a line may report a failure. It errs towards yes, since that only keeps a line."""
    return bool(_FAILURE.search(line))


def gap(count: int, what: str = "") -> str:
    return f"[… {counted(count, 'line')}{what and ' '}{what} …]"


def drop_lines(lines: list[str], are_noise: Iterable[bool], what: str) -> Iterator[str]:
    """The lines with a gap for each run of noise that is much longer than the note of it.

    The last line before a failure or the end of the output stays, to show how far the work got.
    """
    marks = (
        noise and not reports_failure(line) for line, noise in zip(lines, are_noise, strict=True)
    )
    end = 0
    for is_noise, run in groupby(marks):
        start, end = end, end + len(list(run))
        stop = start
        if is_noise:
            is_last = end == len(lines) or not any(lines[end : end + 2])
            stop = end - (is_last or reports_failure(lines[end]))
        note = gap(stop - start, what)
        if sum(map(len, lines[start:stop])) > 2 * len(note):
            yield note
            start = stop
        yield from lines[start:end]
