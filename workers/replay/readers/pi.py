"""pi's sessions, from ~/.pi/agent/sessions.

Each line names its parent, and we play the branch of the last one. A compaction replaces the
history with its summary and the latest messages, which we play as a conversation of its own.
"""

from collections.abc import Iterator, Sequence

from pydantic import Field

from offturn.jsonio import Json
from offturn.messages.formats.common import string
from offturn.workers.replay.conversation import Reading
from offturn.workers.replay.files import Record
from offturn.workers.replay.readers.common import (
    ATTACHMENTS,
    BOOKKEEPING,
    ERRORS,
    OTHER_BRANCHES,
    REASONING,
    UNKNOWN_ROLES,
    ChatWriter,
    Fields,
    Time,
    branch,
    part_name,
    validated,
)


class _Message(Fields):
    role: str
    content: str | list[Json] = ""
    model: str = ""
    stop_reason: str = Field("", alias="stopReason")
    command: str = ""
    output: str = ""
    is_excluded: bool = Field(False, alias="excludeFromContext")


class _Entry(Fields):
    type: str = ""
    id: str = ""
    parent: str | None = Field(None, alias="parentId")
    timestamp: Time = None
    message: _Message | None = None
    summary: str = ""
    content: str | list[Json] = ""
    first_kept: str = Field("", alias="firstKeptEntryId")


def recognises(line: Json) -> bool:
    is_header = line.get("type") == "session" and "cwd" in line
    return is_header or (line.get("type") == "message" and "parentId" in line and "message" in line)


def read(records: Sequence[Record], name: str, reading: Reading) -> None:
    entries = [validated(_Entry, record, "a pi session") for record in records]
    path = entries
    if entries[-1].parent:  # The first version of the format has no branches.
        path = branch({each.id: each for each in entries}, entries[-1].id, lambda e: e.parent)
    played = sum(each.message is not None for each in path)
    reading.skipped[OTHER_BRANCHES] += sum(each.message is not None for each in entries) - played
    for number, part in enumerate(_parts(path), 1):
        writer = ChatWriter(part_name(name, number), "", reading)
        for entry in part:
            _write(entry, writer, reading)
        writer.finish()


def _parts(path: list[_Entry]) -> Iterator[list[_Entry]]:
    """Yields the history before each compaction, and then the last one."""
    part: list[_Entry] = []
    for entry in path:
        if entry.type == "compaction":
            yield part
            kept = [at for at, each in enumerate(part) if each.id and each.id == entry.first_kept]
            part = [entry, *(part[kept[0] :] if kept else ())]
        else:
            part.append(entry)
    yield part


def _write(entry: _Entry, writer: ChatWriter, reading: Reading) -> None:
    message, at = entry.message, entry.timestamp
    if message is None:  # Summaries and extensions' messages reach the model as the user's.
        if text := entry.summary or _text(entry.content, reading):
            writer.say("user", text, at)
        else:
            reading.skipped[BOOKKEEPING] += 1
    elif message.is_excluded:
        reading.skipped[BOOKKEEPING] += 1
    elif message.stop_reason in ("error", "aborted"):
        reading.skipped[ERRORS] += 1
    elif message.role == "assistant":
        writer.note_model(message.model)
        writer.say("assistant", _text(message.content, reading), at)
        for block in message.content if isinstance(message.content, list) else ():
            if block.get("type") == "toolCall":
                writer.call(string(block.get("name")) or "tool", block.get("arguments"), at)
    elif message.role == "toolResult":
        writer.answer(_text(message.content, reading), at)
    elif message.role == "bashExecution":
        writer.say("user", f"$ {message.command}\n{message.output}", at)
    elif message.role in ("user", "custom", "hookMessage"):
        writer.say("user", _text(message.content, reading), at)
    else:
        reading.skipped[UNKNOWN_ROLES] += 1


def _text(content: str | list[Json], reading: Reading) -> str:
    if isinstance(content, str):
        return content
    reading.skipped[ATTACHMENTS] += sum(block.get("type") == "image" for block in content)
    reading.skipped[REASONING] += sum(block.get("type") == "thinking" for block in content)
    return "\n".join(string(block.get("text")) for block in content if block.get("type") == "text")
