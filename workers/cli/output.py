"""Prints for the commands. Users' text is never read as markup or as a terminal's codes."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, TextIO

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_LONGEST_UNWRAPPED_NAME = 40
# Control characters but tab and newline, bidirectional overrides, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(text: str) -> str:
    """Spells out the characters that a terminal would act on."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return escaped(" ".join(text.split()))


def say(text: str = "") -> None:
    _write(sys.stdout, escaped(text))


def note(text: str) -> None:
    """Prints a remark to standard error, so that a pipe does not receive it."""
    _write(sys.stderr, one_line(text))


def say_json(value: Any, *, indent: int | None = None) -> None:
    _write(sys.stdout, json.dumps(value, indent=indent))


def say_table(headings: Iterable[str], rows: Iterable[Sequence[str | int | None]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, heading in enumerate(headings):
        if any(isinstance(row[column], int) for row in cells):
            table.add_column(heading, justify="right", no_wrap=True)
        else:
            # The first column names the row, and a name split over two lines cannot be copied.
            whole = column == 0 and all(
                len(_cell(row[0])) <= _LONGEST_UNWRAPPED_NAME for row in cells
            )
            table.add_column(heading, overflow="fold", no_wrap=whole)
    for row in cells:
        table.add_row(*(Text(_encodable(sys.stdout, _cell(value))) for value in row))
    # A pipe has no width, and a row that stays on one line can be searched.
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _cell(value: str | int | None) -> str:
    return f"{value:,}" if isinstance(value, int) else one_line(value or "-")


def _write(stream: TextIO, text: str) -> None:
    print(_encodable(stream, text), file=stream, flush=True)


def _encodable(stream: TextIO, text: str) -> str:
    return text.encode(stream.encoding, "backslashreplace").decode(stream.encoding)
