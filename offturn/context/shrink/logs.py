"""Summarises a server log: each distinct message once, with its count, times and what varied."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from offturn.context.shrink.builds import is_maven_build
from offturn.context.shrink.lines import Failures, clip, counted
from offturn.context.shrink.log_entries import (
    Group,
    LogEntry,
    Severity,
    group_entries,
    has_time,
    read_log,
    split_at_level,
    words,
)
from offturn.context.shrink.test_runs import is_test_run


@dataclass(frozen=True)
class _Detail:
    """How much is said of a message: characters, values of a varying word, varying numbers."""

    width: int
    names: int
    numbers: int
    origin: bool = True
    """Whether a line keeps the ids before its level even if they are many."""


_Column = tuple[str, ...]
"""The word at one place in each entry of a message."""

_FULL = {
    Severity.ROUTINE: _Detail(width=300, names=8, numbers=3),
    Severity.TROUBLE: _Detail(width=600, names=24, numbers=4),
    Severity.ERROR: _Detail(width=4000, names=24, numbers=4),
}
_BRIEF = {
    Severity.ROUTINE: _Detail(width=160, names=3, numbers=0, origin=False),
    Severity.TROUBLE: _Detail(width=400, names=10, numbers=0, origin=False),
    Severity.ERROR: _Detail(width=4000, names=24, numbers=2, origin=False),
}
# A log of many different messages is summarised briefly, so that its errors still stand out.
_ROOM_CHARACTERS, _ROOM_SHARE = 4000, 0.05
_FEW_NUMBERS = 4
_FEW_IDS = 3
_LAST_LINES = 3

_NUMBER = re.compile(r"(\d{1,18}(?:\.\d{1,18})?)")
_DATE = re.compile(r".*?[T :](?=\d\d:\d\d:\d\d(?!:))")
_is_process = re.compile(r"\S*\[\d+\]:").fullmatch
_JAVA_PACKAGE = re.compile(r"(?<= )(?:[a-z][a-z\d]*+\.){3,}+(?=[A-Z][\w$]*+(?::| -) )")


def summarise_log(text: str) -> str:
    if not (is_test_run(text) or is_maven_build(text)):
        return _summarise(text)
    # The report around a log is no part of it: its failing tests must not be merged as messages.
    stretches = groupby(text.split("\n"), key=has_time)
    return "\n".join((_summarise if timed else str)("\n".join(run)) for timed, run in stretches)


def _summarise(text: str) -> str:
    log = read_log(text.split("\n"))
    if log is None:
        return text
    preamble, entries = log
    groups = [(group, list(_varying_words(group))) for group in group_entries(entries)]
    heading = (
        f"[Log of {len(entries)} entries: the first of each of {counted(len(groups), 'message')},"
        " then [×count, until when; what varied]]"
    )
    messages = "\n".join(_messages(groups, _FULL))
    if len(messages) > max(_ROOM_CHARACTERS, _ROOM_SHARE * len(text)):
        messages = "\n".join(_messages(groups, _BRIEF))
    last = [clip(entry.line, _FULL[Severity.ROUTINE].width) for entry in entries[-_LAST_LINES:]]
    return "\n".join([*preamble, heading, messages, "[The log ends with:]", *last])


def _varying_words(group: Group) -> Iterator[_Column]:
    if len(group.entries) > 1:
        origin = words(split_at_level(group.entries[0].message)[0])
        start = len(origin) if _is_crowded(origin) else 0
        columns = zip(*(words(entry.message)[start:] for entry in group.entries), strict=False)
        for column in dict.fromkeys(columns):
            if column.count(column[0]) < len(column) and not _is_process(column[0]):
                yield column


def _is_crowded(origin: list[str]) -> bool:
    return sum(bool(_NUMBER.search(word)) for word in origin) > _FEW_IDS


def _without_origin(entry: LogEntry) -> str:
    origin, rest = split_at_level(entry.message)
    if not _is_crowded(origin.split()):
        return entry.line
    return " ".join([entry.time, *(w for w in origin.split() if not _NUMBER.search(w)), rest])


def _messages(
    groups: list[tuple[Group, list[_Column]]], details: dict[Severity, _Detail]
) -> Iterator[str]:
    traces = Failures()
    for group, varying in groups:
        first, last, detail = group.entries[0], group.entries[-1], details[group.severity]
        line = (first.line if detail.origin else _without_origin(first)).rstrip()
        if group.severity is not Severity.ERROR:
            line = _JAVA_PACKAGE.sub("", line, count=1)
        line = clip(line, detail.width)
        if first is not last:
            repeats = f"×{len(group.entries)}{_until(first, last)}"
            line += f" [{'; '.join([repeats, *_variations(varying, detail, group.severity)])}]"
        yield line
        if first.detail:
            yield from traces.fold(f"the entry of {first.time or first.line}", first.detail)


def _until(first: LogEntry, last: LogEntry) -> str:
    if last.time == first.time:
        return ""
    date = _DATE.match(first.time)
    return f", until {last.time.removeprefix(date[0] if date else '')}"


def _variations(varying: list[_Column], detail: _Detail, severity: Severity) -> list[str]:
    """Gives each case of a rare failure, and otherwise the words and numbers that differ."""
    if severity is not Severity.ROUTINE and (cases := _each_case(varying, detail.names)):
        return [cases]
    names: list[str] = []
    numbers: list[str] = []
    for values in map(Counter, varying):
        if not all(map(_NUMBER.search, values)):
            names.append(_choices(values, detail.names))
        elif len(values) <= _FEW_NUMBERS:
            # These may be names with a digit, such as http1 and grpc2.
            differ = len({_NUMBER.sub("", word) for word in values}) > 1
            (names if differ else numbers).append(_choices(values, _FEW_NUMBERS))
        elif detail.numbers and (span := _range(values)):
            # A reader must not take the ends of a range of failed ids for all, or for a run.
            numbers.append(f"{len(values)} values in {span}" if severity else span)
        elif severity is Severity.ERROR or (severity is Severity.TROUBLE and _recur(values)):
            numbers.append(_choices(values, _FEW_NUMBERS))
    # A line starts with thread and process ids. The numbers that matter come later.
    return names + numbers[max(0, len(numbers) - detail.numbers) :]


def _each_case(varying: list[_Column], limit: int) -> str:
    """Says what varied in each entry, as in `order=7 eu|order=9 us`, if few entries differ."""
    cases = dict.fromkeys(zip(*varying, strict=True))
    if len(cases) > limit:
        return ""
    return "|".join(" ".join(clip(word, 60) for word in case) for case in cases)


def _recur(values: Counter[str]) -> bool:
    return values.total() >= 4 * len(values)


def _choices(values: Counter[str], limit: int) -> str:
    """Lists the commonest values, those without a number first."""
    ranked = sorted(values, key=lambda word: (bool(_NUMBER.search(word)), -values[word]))
    more = [f"{len(values) - limit} more"] if len(values) > limit else []
    return "|".join([clip(word, 60) for word in ranked[:limit]] + more)


def _range(values: Counter[str]) -> str:
    """Writes words that differ in one number only as a range, such as `took=3..250ms`."""
    first, *others = (_NUMBER.split(word) for word in values)
    if any(len(parts) != len(first) for parts in others):
        return ""
    columns = [dict.fromkeys(column) for column in zip(first, *others, strict=True)]
    differing = [at for at, column in enumerate(columns) if len(column) > 1]
    if len(differing) != 1 or differing[0] % 2 == 0:
        return ""
    numbers = columns[differing[0]]
    first[differing[0]] = f"{min(numbers, key=float)}..{max(numbers, key=float)}"
    return clip("".join(first), 60)
