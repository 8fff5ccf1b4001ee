"""Cache marks, which say where a provider should cache a prefix and mean nothing to a model."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats.common import made_by_code, mapping, string, without
from offturn.messages.formats.openai_responses import CONTENT_OUTPUTS
from offturn.messages.formats.reading import read_role
from offturn.messages.parts import Format

MARK_FIELDS = ("cache_control", "prompt_cache_breakpoint")
HOLDER_FIELDS = ("content", "tool_calls", "source", "output")
"""The fields whose values may carry marks of their own."""
_UNMARKABLE = ("thinking", "redacted_thinking", "fallback", "mcp_tool_listing")
_OTHER_PLACES = frozenset((*MARK_FIELDS, *HOLDER_FIELDS)) - {"content"}
_DURATION = re.compile(r"(\d{1,4})([mh])")
_USUAL_SECONDS = 300


def marks_in(holder: Json) -> list[tuple[str, Any]]:
    """Returns the field and the value of each mark in a message or block, in the prompt's order."""
    found: list[tuple[str, Any]] = []
    for name in filter(holder.get, HOLDER_FIELDS):
        inner = holder[name]
        for each in inner if isinstance(inner, list) else [inner]:
            found += marks_in(each) if isinstance(each, dict) else ()
    return found + [(name, holder[name]) for name in MARK_FIELDS if holder.get(name)]


def lifetime(holders: Iterable[Json]) -> int | None:
    """Returns the longest lifetime, in seconds, that these messages' marks ask for, if any does."""
    asked = [
        seconds_in(mapping(mark).get("ttl")) or _USUAL_SECONDS
        for each in holders
        # Most messages are a plain string, and need no walk.
        if isinstance(each.get("content"), list) or not _OTHER_PLACES.isdisjoint(each)
        for name, mark in marks_in(each)
        if name == "cache_control"
    ]
    return max(asked, default=None)


def seconds_in(duration: object) -> int | None:
    """Reads a duration such as `30m` or `1h`."""
    found = _DURATION.fullmatch(string(duration))
    return int(found[1]) * (60 if found[2] == "m" else 3600) if found else None


def unmarked(raw: Json) -> Json:
    """Returns the message without `meta` and cache marks, or itself if it has neither."""
    return _without_marks(without(raw, "meta") if "meta" in raw else raw)


def _without_marks(holder: Json) -> Json:
    bare = holder if holder.keys().isdisjoint(MARK_FIELDS) else without(holder, *MARK_FIELDS)
    for name in HOLDER_FIELDS:
        inner = changed = holder.get(name)
        if isinstance(inner, dict):
            changed = _without_marks(inner)
        elif isinstance(inner, list):
            changed = [_without_marks(x) if isinstance(x, dict) else x for x in inner]
        if changed is not inner and changed != inner:
            bare = {**bare, name: changed}
    return bare


def place_cache_marks(
    system: Any, messages: Sequence[Json], *, ttl: str | None = None, most: int = 3
) -> tuple[Any, list[Json]]:
    """Marks an Anthropic request for caching, and returns its system prompt and its messages.

    The system prompt gets a mark if `most` leaves one after the two in the messages.
    """
    mark = {"type": "ephemeral"} | ({"ttl": ttl} if ttl else {})
    marked = mark_messages(messages, "cache_control", mark, most)
    placed = sum(new is not old for new, old in zip(marked, messages, strict=True))
    if placed < most and system:
        (prompt,) = mark_messages([{"role": "system", "content": system}], "cache_control", mark, 1)
        system = prompt["content"]
    return system, marked


def mark_messages(
    messages: Sequence[Json], field: str, mark: Json, most: int, format: Format = "anthropic"
) -> list[Json]:
    """Puts a mark at the end and then, if `most` allows, where the previous request ended.

    Anthropic looks only some 20 blocks back from a mark for a cached prefix, and one round of
    parallel tool calls can be longer than that. The given messages are left unchanged.
    """
    backwards = reversed(range(len(messages)))
    last_reply = next((at for at in backwards if read_role(messages[at]) == "assistant"), 0)
    marked = list(messages)
    for limit in (len(messages), last_reply)[: max(0, most)]:
        for index in reversed(range(limit)):
            if changed := _marked(messages, index, field, mark, format):
                marked[index] = changed
                break
    return marked


def _blocks(message: Json, name: str = "content", text_type: str = "text") -> list[Json]:
    content = message.get(name)
    if isinstance(content, str):
        return [{"type": text_type, "text": content}]
    return list(content) if isinstance(content, list) else []


def _marked(
    messages: Sequence[Json], at: int, field: str, mark: Json, format: Format
) -> Json | None:
    """Returns the message with a mark on its last block that can take one, if any can."""
    message = messages[at]
    if message.get("clear_at") == "next_user_message" or made_by_code(message):
        return None  # The model will not read it in the next request.
    if format == "responses" and read_role(message) == "assistant":
        return None  # Only input blocks take a mark.
    text_type = "input_text" if format == "responses" else "text"
    name = "output" if message.get("type") in CONTENT_OUTPUTS else "content"
    blocks = _blocks(message, name, text_type)
    for index in reversed(range(len(blocks))):
        block = blocks[index]
        for_code = made_by_code(block) or _answers_code(block, messages, at)
        if block["type"] not in _UNMARKABLE and block.get("text") != "" and not for_code:
            blocks[index] = block | {field: dict(mark)}
            return message | {name: blocks}
    return None


def _answers_code(block: Json, messages: Sequence[Json], at: int) -> bool:
    """Says whether a block of the message at this index is the result of a call that code made."""
    if not (id := block.get("tool_use_id")):
        return False
    earlier = (each for index in range(at, -1, -1) for each in _blocks(messages[index]))
    return made_by_code(next((each for each in earlier if each.get("id") == id), {}))
