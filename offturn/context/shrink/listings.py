"""Lists of files, with what the entries share stated once."""

import re
from itertools import groupby

# An agent copies paths whole, so a list is split into folders and names only when it is long.
_MIN_PATHS = 80
_is_path = re.compile(r"[\w.@~+=\[\]()/-]+").fullmatch
_LONG_FORM = re.compile(r"[-dlbcps][-rwxsStT]{9}[.+@]? +\d+ \S+ +\S+(?= +\d)")
_MIN_LONG_FORM = 4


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
    """`ls -l`, with mode and owner above the entries that share them."""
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
