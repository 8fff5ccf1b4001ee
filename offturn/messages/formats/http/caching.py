"""Puts cache marks on a context that is sent in place of a caller's history."""

from collections.abc import Iterator
from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats import FORMATS
from offturn.messages.formats.common import mapping
from offturn.messages.formats.http.requests import ModelRequest
from offturn.messages.formats.marks import place_cache_marks
from offturn.messages.parts import Format

_MARK_FIELDS = ("cache_control", "prompt_cache_breakpoint")
_HOLDER_FIELDS = ("content", "source", "output", "tool_calls")
_MOST_MARKS = 4


def with_cache_marks(
    request: ModelRequest, kept: list[Json], changed: list[Json], *, will_continue: bool
) -> list[Json]:
    """Joins the caller's own first messages to our unmarked rest, and marks the result.

    The caller's marks stay where their messages do. Those on messages that we replaced move to the
    end, with their lifetime. An Anthropic history with no marks gets ours if it `will_continue`,
    since a write to the cache that nobody reads costs a quarter more.
    """
    messages = [*kept, *changed]
    lost = list(_marks(request.history[len(kept) :]))
    if request.format != "anthropic":
        if lost and changed:
            return _with_last_marked(request.format, messages, *lost[-1])
        return messages
    body, staying = request.body, list(_marks(kept))
    others = list(_marks([body.get("tools"), body.get("system")]))
    # A mark on the request itself has the provider mark the end.
    if body.get("cache_control") or not (lost or (will_continue and not staying)):
        return messages
    ttl = mapping(lost[-1][1]).get("ttl") if lost else None
    room = _MOST_MARKS - len(others) - len(staying)
    # Marks go only after the caller's last, since longer lifetimes must come first.
    start = max((at + 1 for at, each in enumerate(kept) if any(_marks(each))), default=0)
    _, marked = place_cache_marks(None, messages, ttl=ttl, most=min(2, room))
    return [*messages[:start], *marked[start:]]


def _marks(holder: Any) -> Iterator[tuple[str, Any]]:
    """Yields the field and the value of each mark, in the order of the prompt."""
    if isinstance(holder, list):
        for each in holder:
            yield from _marks(each)
    elif isinstance(holder, dict):
        for name in _HOLDER_FIELDS:
            if isinstance(inner := holder.get(name), list | dict):
                yield from _marks(inner)
        yield from ((name, holder[name]) for name in _MARK_FIELDS if holder.get(name))


def _with_last_marked(format: Format, messages: list[Json], field: str, mark: Any) -> list[Json]:
    """Marks the last block of an OpenAI history, as routers and newer models allow."""
    last = messages[-1]
    name = "output" if "output" in last else "content"
    blocks = last.get(name)
    if isinstance(blocks, str) and blocks:
        blocks = [FORMATS[format].text_block(blocks, last.get("role", "user"))]
    if not (isinstance(blocks, list) and blocks):
        return messages
    return [*messages[:-1], {**last, name: [*blocks[:-1], {**blocks[-1], field: mark}]}]
