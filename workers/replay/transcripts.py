"""Reads saved conversations."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.messages import check_content, check_message

# Files joined with `cat` have a byte-order mark wherever one of them began.
_BETWEEN = re.compile(r"[\s\ufeff]*")
_FORMS = 'a conversation is an object with "messages", or a list of messages'


@dataclass(frozen=True)
class Conversation:
    name: str
    messages: list[Json]
    system: str | list[Json] | None = None


def read(path: Path) -> list[Conversation]:
    """The file's JSON values: each a conversation or a list of them, or else each a message."""
    values = list(_values(path))
    if values and all(_is_message(value) for _, value in values):
        messages = [_message(value, f"{path}:{line}") for line, value in values]
        return [Conversation(path.stem, messages)]
    records: list[tuple[str, str, Any]] = []
    for line, value in values:
        if isinstance(value, list) and any(map(_holds_messages, value)):
            records += [
                (f"{path}:{line}: conversation {number}", str(number), record)
                for number, record in enumerate(value, 1)
            ]
        else:
            records.append((f"{path}:{line}", str(line), value))
    if not records:
        raise Invalid(f"{path}: the file is empty.")
    return [
        _conversation(record, place, path.stem if len(records) == 1 else f"{path.stem}:{number}")
        for place, number, record in records
    ]


def _values(path: Path) -> Iterator[tuple[int, Any]]:
    """Each top-level JSON value, with the line on which it starts."""
    try:
        text = path.read_text(encoding="utf-8")
    except OSError as error:
        raise Invalid(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{path}:{line}: not UTF-8 text; save the file as UTF-8.") from None
    decoder = json.JSONDecoder(parse_constant=_refuse_constant)
    line, start, end = 1, 0, 0
    while (between := _BETWEEN.match(text, end)) and between.end() < len(text):
        line += text.count("\n", start, between.end())
        start = between.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except ValueError as error:
            raise Invalid(f"{path}:{line}: not valid JSON: {error}.") from None
        except RecursionError:
            raise Invalid(f"{path}:{line}: the JSON is nested too deeply.") from None
        yield line, value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value and "messages" not in value


def _holds_messages(value: Any) -> bool:
    return isinstance(value, list) or (
        isinstance(value, dict) and "messages" in value and "role" not in value
    )


def _conversation(record: Any, place: str, default_name: str) -> Conversation:
    fields = {"messages": record} if isinstance(record, list) else record
    if not isinstance(fields, dict) or not isinstance(fields.get("messages"), list):
        raise Invalid(f"{place}: no list of messages; {_FORMS}.")
    try:
        system = check_content(fields.get("system"))
    except ValueError as error:
        raise Invalid(f"{place}: system: {error}.") from None
    messages = [
        _message(message, f"{place}: message {number}")
        for number, message in enumerate(fields["messages"], 1)
    ]
    names = [fields.get("id"), fields.get("session"), default_name]
    name = next(str(name) for name in names if isinstance(name, str | int) and name != "")
    return Conversation(name, messages, system)


def _message(message: Any, place: str) -> Json:
    if not isinstance(message, dict):
        raise Invalid(f"{place}: a message must be an object with a role.")
    if isinstance(message.get("role"), str):
        message["role"] = message["role"].strip().lower()
    try:
        check_message(message)
    except ValueError as error:
        raise Invalid(f"{place}: {error}.") from None
    # Text under another name would otherwise replay as an empty message, without a word.
    if "content" not in message and message.get("role", "assistant") != "assistant":
        raise Invalid(f'{place}: the message has no "content".')
    return message
