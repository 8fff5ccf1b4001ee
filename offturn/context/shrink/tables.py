"""Shortens tables and file lists without loss: padding goes, and what rows share is said once."""

import json
import re
from collections.abc import Iterator
from itertools import groupby, pairwise

_MIN_ROWS = 4
_MAX_HEADER = 1000
# Markdown, psql and MySQL draw a rule under the header.
_is_rule = re.compile(r"(?=.*---)(?=.*[|+])[ :|+-]+").fullmatch
_PADDING = re.compile(r"(?<=\|) {2,}+|(?<! ) {2,}+(?=\|)")
_DASHES = re.compile(r"-{4,}")
# kubectl, docker and ps name their columns in capitals.
_is_header = re.compile(r" *+[A-Z%#][A-Z\d%#()/_. -]*+").fullmatch
_HEADING = re.compile(r"\S+(?: \S+)*")

# An agent copies paths whole, so a list is split into folders and names only when it is long.
_MIN_PATHS = 80
_is_path = re.compile(r"[\w.@~+=\[\]()/-]+").fullmatch
_LONG_FORM = re.compile(r"[-dlbcps][-rwxsStT]{9}[.+@]? +\d+ \S+ +\S+(?= +\d)")
_MIN_LONG_FORM = 4


def unpad_tables(text: str) -> str:
    lines = text.split("\n")
    return "\n".join(_unpad_columns(_unpad_ruled(lines) if "---" in text else lines))


def _unpad_ruled(lines: list[str]) -> list[str]:
    out: list[str] = []
    rows = 0
    for are_rows, run in groupby(lines, key=lambda line: "|" in line or _rules(line)):
        block = list(run)
        if are_rows and len(block) >= _MIN_ROWS and any(map(_rules, block[1:3])):
            rows += len(block)
            block = [_DASHES.sub("---", r) if _rules(r) else _PADDING.sub(" ", r) for r in block]
        out += block
    # A table among much other text is part of a document, which may be edited by quoting it.
    return out if rows >= 0.6 * len(lines) else lines


def _rules(line: str) -> bool:
    return len(line) < _MAX_HEADER and bool(_is_rule(line))


def _unpad_columns(lines: list[str]) -> Iterator[str]:
    for is_written, run in groupby(lines, key=bool):
        block = list(run)
        # The command may be echoed above its table.
        top = next((at for at, line in enumerate(block[:3]) if _is_header(line)), None)
        if is_written and top is not None and len(block[top]) < _MAX_HEADER:
            rows = list(_rows(block[top], block[top:]))
            if len(rows) >= _MIN_ROWS:
                block[top : top + len(rows)] = rows
        yield from block


def _rows(header: str, lines: list[str]) -> Iterator[str]:
    """Yields the lines with one space between cells, for as long as they fit the header."""
    starts = [heading.start() for heading in _HEADING.finditer(header)]
    names = header.split()
    for line in lines:
        if "PID" in names:
            # ps aligns numbers to the right, but only its last column holds spaces.
            cells = line.split(None, len(names) - 1)
            fits = len(cells) == len(names)
        else:
            cells = [line[start:end].strip() for start, end in pairwise([*starts, len(line)])]
            apart = all(not line[start - 2 : start].strip() for start in starts[1:])
            fits = len(starts) > 2 and starts[0] == 0 and apart and len(line) > starts[1]
        if not fits:
            return
        *inner, last = cells
        yield " ".join([*map(_cell, inner), last or '""'])


def _cell(text: str) -> str:
    is_plain = text and " " not in text and '"' not in text
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def group_paths(text: str) -> str:
    if text.count("/") < _MIN_PATHS:
        return text
    out: list[str] = []
    for are_paths, run in groupby(text.split("\n"), key=lambda line: bool(_is_path(line))):
        lines = list(run)
        is_listing = are_paths and sum("/" in line for line in lines) >= _MIN_PATHS
        out += _by_folder(lines) if is_listing else lines
    return "\n".join(out)


def _by_folder(paths: list[str]) -> list[str]:
    folders: dict[str, list[str]] = {}
    for path in paths:
        cut = path.rstrip("/").rfind("/") + 1
        folders.setdefault(path[:cut], []).append(path[cut:])
    return [
        f"[{len(paths)} paths, as folder/: names]",
        *(f"{folder or './'}: {' '.join(names)}" for folder, names in folders.items()),
    ]


def group_long_listing(text: str) -> str:
    """Rewrites `ls -l` with mode and owner above the entries that share them."""
    if "rw" not in text or not any(map(_LONG_FORM.match, text.split("\n", 20)[:20])):
        return text
    out: list[str] = []
    for shared, run in groupby(text.split("\n"), key=_mode_and_owner):
        lines = list(run)
        if shared and len(lines) >= _MIN_LONG_FORM:
            lines = [f"{shared}:", *(" " + line[len(shared) :].lstrip() for line in lines)]
        out += lines
    return "\n".join(out)


def _mode_and_owner(line: str) -> str:
    match = _LONG_FORM.match(line)
    return match[0] if match else ""
