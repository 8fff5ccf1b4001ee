"""Marks the lines that a shrinker leaves out, and finds the lines that repeat."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

# Up to this many passing tests stay named: whoever ran so few wants to see each of them.
FEW_PASSES = 12

# A word counts only by itself: not in a path or a name, and not beside a count of zero.
_FAILURE = re.compile(
    r"(?<![\w/.-])(?<!\b0 )(?i:err(?:ors?|!)|fail(?:s|ed|ing|ures?)?|fatal|panic(?:ked)?|exception"
    r"|traceback|denied|refused|forbidden|unauthorized|timed out|killed|abort(?:ed)?|cannot"
    r"|could not|unable to|not found|not ok|no such|no space|out of memory|segmentation fault)"
    r"(?![\w/-]|\.\w|[:=] ?0\b)"
    r"|[a-z](?:Error|Exception)(?::|$)|\bERR_|[✕✗✘✖❌]|^E:? "
)

_SEED = 3  # Lines that must agree before a stretch is followed.
_MIN_FOLDED_CHARACTERS = 160
_CANDIDATES = 8  # Comparing with so few failures keeps the time linear.
_VERDICT = re.compile(r"E  |Caused by|\s*[\w.$]*(?:Error|Exception)\b")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def how_to_fetch(ref: str, tool: str) -> str:
    return f"{tool} ref={ref}"


def clip(line: str, limit: int) -> str:
    """Returns the line without its middle, if that takes it down to about `limit` characters."""
    if len(line) <= limit + 40:
        return line
    tail = limit // 3
    return f"{line[: limit - tail]}[… {len(line) - limit} characters …]{line[-tail:]}"


def reports_failure(line: str) -> bool:
    """Returns true if a line may report a failure. A wrong yes only keeps a line."""
    return bool(_FAILURE.search(line))


def gap(count: int, what: str = "") -> str:
    return f"[… {counted(count, 'line')}{what and ' '}{what} …]"


def drop_lines(lines: list[str], are_noise: Iterable[bool], what: str) -> Iterator[str]:
    """Yields the lines, with a gap for each run of noise that is much longer than its note.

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


@dataclass(frozen=True)
class Run:
    start: int
    end: int
    source: str


def split_after(lines: list[str], last_line: re.Pattern[str]) -> Iterator[list[str]]:
    start = 0
    for at, line in enumerate(lines, 1):
        if last_line.match(line) or at == len(lines):
            yield lines[start:at]
            start = at


class Seen:
    """Lines that the reader has before them, each with the name of its source."""

    def __init__(self) -> None:
        self._seeds: dict[tuple[str, ...], tuple[Sequence[str], int, str]] = {}

    def add(self, lines: Sequence[str], source: str) -> None:
        for at in range(len(lines) - _SEED + 1):
            self._seeds.setdefault(tuple(lines[at : at + _SEED]), (lines, at, source))

    def runs(self, lines: Sequence[str]) -> Iterator[Run]:
        start = 0
        while start < len(lines):
            end = start + 1
            if found := self._seeds.get(tuple(lines[start : start + _SEED])):
                known, at, source = found
                limit = min(len(lines), start + len(known) - at)
                while end < limit and lines[end] == known[at + end - start]:
                    end += 1
                yield Run(start, end, source)
            start = end


class Failures:
    """Gives each distinct failure once, and names the first for what later ones share with it."""

    def __init__(self) -> None:
        self._titles: dict[str, str] = {}
        self._seen = Seen()
        self._by_length: dict[int, list[tuple[str, list[str]]]] = {}

    def fold(self, title: str, body: list[str]) -> list[str]:
        title, whole = clip(title, 100), "\n".join(body).strip()
        if whole in self._titles and len(whole) > len(self._titles[whole]) + 20:
            return [f"[Same as {self._titles[whole]}]"]
        self._titles.setdefault(whole, title)
        out = self._without_seen(body)
        alike = self._by_length.setdefault(len(body), [])
        variants = (_as_variant(body, *other) for other in alike)
        if (variant := min(variants, key=_size, default=None)) and 2 * _size(variant) < _size(out):
            return variant
        alike[:] = [(title, body), *alike[: _CANDIDATES - 1]]
        self._seen.add(out, title)
        return out

    def _without_seen(self, body: list[str]) -> list[str]:
        out: list[str] = []
        done = 0
        for run in self._seen.runs(body):
            shared = body[run.start : run.end]
            # The error itself is worth reading twice.
            verdicts = [line for line in shared if _VERDICT.match(line)][:3]
            if sum(map(len, shared)) - sum(map(len, verdicts)) >= _MIN_FOLDED_CHARACTERS:
                out += [*body[done : run.start], f"[{len(shared)} lines as in {run.source}]"]
                out += verdicts
                done = run.end
        return out + body[done:]


def _as_variant(body: list[str], title: str, other: list[str]) -> list[str]:
    """Returns only the lines in which a failure differs from `other`, as one test's cases do."""
    verdict = next(filter(_VERDICT.match, body), None)
    own = [line for line, known in zip(body, other, strict=True) if line not in (known, "")]
    again = [verdict] if verdict and verdict not in own else []
    return [f"[As {title}, but with:]", *own, *again]


def _size(lines: list[str]) -> int:
    return sum(map(len, lines)) + len(lines)
