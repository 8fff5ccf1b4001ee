"""JSON without its punctuation, and with repeated records as tables.

    {id=7 tags=[new "on sale"] lines=[(sku size{w h} note; all have unit=cm)
    A1 {20 30} fragile
    B2 {25 40} -]}

A header in parentheses names the columns of the rows below it, and `-` is a key that a row lacks.
`_json_decode` reads the form back.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from offturn.context.shrink.shrunk import NO_LIMITS, Limits, Shrunk

ABSENT = "-"
ROW_KEY = "<key>"
SHARED = "; all have "
BARE = r'[^\s"\\{}\[\]()<>=;]+'
NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"

_MAX_DEPTH = 64
_MAX_COLUMNS = 64
_MIN_FILL = 0.6  # Rows that are mostly gaps read worse than records that name their keys.
_MIN_ROWS_TO_SHARE = 3
_MAX_FRAME = 400
_MAX_SETTINGS_FILE = 8000

_OPENING = re.compile(r'^(?=\{\s*"|\[\s*[{\["])', re.MULTILINE)
_NEXT_VALUE = re.compile(r'\n*+(?=\{\s*"|\[\s*[{\["])')

_is_bare = re.compile(rf"(?!(?:{NUMBER}|true|false|null|-)\Z){BARE}").fullmatch
_quote = json.JSONEncoder(ensure_ascii=False).encode
_SURROGATE = re.compile("[\ud800-\udfff]")
_LITERALS = {True: "true", False: "false", None: "null"}
_MISSING = object()


class _Number(str):
    """A number as it was written, so that 1.0, 1e5 and long integers keep every digit."""

    __slots__ = ()


@dataclass
class _Record:
    """What the records of one table have in common. A column of None holds plain values."""

    columns: dict[str, "_Shape | None"] = field(default_factory=dict)
    shared: dict[str, str] = field(default_factory=dict)


@dataclass
class _Records:
    """A cell that is itself a list of records."""

    record: _Record


_Shape = _Record | _Records


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("parsers disagree on what a repeated key means")
    return record


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique, parse_int=_Number, parse_float=_Number, parse_constant=_refuse
)


def shrink_json(text: str, limits: Limits = NO_LIMITS) -> Shrunk | None:
    body = text.removeprefix("\ufeff").strip()
    if limits.shows_file or not body.startswith(("{", "[")):
        return None
    try:
        form = _value(_DECODER.decode(body), 0)
    except (ValueError, RecursionError):
        return None
    if text.endswith("\n") and _may_be_edited(body, form):
        return None
    return Shrunk(form, "json", lossless=True)


def _may_be_edited(text: str, form: str) -> bool:
    """A short, indented object with no table in it is likely a file such as package.json."""
    is_indented = "\n " in text or "\n\t" in text
    return is_indented and len(text) <= _MAX_SETTINGS_FILE and form[0] == "{" and "\n" not in form


def compact_json_within(text: str) -> str:
    """JSON or JSON Lines between a few lines of other text, such as a command and its exit code."""
    opening = _OPENING.search(text, 0, _MAX_FRAME)
    if not opening:
        return text
    values, end = [], opening.start()
    try:
        while line := _NEXT_VALUE.match(text, end):
            value, end = _DECODER.raw_decode(text, line.end())
            values.append(value)
        form = _value(values[0] if len(values) == 1 else values, 0)
    except (ValueError, RecursionError):
        return text
    before, after = text[: opening.start()], text[end:]
    frame = len(before) + len(after)
    if frame > min(_MAX_FRAME, len(text) // 4) or after[:1] not in ("", "\n"):
        return text
    if _may_be_edited(text, form):
        return text
    return before + "[JSON Lines, as one list]\n" * (len(values) > 1) + form + after


def _string(text: str) -> str:
    if text.isprintable():
        return text if _is_bare(text) else _quote(text)
    # A lone surrogate that arrived as an escape must leave as one: providers refuse it raw.
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):x}", _quote(text))


def _deeper(depth: int) -> int:
    if depth >= _MAX_DEPTH:
        raise ValueError("nested too deeply")
    return depth + 1


def _value(value: Any, depth: int) -> str:
    kind = type(value)
    if kind is str:
        return _string(value)
    if kind is _Number:
        return str(value)
    if kind is dict:
        return _object(value, _deeper(depth))
    if kind is list:
        return _array(value, _deeper(depth))
    return _LITERALS[value]


def _object(record: dict[str, Any], depth: int) -> str:
    rows = list(record.values())
    if all(type(row) is dict for row in rows) and (shape := _record(rows, depth, list(record))):
        lines = (f"{_string(key)}={_cell(row, shape, depth)}" for key, row in record.items())
        return f"{{({_header(shape)})\n" + "\n".join(lines) + "}"
    return "{" + " ".join([f"{_string(k)}={_value(v, depth)}" for k, v in record.items()]) + "}"


def _array(items: list[Any], depth: int) -> str:
    shape = _shape(items, depth) if len(items) > 1 else None
    if isinstance(shape, _Record):
        header, rows = _header(shape), [_row(item, shape, depth) for item in items]
    elif shape:
        header, rows = _column("", shape), [_cell(item, shape, depth) for item in items]
    else:
        return "[" + " ".join([_value(item, depth) for item in items]) + "]"
    return f"[({header})\n" + "\n".join(rows) + "]"


def _shape(values: list[Any], depth: int) -> _Shape | None:
    if all(type(value) is dict for value in values):
        return _record(values, depth)
    if all(type(value) is list for value in values):
        items = [item for value in values for item in value]
        if all(type(item) is dict for item in items) and (record := _record(items, depth)):
            return _Records(record)
    return None


def _record(rows: list[dict[str, Any]], depth: int, keys: Iterable[str] = ()) -> _Record | None:
    """The table that holds these rows, or None if they are too unlike each other."""
    if len(rows) < 2:
        return None
    names = dict.fromkeys(name for row in rows for name in row)
    if len(names) > _MAX_COLUMNS or sum(map(len, rows)) < _MIN_FILL * len(names) * len(rows):
        return None
    record, row_keys = _Record(), list(keys)
    for name in names:
        cells = [row[name] for row in rows if name in row]
        first = cells[0]
        if cells == row_keys and all(type(cell) is str for cell in cells):
            record.shared[name] = ROW_KEY
        elif type(first) in (dict, list):
            record.columns[name] = _shape(cells, _deeper(depth))
        elif len(cells) == len(rows) >= _MIN_ROWS_TO_SHARE and all(
            cell == first and type(cell) is type(first) for cell in cells
        ):
            record.shared[name] = _value(first, depth)
        else:
            record.columns[name] = None
    if not record.columns:  # A row needs at least one cell to be seen.
        record = _Record(dict.fromkeys(names))
    return record if record.columns else None


def _header(record: _Record) -> str:
    columns = " ".join(_column(_string(name), shape) for name, shape in record.columns.items())
    shared = " ".join(f"{_string(name)}={value}" for name, value in record.shared.items())
    return columns + SHARED + shared if shared else columns


def _column(name: str, shape: _Shape | None) -> str:
    if isinstance(shape, _Records):
        return f"{name}[{{{_header(shape.record)}}}]"
    return f"{name}{{{_header(shape)}}}" if shape else name


def _row(row: dict[str, Any], record: _Record, depth: int) -> str:
    return " ".join(
        [_cell(row.get(name, _MISSING), shape, depth) for name, shape in record.columns.items()]
    )


def _cell(value: Any, shape: _Shape | None, depth: int) -> str:
    if value is _MISSING:
        return ABSENT
    if shape is None:
        return _value(value, depth)
    if isinstance(shape, _Record):
        return f"{{{_row(value, shape, depth + 1)}}}"
    return "[" + " ".join([_cell(item, shape.record, depth + 1) for item in value]) + "]"
