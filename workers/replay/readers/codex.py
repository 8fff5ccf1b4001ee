"""Codex's sessions, from ~/.codex/sessions.

The model's history is in the `response_item` lines, as items of the Responses API. A compaction
replaces that history, so we play what follows it as a conversation of its own.
"""

import re
from collections.abc import Sequence

from pydantic import Field

from offturn.jsonio import Json
from offturn.messages import parse
from offturn.messages.formats.common import json_text, mapping, string
from offturn.workers.replay.conversation import Conversation, Reading
from offturn.workers.replay.files import Record
from offturn.workers.replay.readers.common import (
    BOOKKEEPING,
    Fields,
    Time,
    checked,
    part_name,
    validated,
    without_nulls,
)

_WHAT = "a Codex session"
# Codex writes user messages of its own, each an element such as <environment_context>.
_WRITTEN_BY_CODEX = re.compile(r"<(\w+_\w+|skill)>|# AGENTS\.md instructions")
_NOT_SENT = ("ghost_snapshot", "other")


class _Line(Fields):
    type: str = ""
    timestamp: Time = None
    payload: Json = Field(default_factory=dict)


class _Compaction(Fields):
    message: str = ""
    replacement_history: list[Json] = Field(default_factory=list)


class _Rollback(Fields):
    num_turns: int


def recognises(line: Json) -> bool:
    is_wrapped = "payload" in line and line.get("type") in ("session_meta", "response_item")
    return is_wrapped or line.get("record_type") == "state"


def read(records: Sequence[Record], name: str, reading: Reading) -> None:
    parts = [Conversation(name)]

    def start_part(system: str | list[Json] | None) -> None:
        model = parts[-1].model
        if not parts[-1].messages:
            parts.pop()
        parts.append(Conversation(part_name(name, len(parts) + 1), system=system, model=model))

    for record in records:
        line = validated(_Line, record, _WHAT)
        payload = record._replace(value=line.payload)
        items: list[Json] = []
        if line.type == "session_meta":
            start_part(_instructions(line.payload))
        elif line.type == "compacted":
            items = _history_after(validated(_Compaction, payload, _WHAT), parts[-1])
            start_part(parts[-1].system)
        elif line.type == "turn_context":
            parts[-1].model = string(line.payload.get("model")) or parts[-1].model
            reading.skipped[BOOKKEEPING] += 1
        elif line.type == "response_item":
            items = [line.payload]
        elif line.payload.get("type") == "thread_rolled_back":
            turns = validated(_Rollback, payload, _WHAT).num_turns
            reading.skipped["undone items"] += _undo(parts[-1], turns)
        elif line.type and "payload" not in record.value:  # Early versions wrote bare items.
            items = [record.value]
        else:
            reading.skipped[BOOKKEEPING] += 1
        for item in items:
            if item.get("type") in _NOT_SENT:
                reading.skipped[BOOKKEEPING] += 1
            else:
                parts[-1].add(checked(_as_sent(item), record.place), line.timestamp)
    for part in parts:
        reading.keep(part)


def _instructions(meta: Json) -> str | None:
    # The older field `instructions` is a copy of AGENTS.md, which is also among the items.
    return string(mapping(meta.get("base_instructions")).get("text")) or None


def _as_sent(item: Json) -> Json:
    item = without_nulls(item)
    if item.get("type") == "function_call_output" and isinstance(item.get("output"), dict):
        item["output"] = json_text(item["output"].get("content", item["output"]))
    if item.get("type") == "compaction_summary":
        item["type"] = "compaction"
    return item


def _history_after(compaction: _Compaction, before: Conversation) -> list[Json]:
    """Older versions record only the summary, which followed the person's own messages."""
    if compaction.replacement_history:
        return compaction.replacement_history
    summary = [{"role": "user", "content": compaction.message}] if compaction.message else []
    return [*filter(_is_typed_by_person, before.messages), *summary]


def _undo(conversation: Conversation, turns: int) -> int:
    """Removes the last turns, and returns how many items they had."""
    count = 0
    while turns > 0 and conversation.messages:
        turns -= _is_typed_by_person(conversation.messages.pop())
        conversation.times.pop()
        count += 1
    return count


def _is_typed_by_person(item: Json) -> bool:
    message = parse(item)
    return message.role == "user" and not _WRITTEN_BY_CODEX.match(message.text.lstrip())
