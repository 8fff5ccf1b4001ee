"""Cache marks, which say where a provider should cache a prefix and mean nothing to a model."""

from collections.abc import Sequence
from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats.common import made_by_code, without
from offturn.messages.formats.openai_responses import CONTENT_OUTPUTS
from offturn.messages.formats.reading import read_role
from offturn.messages.parts import Format

MARK_FIELDS = ("cache_control", "prompt_cache_breakpoint")
HOLDER_FIELDS = ("content", "tool_calls", "source", "output")
"""The fields whose values may carry marks of their own."""
_UNMARKABLE = ("thinking", "redacted_thinking", "fallback", "mcp_tool_listing")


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
    from_code = {b.get("id") for each in messages for b in _blocks(each) if made_by_code(b)}
    replies = [index for index, each in enumerate(messages) if read_role(each) == "assistant"]
    marked = list(messages)
    for limit in (len(messages), max(replies, default=0))[: max(0, most)]:
        for index in reversed(range(limit)):
            if changed := _marked(messages[index], field, mark, format, from_code):
                marked[index] = changed
                break
    return marked


def _blocks(message: Json, name: str = "content", text_type: str = "text") -> list[Json]:
    content = message.get(name)
    if isinstance(content, str):
        return [{"type": text_type, "text": content}]
    return list(content) if isinstance(content, list) else []


def _marked(
    message: Json, field: str, mark: Json, format: Format, from_code: set[Any]
) -> Json | None:
    """Returns the message with a mark on its last block that can take one, if any can."""
    if message.get("clear_at") == "next_user_message" or made_by_code(message):
        return None  # The model will not read it in the next request.
    if format == "responses" and read_role(message) == "assistant":
        return None  # Only input blocks take a mark.
    text_type = "input_text" if format == "responses" else "text"
    name = "output" if message.get("type") in CONTENT_OUTPUTS else "content"
    blocks = _blocks(message, name, text_type)
    for index in reversed(range(len(blocks))):
        block = blocks[index]
        for_code = made_by_code(block) or block.get("tool_use_id", "") in from_code
        if block["type"] not in _UNMARKABLE and block.get("text") != "" and not for_code:
            blocks[index] = block | {field: dict(mark)}
            return message | {name: blocks}
    return None
