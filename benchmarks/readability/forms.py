"""The forms of JSON that the benchmark compares. Each takes the text that a tool returned."""

import json
from collections.abc import Callable
from typing import Any

from offturn.context.shrink.compact_json import compact, parse


def minified(text: str) -> str:
    return json.dumps(json.loads(text), separators=(",", ":"), ensure_ascii=False)


def keyed(text: str) -> str:
    """The form that offturn serves."""
    return compact(parse(text))


def table(text: str) -> str:
    """As `keyed`, but a list of records is a table with `|` between cells and dotted headers."""
    return _with_tables(parse(text))


def _with_tables(value: Any) -> str:
    if type(value) is list and len(value) > 1 and all(type(item) is dict for item in value):
        rows = [_flat(item, "") for item in value]
        names = list(dict.fromkeys(name for row in rows for name in row))
        cells = [[compact(row[name]) if name in row else "" for name in names] for row in rows]
        return "[\n" + "\n".join("|".join(line) for line in (names, *cells)) + "]"
    if type(value) is list and value and all(type(item) is list for item in value):
        return ("[\n" if len(value) > 1 else "[") + "\n".join(map(_with_tables, value)) + "]"
    if type(value) is dict and any(type(member) is list for member in value.values()):
        members = [f"{compact(key)}={_with_tables(member)}" for key, member in value.items()]
        return "{" + "".join(each + ("\n" if "\n" in each else " ") for each in members)[:-1] + "}"
    return compact(value)


def _flat(record: dict[str, Any], prefix: str) -> dict[str, Any]:
    flat = {}
    for name, value in record.items():
        flat |= _flat(value, f"{prefix}{name}.") if type(value) is dict else {prefix + name: value}
    return flat


FORMS: dict[str, Callable[[str], str]] = {
    "raw": lambda text: text,
    "minified": minified,
    "keyed": keyed,
    "table": table,
}
