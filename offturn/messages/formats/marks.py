"""Cache marks, which say where a provider should cache a prefix and mean nothing to a model."""

from collections.abc import Sequence
from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats.common import made_by_code, without

_MARKS = ("cache_control", "prompt_cache_breakpoint")
_UNMARKABLE = ("thinking", "redacted_thinking", "fallback", "mcp_tool_listing")


def unmarked(raw: Json) -> Json:
    """Returns the message without `meta` and cache marks, or itself if it has neither."""
    return _without_marks(without(raw, "meta") if "meta" in raw else raw)


def _without_marks(holder: Json) -> Json:
    bare = without(holder, *_MARKS)
    for name in ("content", "tool_calls", "source", "output"):
        if isinstance(inner := bare.get(name), dict):
            bare[name] = _without_marks(inner)
        elif isinstance(inner, list):
            bare[name] = [_without_marks(x) if isinstance(x, dict) else x for x in inner]
    return holder if bare == holder else bare


def place_cache_marks(
    system: Any, messages: Sequence[Json], *, ttl: str | None = None, most: int = 3
) -> tuple[Any, list[Json]]:
    """Marks an Anthropic request for caching, and returns its system prompt and its messages.

    The marks go at the end, where the previous request ended, and after the system prompt, in that
    order of priority if `most` allows fewer than three. The arguments are left unchanged.
    """
    mark = {"type": "ephemeral"} | ({"ttl": ttl} if ttl else {})
    from_code = {b.get("id") for each in messages for b in _blocks(each) if made_by_code(b)}
    marked = list(messages)
    # The provider looks only some 20 blocks back from a mark for a cached prefix, and one round of
    # parallel tool calls can be longer than that.
    replies = (index for index, each in enumerate(messages) if each["role"] == "assistant")
    last_reply = max(replies, default=0)
    end = len(messages)
    for limit in (len(messages), last_reply)[: max(0, most)]:
        for index in reversed(range(min(limit, end))):
            if changed := _marked(messages[index], mark, from_code):
                marked[index], end, most = changed, index, most - 1
                break
    if most > 0 and system and (changed := _marked({"content": system}, mark, from_code)):
        system = changed["content"]
    return system, marked


def _blocks(message: Json) -> list[Json]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def _marked(message: Json, mark: Json, from_code: set[Any]) -> Json | None:
    """Returns the message with a mark on its last block that can take one, if any can."""
    if message.get("clear_at") == "next_user_message":
        return None  # The next request will not show it, so a prefix that ends in it is no use.
    blocks = _blocks(message)
    for index in reversed(range(len(blocks))):
        block = blocks[index]
        for_code = made_by_code(block) or block.get("tool_use_id", "") in from_code
        if block["type"] not in _UNMARKABLE and block.get("text") != "" and not for_code:
            blocks[index] = block | {"cache_control": dict(mark)}
            return message | {"content": blocks}
    return None
