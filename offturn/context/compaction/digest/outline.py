"""Writes short forms of a tool's output in which every value keeps its label."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby, islice
from typing import Any

from offturn.context.tokens.sizes import shorten, text_tokens
from offturn.jsonio import Json

Keep = Callable[[Any], bool]

_ITEMS = 60
_SCALARS_READ = 2000
_DEPTH = 8
_VALUE_TOKENS = 30
_LINE_TOKENS = 40
_LINES_READ = 400

_WORD = re.compile(r"[\w/][\w./:@-]{1,198}\w", re.ASCII)
_LINE_NUMBER = re.compile(r"^ {0,8}\d{1,7}[\t:→]", re.MULTILINE)
_MOMENT = re.compile(r"[\d.:/+TZ-]+|\d+(?:st|nd|rd|th|[a-z]{1,2})")
_FIGURE = re.compile(r"[^\w\s]?\d[\d.,/-]{2,20}%?")
_TIME = re.compile(r"[\dT :.+Z-]{0,12}\d:\d\d[\dT :.+Z-]{0,20}")
_MARKED = re.compile(r"[\d_@]|\w[./]\w\w|[a-z][A-Z]|^[A-Z]{5,}$")
_TROUBLE = re.compile(r"error|exception|fail|fatal|panic|denied|not found|passed", re.IGNORECASE)
_DEFINITION = re.compile(r"\b(?:def|class|func|function|fn|struct|interface|type) +\w+ ?[(:{<]")


def is_identifier(word: str) -> bool:
    """Returns true for what a model could not guess: a code, path, name in code or long number."""
    if word.isdigit():
        return len(word) >= 4
    return len(word) >= 4 and not _MOMENT.fullmatch(word) and bool(_MARKED.search(word))


def identifiers(text: str) -> list[str]:
    words = _WORD.findall(_LINE_NUMBER.sub("", text))
    return [word for word in dict.fromkeys(words) if is_identifier(word)]


def is_code(value: Any) -> bool:
    """Returns true for a single identifier, but not for a constant such as `one_way`."""
    text = str(value)
    if isinstance(value, float) or len(text) > 200 or " " in text:
        return False
    if isinstance(value, int):
        return len(text) >= 6
    return is_identifier(text) and not (text.islower() and text.replace("_", "").isalpha())


def is_exact(value: Any) -> bool:
    """Returns true for an identifier, an amount or a date, and not for a count or a phrase."""
    return is_code(value) or bool(_FIGURE.fullmatch(str(value)))


def is_exact_or_time(value: Any) -> bool:
    return is_exact(value) or bool(_TIME.fullmatch(str(value)))


def field_names(value: Any) -> list[str]:
    """Returns the names of the fields that hold a JSON value's scalars."""
    scalars = islice(_scalars(value, "", 0), _SCALARS_READ)
    return list(dict.fromkeys(name for name, _ in scalars if name))[:_ITEMS]


def is_anything(value: Any) -> bool:
    return value is not None


def outline(value: Any, keep: Keep, depth: int = 0) -> str:
    """Writes the JSON value with only the scalars that `keep` accepts, and records as tables."""
    if depth > _DEPTH:
        return ""
    if isinstance(value, dict):
        fields = (_field(key, inner, keep, depth) for key, inner in islice(value.items(), _ITEMS))
        return " ".join(filter(None, fields)) + " …" * (len(value) > _ITEMS)
    if not isinstance(value, list):
        return _scalar(value) if keep(value) else ""
    items = list(islice(_flat(value, depth), _ITEMS))
    if len(items) > 1 and all(isinstance(item, dict) for item in items):
        text = _table(items, keep, depth)
    else:
        text = ", ".join(filter(None, (outline(item, keep, depth + 1) for item in items)))
    return text and f"[{text}{' …' * (len(items) == _ITEMS)}]"


def codes(value: Any) -> str:
    """Writes only the identifiers in a JSON value, each under the name of its field."""
    found: dict[str, dict[str, None]] = {}
    for name, scalar in islice(_scalars(value, "", 0), _SCALARS_READ):
        if is_code(scalar):
            found.setdefault(name, {})[str(scalar)] = None
    told: set[str] = set()
    fields = []
    for name, values in found.items():
        if new := [each for each in values if each not in told]:
            fields.append(f"{name}={','.join(new)}".removeprefix("="))
        told.update(new)
    return " ".join(fields)


