"""LibreChat's JSON export, flat or nested. Of several branches we play the latest, as it does."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from offturn.jsonio import Json
from offturn.messages.formats.common import json_text, mapping, string
from offturn.workers.replay.conversation import Reading
from offturn.workers.replay.files import Record
from offturn.workers.replay.readers.common import (
    ATTACHMENTS,
    ERRORS,
    OTHER_BRANCHES,
    REASONING,
    ChatWriter,
    Fields,
    Time,
    branch,
    validated,
)

_WHAT = "a LibreChat export"
_SKIPPED_PARTS = {"think": REASONING, "error": ERRORS, "image_file": ATTACHMENTS}


class _Message(Fields):
    id: str = Field(alias="messageId")
    parent: str | None = Field(None, alias="parentMessageId")
    is_from_user: bool = Field(alias="isCreatedByUser")
    text: str = ""
    model: str = ""
    content: list[Json | None] = Field(default_factory=list)
    error: bool = False
    created_at: Time = Field(None, alias="createdAt")
    files: list[Json] = Field(default_factory=list)
    children: list[Any] = Field(default_factory=list)


class _Export(Fields):
    title: str = ""
    options: Json = Field(default_factory=dict)
    messages: list[Any] = Field(default_factory=list)
    tree: list[Any] = Field(default_factory=list, alias="messagesTree")


def recognises(record: Json) -> bool:
    messages = record.get("messages")
    first = mapping(messages[0]) if isinstance(messages, list) and messages else {}
    return "messagesTree" in record or ("isCreatedByUser" in first and "role" not in first)


def read(record: Record, default_name: str, reading: Reading) -> None:
    export = validated(_Export, record, _WHAT)
    messages = {each.id: each for each in _flattened(export.tree or export.messages, record)}
    path = branch(messages, None, lambda message: message.parent)
    reading.skipped[OTHER_BRANCHES] += len(messages) - len(path)
    system = string(export.options.get("promptPrefix"))
    writer = ChatWriter(export.title or default_name, system, reading)
    for message in path:
        role, at = "user" if message.is_from_user else "assistant", message.created_at
        reading.skipped[ATTACHMENTS] += len(message.files)
        writer.note_model(message.model)
        if message.error:
            reading.skipped[ERRORS] += 1
        elif not message.content:
            writer.say(role, message.text or "[attachment]" * bool(message.files), at)
        else:
            for part in filter(None, message.content):
                _write_part(part, role, at, writer, reading)
    writer.finish()


def _flattened(roots: list[Any], record: Record) -> Iterator[_Message]:
    """Yields each message before its replies. A long chat is nested too deeply for recursion."""
    waiting = roots[::-1]
    while waiting:
        message = validated(_Message, record._replace(value=waiting.pop()), _WHAT)
        waiting += message.children[::-1]
        yield message


def _write_part(
    part: Json, role: str, at: float | None, writer: ChatWriter, reading: Reading
) -> None:
    kind = string(part.get("type"))
    if kind == "text":
        text = part.get("text")
        writer.say(role, string(text) or string(mapping(text).get("value")), at)
    elif kind == "tool_call":
        call = mapping(part.get("tool_call"))
        call = mapping(call.get("function")) or call  # The Assistants API nests it once more.
        name = string(call.get("name")) or "tool"
        writer.call(name, call.get("args", call.get("arguments")), at)
        writer.answer(json_text(call.get("output") or ""), at)
    else:
        reading.skipped[_SKIPPED_PARTS.get(kind, "parts of other kinds")] += 1
