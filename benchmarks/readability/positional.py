"""The released form of JSON, in which the records of a list give their values by position.

{id=7 lines=[(sku size{w h} note; all have unit=cm)
A1 {20 30} fragile
B2 {25 40} -]}
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from offturn.context.shrink.json_decode import ABSENT, ROW_KEY, SHARED
from offturn.context.shrink.json_form import compact, parse

_MAX_COLUMNS = 64
_MIN_FILL = 0.6
_MIN_ROWS_TO_SHARE = 3
_MISSING = object()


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


def positional(text: str) -> str:
    return _value(parse(text))


def _value(value: Any) -> str:
    if type(value) is dict:
        return _object(value)
    return _array(value) if type(value) is list else compact(value)


def _object(record: dict[str, Any]) -> str:
    rows = list(record.values())
    if all(type(row) is dict for row in rows) and (shape := _record(rows, list(record))):
        lines = (f"{compact(key)}={_cell(row, shape)}" for key, row in record.items())
        return f"{{({_header(shape)})\n" + "\n".join(lines) + "}"
    return "{" + " ".join([f"{compact(k)}={_value(v)}" for k, v in record.items()]) + "}"


def _array(items: list[Any]) -> str:
    shape = _shape(items) if len(items) > 1 else None
    if isinstance(shape, _Record):
        header, rows = _header(shape), [_row(item, shape) for item in items]
    elif shape:
        header, rows = _column("", shape), [_cell(item, shape) for item in items]
    else:
        return "[" + " ".join([_value(item) for item in items]) + "]"
    return f"[({header})\n" + "\n".join(rows) + "]"


def _shape(values: list[Any]) -> _Shape | None:
    if all(type(value) is dict for value in values):
        return _record(values)
    if all(type(value) is list for value in values):
        items = [item for value in values for item in value]
        if all(type(item) is dict for item in items) and (record := _record(items)):
            return _Records(record)
    return None


def _record(rows: list[dict[str, Any]], keys: Iterable[str] = ()) -> _Record | None:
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
            record.columns[name] = _shape(cells)
        elif len(cells) == len(rows) >= _MIN_ROWS_TO_SHARE and all(
            cell == first and type(cell) is type(first) for cell in cells
        ):
            record.shared[name] = _value(first)
        else:
            record.columns[name] = None
    if not record.columns:  # A row needs at least one cell to be seen.
        record = _Record(dict.fromkeys(names))
    return record if record.columns else None


def _header(record: _Record) -> str:
    columns = " ".join(_column(compact(name), shape) for name, shape in record.columns.items())
    shared = " ".join(f"{compact(name)}={value}" for name, value in record.shared.items())
    return columns + SHARED + shared if shared else columns


def _column(name: str, shape: _Shape | None) -> str:
    if isinstance(shape, _Records):
        return f"{name}[{{{_header(shape.record)}}}]"
    return f"{name}{{{_header(shape)}}}" if shape else name


def _row(row: dict[str, Any], record: _Record) -> str:
    return " ".join(
        [_cell(row.get(name, _MISSING), shape) for name, shape in record.columns.items()]
    )


def _cell(value: Any, shape: _Shape | None) -> str:
    if value is _MISSING:
        return ABSENT
    if shape is None:
        return _value(value)
    if isinstance(shape, _Record):
        return f"{{{_row(value, shape)}}}"
    return "[" + " ".join([_cell(item, shape.record) for item in value]) + "]"
