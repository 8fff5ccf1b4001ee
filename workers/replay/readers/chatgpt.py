"""ChatGPT's data export. A conversation is a tree, of which we play the branch last shown."""

from pydantic import Field

from offturn.jsonio import Json
from offturn.messages.formats.common import string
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

_CUSTOM_INSTRUCTIONS = "user_editable_context"


class _Author(Fields):
    role: str


class _Content(Fields):
    content_type: str = "text"
    parts: list[str | Json | None] = Field(default_factory=list)
    text: str = ""
    result: str = ""
    user_profile: str = ""
    user_instructions: str = ""


class _Message(Fields):
    author: _Author
    content: _Content = _Content()
    recipient: str = "all"
    """The tool that an assistant's message calls, unless it is `all`."""
    create_time: Time = None
    metadata: Json = Field(default_factory=dict)


class _Node(Fields):
    parent: str | None = None
    message: _Message | None = None


class _Export(Fields):
    title: str = ""
    mapping: dict[str, _Node]
    current_node: str | None = None


def recognises(record: Json) -> bool:
    return "mapping" in record and "messages" not in record and "role" not in record


def read(record: Record, default_name: str, reading: Reading) -> None:
    export = validated(_Export, record, "a ChatGPT export")
    path = branch(export.mapping, export.current_node, lambda node: node.parent)
    messages = [node.message for node in path if node.message]
    in_all = sum(node.message is not None for node in export.mapping.values())
    reading.skipped[OTHER_BRANCHES] += in_all - len(messages)
    custom = [
        each.content for each in messages if each.content.content_type == _CUSTOM_INSTRUCTIONS
    ]
    system = f"{custom[-1].user_profile}\n\n{custom[-1].user_instructions}" if custom else ""
    writer = ChatWriter(export.title or default_name, system, reading)
    for message in messages:
        if message.content.content_type != _CUSTOM_INSTRUCTIONS:
            _write(message, writer, reading)
    writer.finish()


def _write(message: _Message, writer: ChatWriter, reading: Reading) -> None:
    role, kind, at = message.author.role.lower(), message.content.content_type, message.create_time
    text = _text(message.content, reading)
    writer.note_model(message.metadata.get("model_slug"))
    if kind in ("thoughts", "reasoning_recap"):
        reading.skipped[REASONING] += 1
    elif role == "tool":
        writer.answer(text, at)
    elif kind == "system_error":
        reading.skipped[ERRORS] += 1
    elif role == "assistant" and message.recipient != "all":
        writer.call(message.recipient.replace(".", "_"), text, at)
    elif message.metadata.get("is_visually_hidden_from_conversation") or not text.strip():
        reading.skipped["hidden or empty messages"] += 1
    elif role in ("system", "user", "assistant"):
        writer.say(role, text, at)
    else:
        reading.skipped[UNKNOWN_ROLES] += 1


def _text(content: _Content, reading: Reading) -> str:
    """Returns the words, including those of a voice chat, with a note for each picture or sound."""
    pieces = [content.text, content.result]
    for part in filter(None, content.parts):
        text = part if isinstance(part, str) else string(part.get("text"))
        reading.skipped[ATTACHMENTS] += not text
        pieces.append(text or "[attachment]")
    return "\n".join(filter(None, pieces))
