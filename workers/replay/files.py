"""Finds the JSON values in a file, or in the zip of a ChatGPT export."""

import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from offturn.errors import Invalid
from offturn.jsonio import refuse_constant

# Files joined with `cat` have a byte-order mark wherever one of them began.
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")
# A large export is split into conversations-000.json, conversations-001.json and so on.
_EXPORTED_FILE = re.compile(r"(.*/)?conversations(-\d+)?\.json")
_MOST_UNPACKED_BYTES = 2**31


class Record(NamedTuple):
    """One JSON value of a file."""

    value: Any
    place: str
    """The file and the line, with which an error message begins."""
    number: int
    """Its line, or its position in a list. It names a conversation that has no name."""


def records_of_each_file(path: Path, skipped: Counter[str]) -> Iterator[list[Record]]:
    """Yields the top-level values of the file, or of each file of conversations in a zip."""
    try:
        if path.suffix.lower() != ".zip":
            yield _records(path.read_bytes(), str(path), skipped)
            return
        with zipfile.ZipFile(path) as archive:
            names = sorted(filter(_EXPORTED_FILE.fullmatch, archive.namelist()))
            if not names:
                raise Invalid(f"{path}: no conversations.json, which a ChatGPT export would have.")
            if sum(archive.getinfo(name).file_size for name in names) > _MOST_UNPACKED_BYTES:
                raise Invalid(f"{path}: over 2 GB of conversations; unpack it and give some files.")
            for name in names:
                yield _records(archive.read(name), f"{path}/{name}", skipped)
    except OSError as error:
        raise Invalid(f"{path}: {error.strerror or error}.") from None
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise Invalid(f"{path}: the zip cannot be unpacked: {error}.") from None


def _records(content: bytes, file: str, skipped: Counter[str]) -> list[Record]:
    """Returns a file's values. In a file with one on each line, torn lines are skipped.

    A program that is killed while it appends to its log leaves half a line, or a run of NULs.
    """
    try:
        return list(_values(content, file))
    except Invalid:
        records, torn = [], []
        for number, line in enumerate(content.replace(b"\0", b"").splitlines(), 1):
            try:
                values = [each.value for each in _values(line, file)]
            except Invalid:
                torn.append(number)
            else:
                records += [Record(value, f"{file}:{number}", number) for value in values]
        if len(records) < max(1, len(torn)) or not all(isinstance(x.value, dict) for x in records):
            raise
        if torn:
            skipped[f"torn lines of {file}, from line {torn[0]}"] += len(torn)
        return records


def _values(content: bytes, file: str) -> Iterator[Record]:
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{file}:{line}: not UTF-8 text; save the file as UTF-8.") from None
    decoder = json.JSONDecoder(parse_constant=refuse_constant)
    line, start, end = 1, 0, 0
    while (between := _BETWEEN_VALUES.match(text, end)) and between.end() < len(text):
        line += text.count("\n", start, between.end())
        start = between.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except ValueError as error:
            raise Invalid(f"{file}:{line}: not valid JSON: {error}.") from None
        except RecursionError:
            raise Invalid(f"{file}:{line}: the JSON is nested too deeply.") from None
        yield Record(value, f"{file}:{line}", line)
