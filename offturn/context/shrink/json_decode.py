"""Reads the compact form of `json_form` back into the value that it stands for.

It also reads the tables that the first release wrote, since stored contexts hold them:

    [(sku size{w h} parts[{id n}] note; all have unit=cm)
    A1 {20 30} [{7 1} {8 2}] fragile
    B2 {25 40} [] -]

The header names the columns of the rows below it, and `-` is a key that a row lacks. In an object
of records, `id=<key>` stands for a value that equals the record's own key.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from offturn.context.shrink.json_form import BARE, NUMBER
from offturn.errors import Invalid

ABSENT = "-"
ROW_KEY = "<key>"
SHARED = "; all have "

_STRING = rf'"(?:[^"\\]|\\.)*+"|{BARE}'
_TOKEN = re.compile(rf"{_STRING}|{ROW_KEY}|{SHARED}|\S")
_is_string = re.compile(_STRING).fullmatch
_is_json = re.compile(rf'{NUMBER}|true|false|null|".*').fullmatch
_THE_KEY = object()

# Reads one cell. It is given the key of its row, if the table is an object.
_Cell = Callable[[str | None], Any]


def decode_json(text: str) -> Any:
    """The value that a `Shrunk` of kind `json` stands for. Raises Invalid for any other text."""
    reader = _Reader(text)
    try:
        value = reader.value()
        reader.expect("")
    except (ValueError, RecursionError) as error:
        raise Invalid(f"not offturn's compact JSON, near character {reader.at}") from error
    return value


class _Reader:
    def __init__(self, text: str) -> None:
        self._tokens = _TOKEN.finditer(text)
        self.ahead, self.at = "", 0
        self.take()

    def take(self) -> str:
        token, match = self.ahead, next(self._tokens, None)
        self.ahead, self.at = (match[0], match.start()) if match else ("", self.at)
        return token

    def accept(self, token: str) -> bool:
        found = self.ahead == token
        if found:
            self.take()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise ValueError(f"expected {token!r}")

    def until(self, closer: str) -> Iterator[None]:
        while not self.accept(closer):
            yield

    def scalar(self) -> Any:
        token = self.take()
        if not _is_string(token):
            raise ValueError("expected a string, number or literal")
        return json.loads(token) if _is_json(token) else token

    def key(self) -> str:
        key = str(self.scalar())
        self.expect("=")
        return key

    def value(self, _row_key: str | None = None) -> Any:
        cell: _Cell = self.value
        if self.accept("{"):
            if self.accept("("):
                cell = self.braced(self.header(")"))
            return {(key := self.key()): cell(key) for _ in self.until("}")}
        if self.accept("["):
            if self.accept("("):
                if self.ahead == "[":
                    cell = self.column()
                    self.expect(")")
                else:
                    cell = self.header(")")
            return [cell(None) for _ in self.until("]")]
        return self.scalar()

    def header(self, closer: str) -> _Cell:
        """Reads a table's header and returns what reads one of its rows."""
        columns = {str(self.scalar()): self.column()}
        while self.ahead not in (closer, SHARED):
            name = str(self.scalar())
            columns[name] = self.column()
        self.accept(SHARED)
        shared = {
            self.key(): _THE_KEY if self.accept(ROW_KEY) else self.scalar()
            for _ in self.until(closer)
        }

        def row(key: str | None) -> dict[str, Any]:
            cells = {name: cell(None) for name, cell in columns.items() if not self.accept(ABSENT)}
            return cells | {name: key if v is _THE_KEY else v for name, v in shared.items()}

        return row

    def column(self) -> _Cell:
        if self.accept("{"):
            return self.braced(self.header("}"))
        if not self.accept("["):
            return self.value
        record = self.column()
        self.expect("]")

        def records(_row_key: str | None) -> list[Any]:
            self.expect("[")
            return [record(None) for _ in self.until("]")]

        return records

    def braced(self, row: _Cell) -> _Cell:
        def cell(key: str | None) -> Any:
            self.expect("{")
            record = row(key)
            self.expect("}")
            return record

        return cell
