"""Reads a file of saved conversations, with the reader for the program that wrote it."""

from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from offturn.errors import Invalid
from offturn.workers.replay.conversation import Reading
from offturn.workers.replay.files import Record, records_of_each_file
from offturn.workers.replay.readers import (
    chatgpt,
    claude_code,
    codex,
    librechat,
    open_webui,
    pi,
    plain,
    sharegpt,
)

_LOG_READERS = (claude_code, codex, pi)
"""These read a whole file, whose lines are the events of a session."""
_EXPORT_READERS = (chatgpt, open_webui, librechat, sharegpt)
"""These read one record, which is a whole conversation."""


def read_all(paths: Iterable[Path]) -> Reading:
    """Reads files, and the logs at any depth in folders. A bad file does not stop the others."""
    whole = Reading()
    for given in paths:
        if not given.exists():
            raise Invalid(f"{given}: No such file or directory.")
        files = sorted(given.rglob("*.jsonl")) if given.is_dir() else [given]
        if not files:
            raise Invalid(f"{given}: this folder has no .jsonl files; name the files to play.")
        for path in files:
            try:
                reading = read(path)
            except Invalid as error:
                whole.problems.append(error.message)
            else:
                whole.conversations += reading.conversations
                whole.skipped += reading.skipped
    return whole


def read(path: Path) -> Reading:
    """Reads a file, or raises `Invalid` with the place and the cause."""
    reading = Reading()
    for records in records_of_each_file(path, reading.skipped):
        _read_records(records, path.stem, reading)
    if not reading.conversations and not reading.skipped:
        raise Invalid(f"{path}: the file is empty.")
    return reading


def _read_records(records: list[Record], name: str, reading: Reading) -> None:
    lines = records
    if len(records) == 1 and isinstance(records[0].value, list):  # `jq -s` makes this of a log.
        lines = _elements(records[0], "entry")
    objects = [line.value for line in lines if isinstance(line.value, dict)]
    for reader in _LOG_READERS:
        if any(map(reader.recognises, objects)):
            known = len(reading.conversations)
            reader.read(lines, name, reading)
            for conversation in reading.conversations[known:]:
                conversation.client_compacts = True
            return
    if records and all(plain.is_message(record.value) for record in records):
        reading.conversations.append(plain.read_lines(records, name))
        return
    conversations = [each for record in records for each in _conversations_in(record)]
    for record in conversations:
        default_name = name if len(conversations) == 1 else f"{name}:{record.number}"
        reader = _export_reader(record.value) or plain
        reader.read(record, default_name, reading)


def _conversations_in(record: Record) -> list[Record]:
    """A list is several conversations, unless it is the messages of one."""
    if not isinstance(record.value, list) or not any(map(_is_conversation, record.value)):
        return [record]
    return _elements(record, "conversation")


def _elements(record: Record, noun: str) -> list[Record]:
    return [
        Record(value, f"{record.place}: {noun} {number}", number)
        for number, value in enumerate(record.value, 1)
    ]


def _is_conversation(value: Any) -> bool:
    return plain.is_conversation(value) or _export_reader(value) is not None


def _export_reader(value: Any) -> ModuleType | None:
    readers = _EXPORT_READERS if isinstance(value, dict) else ()
    return next((reader for reader in readers if reader.recognises(value)), None)
