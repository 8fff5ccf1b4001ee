"""Parts of an original, as the `original` event returns them."""

from collections.abc import Iterator
from itertools import islice

from offturn.context.shrink.lines import counted
from offturn.errors import Invalid

_CONTEXT_LINES = 2
_MAX_MATCHES = 50
_WIDTH = 300  # Characters shown of a line, or around a match in a longer one.


def split_lines(text: str) -> list[str]:
    """Lines as `grep -n` and editors number them: only a line feed ends one."""
    return text.removesuffix("\n").split("\n")


def select(text: str, *, lines: tuple[int, int] | None = None, search: str | None = None) -> str:
    """Returns the text, its `lines` (from 1, both ends included), or the matches of `search`.

    A range may run past the last line, but not start there.
    """
    if lines is None and search is None:
        return text
    rows = split_lines(text)
    first, last = lines or (1, len(rows))
    if not 1 <= first <= last or first > len(rows):
        raise Invalid(
            f"lines: {first} to {last} is not a range in an original of "
            f"{counted(len(rows), 'line')}, numbered from 1"
        )
    if search is None:
        ended = last < len(rows) or text.endswith("\n")
        return "\n".join(rows[first - 1 : last]) + "\n" * ended
    if not search:
        raise Invalid("search: give the text to look for")
    return _search(rows[first - 1 : last], search, first)


def _search(rows: list[str], search: str, first: int) -> str:
    found = list(islice(_matches(rows, search), _MAX_MATCHES + 1))
    if not found:
        return f"No match in {counted(len(rows), 'line')}."
    shown: dict[int, list[str]] = {}
    for index, column in found[:_MAX_MATCHES]:
        shown.setdefault(index, []).append(_around(rows[index], column, len(search)))
    near = range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
    out, previous = [], None
    for index in sorted({i + step for i in shown for step in near if 0 <= i + step < len(rows)}):
        if previous not in (None, index - 1):
            out.append("--")
        if index in shown:
            out += [f"{first + index}:{part}" for part in shown[index]]
        else:
            out.append(f"{first + index}-{_around(rows[index], 0, 0)}")
        previous = index
    if len(found) > _MAX_MATCHES:
        out.append(f"[More matches from line {first + found[-1][0]} on. Narrow the search.]")
    return "\n".join(out)


def _matches(rows: list[str], search: str) -> Iterator[tuple[int, int]]:
    """Yields the row and column of each match that the one before does not already show."""
    # A literal search in folded text is linear; a case-blind pattern is not.
    text, wanted = _fold("\n".join(rows)), _fold(search)
    index = seen = start = 0
    at = text.find(wanted)
    while at >= 0:
        if crossed := text.count("\n", seen, at):
            index, start = index + crossed, text.rfind("\n", seen, at) + 1
        yield index, at - start
        row_end = start + len(rows[index]) + 1
        whole_row_shown = len(rows[index]) <= _WIDTH
        seen = at
        at = text.find(wanted, row_end if whole_row_shown else min(row_end, at + _WIDTH // 2))


def _fold(text: str) -> str:
    """Lowers the case and keeps every character in its place: İ would become two, and ς is σ."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def _around(row: str, column: int, length: int) -> str:
    if len(row) <= _WIDTH:
        return row
    start = max(0, column - _WIDTH // 2)
    end = max(_WIDTH, column + min(length, _WIDTH) + _WIDTH // 2)
    return "…" * (start > 0) + row[start:end] + "…" * (end < len(row))
