"""Reads what a request asks of the prompt cache, and marks a context that is sent in its place."""

from collections.abc import Mapping

from offturn.jsonio import Json
from offturn.messages.formats.common import mapping
from offturn.messages.formats.http.requests import ModelRequest
from offturn.messages.formats.marks import lifetime, mark_messages, marks_in, seconds_in

_MOST_MARKS = 4
_OUR_MARK = ("cache_control", {"type": "ephemeral"})
_ROUTED_CLAUDE = "anthropic/claude"


def cache_seconds(request: ModelRequest, marked: list[Json]) -> int | None:
    """Returns the lifetime asked for the history, whose messages with marks are `marked`."""
    body = request.body
    asked = mapping(body.get("prompt_cache_options")).get("ttl") or body.get(
        "prompt_cache_retention"
    )
    whole = {"cache_control": body.get("cache_control")}
    ours = dict([_OUR_MARK]) if _caches_only_at_marks(request) else {}
    return seconds_in(asked) or lifetime([*marked, whole]) or lifetime([ours])


def with_cache_marks(
    request: ModelRequest,
    messages: list[Json],
    marked: Mapping[int, int | None],
    *,
    will_continue: bool,
    cached: int | None = None,
) -> list[Json]:
    """Returns the messages to send, which are the same list if they need no further mark.

    `marked` has the index in the request's history of each message with a mark, and its index in
    `messages`, or None if we replaced it. A mark that was lost so moves to the end, with its
    lifetime. A history for Claude with no marks gets ours if it `will_continue`, since a write to
    the cache that nobody reads costs a quarter more.

    `cached` is given if only so many leading messages are as in the request before. They get a mark
    too, since Claude looks for a cached prefix only some 20 blocks before one.
    """
    lost = [m for at, new in marked.items() if new is None for m in marks_in(request.history[at])]
    staying = [new for new in marked.values() if new is not None]
    needs_ours = will_continue and not marked and _caches_only_at_marks(request)
    # A mark on the request itself has the provider mark the end.
    if (lost or needs_ours) and not request.body.get("cache_control"):
        field, mark = lost[-1] if lost else _OUR_MARK
        most = min(1 if cached else 2, _spare_marks(request, [messages[at] for at in staying]))
        # New marks go only after the caller's last, since longer lifetimes must come first.
        start = max(staying, default=-1) + 1
        with_ours = mark_messages(messages, field, mark, most, request.format)
        messages = messages[:start] + with_ours[start:]
    if cached and _caches_only_at_marks(request) and _spare_marks(request, messages) > 0:
        later = marks_in(
            {"content": messages[cached:], "cache_control": request.body.get("cache_control")}
        )
        if later and not marks_in(messages[cached - 1]):
            return (
                mark_messages(messages[:cached], *later[0], 1, request.format) + messages[cached:]
            )
    return messages


def _spare_marks(request: ModelRequest, messages: list[Json]) -> int:
    """Returns how many more marks a request with these messages may have."""
    body = request.body
    holders = [body.get("tools"), body.get("system"), request.preamble, messages]
    used = sum(len(marks_in({"content": each})) for each in holders)
    return _MOST_MARKS - used - bool(body.get("cache_control"))


def _caches_only_at_marks(request: ModelRequest) -> bool:
    """Claude caches nothing unasked, also behind a router's Chat Completions route."""
    is_routed = request.format == "openai" and _ROUTED_CLAUDE in request.model.lower()
    return request.format == "anthropic" or is_routed
