"""Server logs: each distinct message once, with its count, its time span and what varied."""

import re
from collections import Counter
from collections.abc import Iterator

from offturn.context.shrink._log_entries import Entry, Severity, read_log
from offturn.context.shrink._log_groups import Group, group_entries, words
from offturn.context.shrink._runs import Failures
from offturn.context.shrink._wording import clip, counted

_LINE_WIDTH = {Severity.ROUTINE: 300, Severity.TROUBLE: 600, Severity.ERROR: 4000}
_NAMES_SHOWN = {Severity.ROUTINE: 8, Severity.TROUBLE: 24, Severity.ERROR: 24}
_NUMBERS_SHOWN = 4
_PLACES_SHOWN = 6
_LAST_LINES = 3
_FREQUENT = 0.01

_NUMBER = re.compile(r"(\d{1,18}(?:\.\d{1,18})?)")
_DATE = re.compile(r".*?[T :](?=\d\d:\d\d:\d\d(?!:))")
_JAVA_PACKAGE = re.compile(r"(?<= )(?:[a-z][a-z\d]*+\.){3,}+(?=[A-Z][\w$]*+(?::| -) )")


def summarise_log(text: str) -> str:
    log = read_log(text.split("\n"))
    if log is None:
        return text
    out, entries = log
    groups, traces = group_entries(entries), Failures()
    out.append(
        f"[Log of {len(entries)} entries: the first of each of {counted(len(groups), 'message')},"
        " then [×count, until when; what varied]]"
    )
    for group in groups:
        first = group.entries[0]
        line = clip(first.line.rstrip(), _LINE_WIDTH[group.severity])
        if group.severity is not Severity.ERROR:
            line = _JAVA_PACKAGE.sub("", line, count=1)
        out.append(line + _repeats(group, len(entries)))
        if first.detail:
            out += traces.fold(f"the entry of {first.time or first.line}", first.detail)
    out.append("[The log ends with:]")
    out += [clip(entry.line, _LINE_WIDTH[Severity.ROUTINE]) for entry in entries[-_LAST_LINES:]]
    return "\n".join(out)


def _repeats(group: Group, total: int) -> str:
    count = len(group.entries)
    if count == 1:
        return ""
    numbers_matter = group.severity is not Severity.ROUTINE or count >= _FREQUENT * total
    varied = list(_variations(group, numbers_matter))
    # Words come first if some must go: they say more than numbers do.
    shown = sorted(varied, key=lambda place: bool(_NUMBER.search(place)))[:_PLACES_SHOWN]
    parts = [f"×{count}{_until(group.entries[0], group.entries[-1])}"]
    return f" [{'; '.join(parts + [place for place in varied if place in shown])}]"


def _until(first: Entry, last: Entry) -> str:
    if last.time == first.time:
        return ""
    date = _DATE.match(first.time)
    return f", until {last.time.removeprefix(date[0] if date else '')}"


def _variations(group: Group, numbers_matter: bool) -> Iterator[str]:
    messages = Counter(entry.message for entry in group.entries)
    for column in zip(*map(words, messages), strict=False):
        if column.count(column[0]) == len(column):
            continue
        values: Counter[str] = Counter()
        for word, count in zip(column, messages.values(), strict=True):
            values[word] += count
        names = [word for word in values if not _NUMBER.search(word)]
        kinds = {_NUMBER.sub("#", word) for word in values}
        if names or 1 < len(kinds) <= len(values) / 2 or len(kinds) == len(values) <= 8:
            yield _choices(values, _NAMES_SHOWN[group.severity])
        elif numbers_matter and len(values) <= _NUMBERS_SHOWN:
            yield _choices(values, _NUMBERS_SHOWN)
        elif numbers_matter:
            yield (len(kinds) == 1 and _range(list(values))) or _choices(values, 2)


def _choices(values: Counter[str], limit: int) -> str:
    """The commonest values, but one of each kind before a second that differs only in numbers."""
    ranked = [word for word, _ in values.most_common()]
    kinds = {_NUMBER.sub("#", word): word for word in reversed(ranked)}
    firsts = set(kinds.values())
    shown = sorted(ranked, key=lambda word: word not in firsts)[:limit]
    more = [f"{len(values) - limit} more"] if len(values) > limit else []
    return "|".join([clip(word, 60) for word in shown] + more)


def _range(values: list[str]) -> str:
    """`took=3..250ms`, for words that hold one number each."""
    parts = [_NUMBER.split(word) for word in values]
    if any(len(part) != 3 for part in parts):
        return ""
    numbers = [number for _, number, _ in parts]
    before, _, after = parts[0]
    return clip(f"{before}{min(numbers, key=float)}..{max(numbers, key=float)}{after}", 60)