def _scalars(value: Any, name: str, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and depth < _DEPTH:
        for item in value:
            yield from _scalars(item, name, depth + 1)
    elif isinstance(value, dict) and depth < _DEPTH:
        for key, inner in value.items():
            if isinstance(inner, dict):
                yield name, key
            yield from _scalars(inner, _scalar(key), depth + 1)
    elif not isinstance(value, dict | list):
        yield name, value


def _flat(items: list[Any], depth: int) -> Iterator[Any]:
    for item in items:
        if isinstance(item, list) and depth < _DEPTH and all(isinstance(x, dict) for x in item):
            yield from item
        else:
            yield item


def _field(key: str, value: Any, keep: Keep, depth: int) -> str:
    name = _scalar(key)
    if isinstance(value, dict):
        inner = outline({k: v for k, v in value.items() if v != key}, keep, depth + 1)
        # In a map of records the key is the identifier.
        return f"{name}({inner})" if inner else name if is_code(key) and keep(key) else ""
    inner = outline(value, keep, depth + 1)
    return inner and f"{name}={inner}"


def _table(records: list[Json], keep: Keep, depth: int) -> str:
    rows = [row for record in records if (row := dict(_cells(record, keep, depth + 1)))]
    columns = list(dict.fromkeys(name for row in rows for name in row))[:_ITEMS]
    shared = [name for name in columns if len({row.get(name) for row in rows}) == 1]
    varied = [name for name in columns if name not in shared]
    lines = dict.fromkeys("|".join(row.get(name, "") for name in varied) for row in rows)
    table = [f"{_header(varied)}: {'; '.join(lines)}"] if varied else []
    return "; ".join([*(f"{name}={rows[0][name]}" for name in shared), *table])


def _header(columns: list[str]) -> str:
    """Writes a table's header, in which `a.x` and `a.y` become `a(x|y)`."""
    groups = []
    for parent, names in groupby(columns, lambda name: name.rpartition(".")[0]):
        inner = "|".join(name.rpartition(".")[2] for name in names)
        groups.append(f"{parent}({inner})" if parent else inner)
    return "|".join(groups)


def _cells(record: Json, keep: Keep, depth: int, path: str = "") -> Iterator[tuple[str, str]]:
    for key, value in islice(record.items(), _ITEMS):
        if isinstance(value, dict) and depth < _DEPTH and not any(map(is_code, value)):
            yield from _cells(value, keep, depth + 1, f"{path}{_scalar(key)}.")
        elif text := outline(value, keep, depth + 1):
            yield path + _scalar(key), f"({text})" if isinstance(value, dict) else text


def _scalar(value: Any) -> str:
    if not isinstance(value, str):
        return str(value).lower()
    if is_code(value):
        return value
    text = shorten(" ".join(value[:1000].split()), _VALUE_TOKENS)
    return f'"{text}"' if not text or re.search(r"[ ;|,=]", text) else text


def key_lines(text: str, *budgets: int) -> list[str]:
    """Returns the lines that tell most, in order and on one line, once for each budget."""
    rows = text.splitlines()
    if len(rows) > _LINES_READ:
        rows = rows[: _LINES_READ // 2] + rows[-_LINES_READ // 2 :]
    lines = list(dict.fromkeys(filter(None, (" ".join(row[:2000].split()) for row in rows))))
    named: set[str] = set()
    ranks = []
    for index, line in enumerate(lines):
        new = set(identifiers(line[:300])) - named
        named |= new
        outer = index in (0, len(lines) - 1)
        rank = 4 * bool(_TROUBLE.search(line)) + 3 * bool(_DEFINITION.search(line)) + 3 * outer
        ranks.append(rank + min(2, len(new)))
    best = sorted(range(len(lines)), key=lambda index: -ranks[index])
    forms = []
    for budget in budgets:
        width = min(budget, max(_LINE_TOKENS, budget // max(1, len(lines))))
        kept: dict[int, str] = {}
        for index in best:
            line = shorten(lines[index], width - 2)
            budget -= text_tokens(line) + 1
            if budget < 0:
                break
            kept[index] = line
        joints = (" … " if index - 1 not in kept else " ⏎ " for index in sorted(kept))
        form = "".join(
            joint + kept[index] for joint, index in zip(joints, sorted(kept), strict=True)
        )
        forms.append(form.lstrip(" …") + " …" * (len(lines) - 1 not in kept and bool(kept)))
    return forms
