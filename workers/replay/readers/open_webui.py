"""Open WebUI's export of chats. A chat is a tree, of which we play the branch last shown."""

import html
import re

from pydantic import Field

from offturn.jsonio import Json
from offturn.messages import parse_json
from offturn.messages.formats.common import json_text, mapping, string
from offturn.workers.replay.conversation import Reading
from offturn.workers.replay.files import Record
from offturn.workers.replay.readers.common import (
    ATTACHMENTS,
    ERRORS,
    OTHER_BRANCHES,
    REASONING,
    UNKNOWN_ROLES,
    ChatWriter,
    Fields,
    Time,
    branch,
    validated,
)

# Calls and reasoning are saved inside a reply's text, as the HTML that shows them.
_DETAILS = re.compile(
    r'<details type="(tool_calls|reasoning)"([^<>]*)>\s*(?:<summary>[^<]*</summary>)?'
    r"(.*?)(?:</details>|\Z)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r'\s(\w+)="([^"]*)"')


class _Message(Fields):
    role: str
    model: str = ""
    content: str | list[Json] = ""
    output: list[Json] = Field(default_factory=list)
    """Newer versions save a reply as items of the Responses API."""
    parent: str | None = Field(None, alias="parentId")
    timestamp: Time = None
    files: list[Json] = Field(default_factory=list)


class _History(Fields):
    messages: dict[str, _Message] = Field(default_factory=dict)
    current: str | None = Field(None, alias="currentId")


class _Chat(Fields):
    title: str = ""
    history: _History = _History()
    messages: list[_Message] = Field(default_factory=list)
    params: Json = Field(default_factory=dict)
    system: str = ""


def recognises(record: Json) -> bool:
    chat = mapping(record.get("chat"))
    is_wrapped = "messages" not in record and ("history" in chat or "messages" in chat)
    return is_wrapped or isinstance(mapping(record.get("history")).get("messages"), dict)


def read(record: Record, default_name: str, reading: Reading) -> None:
    unwrapped = record._replace(value=record.value.get("chat") or record.value)
    chat = validated(_Chat, unwrapped, "an Open WebUI export")
    path = branch(chat.history.messages, chat.history.current, lambda message: message.parent)
    reading.skipped[OTHER_BRANCHES] += len(chat.history.messages) - len(path)
    system = string(chat.params.get("system")) or chat.system
    writer = ChatWriter(chat.title or default_name, system, reading)
    for message in path or chat.messages:
        role, text, at = message.role.strip().lower(), _text(message.content), message.timestamp
        reading.skipped[ATTACHMENTS] += len(message.files)
        writer.note_model(message.model)
        if role in ("user", "system"):
            writer.say(role, text or "[attachment]" * bool(message.files), at)
        elif role == "tool":
            writer.answer(text, at)
        elif role != "assistant":
            reading.skipped[UNKNOWN_ROLES] += 1
        elif message.output:
            _write_items(message.output, at, writer, reading)
        elif text:
            _write_html(text, at, writer, reading)
        else:
            reading.skipped[ERRORS] += 1
    writer.finish()


def _write_items(items: list[Json], at: float | None, writer: ChatWriter, reading: Reading) -> None:
    for item in items:
        match item.get("type"):
            case "message":
                writer.say("assistant", _text(item.get("content")), at)
            case "function_call":
                writer.call(string(item.get("name")) or "tool", item.get("arguments"), at)
            case "function_call_output":
                writer.answer(_text(item.get("output")), at)
            case kind:
                reading.skipped[REASONING if kind == "reasoning" else "parts of other kinds"] += 1


def _write_html(text: str, at: float | None, writer: ChatWriter, reading: Reading) -> None:
    end = 0
    for found in _DETAILS.finditer(text):
        writer.say("assistant", text[end : found.start()], at)
        end = found.end()
        if found[1] == "reasoning":
            reading.skipped[REASONING] += 1
            continue
        given = dict(_ATTRIBUTE.findall(found[2]))
        writer.call(given.get("name", "tool"), _unescaped(given.get("arguments", "{}")), at)
        writer.answer(_unescaped(given.get("result") or found[3].strip()), at)
    writer.say("assistant", text[end:], at)


def _unescaped(text: str) -> str:
    """Undoes the two encodings of a value in the HTML: first as JSON, and then as entities."""
    text = html.unescape(text)
    return json_text(parse_json(text, default=text))


def _text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(string(mapping(block).get("text")) for block in content)
    return string(content)
