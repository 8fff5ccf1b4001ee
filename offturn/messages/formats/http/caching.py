"""Puts cache marks on a context that is sent in place of a caller's history."""

from itertools import chain
from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats.http.requests import ModelRequest
from offturn.messages.formats.marks import HOLDER_FIELDS, MARK_FIELDS, mark_messages

_MOST_MARKS = 4
_OUR_MARK = ("cache_control", {"type": "ephemeral"})


def with_cache_marks(
    request: ModelRequest, kept: list[Json], changed: list[Json], *, will_continue: bool
) -> list[Json]:
    """Joins the caller's own first messages to our unmarked rest, and marks the result.

    The caller's marks stay where their messages do. Those on messages that we replaced move to the
    end, with their lifetime. An Anthropic history with no marks gets ours if it `will_continue`,
    since a write to the cache that nobody reads costs a quarter more.
    """
    messages, body = [*kept, *changed], request.body
    theirs = list(map(_marks, request.history))
    staying, lost = list(chain(*theirs[: len(kept)])), list(chain(*theirs[len(kept) :]))
    needs_ours = request.format == "anthropic" and will_continue and not staying
    # A mark on the request itself has the provider mark the end.
    if body.get("cache_control") or not (lost or needs_ours):
        return messages
    before = (body.get("tools"), body.get("system"), request.preamble)
    others = [mark for each in before for mark in _marks({"content": each})]
    field, mark = lost[-1] if lost else _OUR_MARK
    most = min(2, _MOST_MARKS - len(others) - len(staying))
    marked = mark_messages(messages, field, mark, most, request.format)
    # New marks go only after the caller's last, since longer lifetimes must come first.
    start = max((at + 1 for at in range(len(kept)) if theirs[at]), default=0)
    return [*messages[:start], *marked[start:]]


def _marks(holder: Json) -> list[tuple[str, Any]]:
    """Returns the field and the value of each mark, in the order of the prompt."""
    found: list[tuple[str, Any]] = []
    for name in filter(holder.get, HOLDER_FIELDS):
        inner = holder[name]
        for each in inner if isinstance(inner, list) else [inner]:
            found += _marks(each) if isinstance(each, dict) else ()
    return found + [(name, holder[name]) for name in MARK_FIELDS if holder.get(name)]
