"""Writes the requests of hidden rounds: the first with our tools, and those that follow a fetch."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import pairwise

from offturn.jsonio import Json
from offturn.messages.formats import traits
from offturn.messages.formats.common import mapping, string
from offturn.messages.formats.http.requests import ModelRequest
from offturn.messages.formats.marks import mark_messages, marks_in, unmarked
from offturn.messages.formats.openai_chat import with_signature_on_call
from offturn.messages.formats.placement import (
    is_reasoning_item,
    pads_reasoning,
    with_reasoning_padded,
    without_reasoning,
)
from offturn.messages.formats.tools import DEFAULT_NAMESPACE, full_name
from offturn.messages.message import Message, new_message, parse
from offturn.messages.parts import Format, Reasoning

_JSON_FORMATS = ("json_schema", "json_object")
_MOST_MARKS = 4
_PREVIOUS_RESPONSE = re.compile(rb'"previous_response_id"\s*:\s*"([^"]+)"')
_FORCED = ("any", "required")


def takes_our_tools(request: ModelRequest) -> bool:
    """Whether the request has tools of its own, and one answer that comes in its response."""
    body = request.body
    is_unusual = body.get("functions") or body.get("background") or (body.get("n") or 1) != 1
    return bool(request.tools) and not is_unusual


def with_tools(request: ModelRequest, tools: Sequence[Json]) -> ModelRequest:
    """Declares more tools, after the caller's own. Codex has those in its first input item."""
    preamble = list(request.preamble)
    holder = next((at for at, each in enumerate(preamble) if each.get("tools")), None)
    if request.body.get("tools") or holder is None:
        return replace(request, body=_with_members(request.body, tools))
    preamble[holder] = _with_members(preamble[holder], tools)
    return replace(request, preamble=preamble)


def wants_json(body: Json) -> bool:
    """Whether the caller will parse the reply's text."""
    holders = (mapping(body.get("output_config")), mapping(body.get("text")))
    given = [body.get("response_format"), body.get("output_format")]
    given += [each.get("format") for each in holders]
    return any(mapping(each).get("type") in _JSON_FORMATS for each in given)


def as_input(reply: Sequence[Message], request: ModelRequest) -> list[Message]:
    """Returns a round's reply as the caller would have handed it back."""
    messages = [each.with_raw(with_signature_on_call(each.raw)) for each in reply]
    unsealed = (
        isinstance(part, Reasoning) and not part.sealed
        for each in filter(is_reasoning_item, messages)
        for part in each.parts
    )
    if request.body.get("store") is False and any(unsealed):
        return without_reasoning(messages)  # The provider could not look it up by its id.
    earlier = (each for each in map(parse, request.history) if each.role == "assistant")
    return list(map(with_reasoning_padded, messages)) if pads_reasoning(earlier) else messages


def result_messages(results: Sequence[Json], format: Format) -> list[Message]:
    if traits(format).results_share_a_message:
        return [new_message("user", list(results))]
    return list(map(parse, results))


def follow_up(
    sent: ModelRequest, rounds: Sequence[Message], is_ours: Callable[[str], bool], *, is_last: bool
) -> Json:
    """Returns the body that asks for the next round. The last one may not call our tools."""
    body = sent.with_history(_marked_to_the_end(sent, [each.raw for each in rounds]))
    choice = _tool_choice(sent, is_ours, is_last=is_last)
    return {**body, "tool_choice": choice} if choice else body


def previous_response(body: bytes) -> str | None:
    """Returns the id of the stored response that a request continues, without parsing it all."""
    found = _PREVIOUS_RESPONSE.search(body)
    return found[1].decode(errors="replace") if found else None


def continuing(body: Json, response: str, results: Sequence[Json]) -> Json:
    """Makes a request continue another stored response, and first answer some of its calls."""
    given = body.get("input") or []
    items = [new_message("user", given).raw] if isinstance(given, str) else given
    return {**body, "previous_response_id": response, "input": [*results, *items]}


def with_results_joined(history: Sequence[Json], call_ids: Collection[str]) -> list[Json]:
    """Joins our results of these calls to the caller's results of the same reply, which follow."""
    pairs = enumerate(pairwise(history))
    seams = [at for at, (one, other) in pairs if one.get("role") == "user" == other.get("role")]
    joined = list(history)
    for at in reversed(seams):
        ours, theirs = map(parse, joined[at : at + 2])
        if ours.results and all(each.call_id in call_ids for each in ours.results):
            joined[at : at + 2] = [theirs.with_content([*ours.content, *theirs.content]).raw]
    return joined


def _marked_to_the_end(sent: ModelRequest, added: list[Json]) -> list[Json]:
    """Repeats the history's last cache mark at the end, so that later requests read the rounds."""
    messages = [*sent.history, *added]
    marked = [at for at, each in enumerate(sent.history) if marks_in(each)]
    if not marked or sent.body.get("cache_control"):
        return messages
    field, mark = marks_in(messages[marked[-1]])[-1]
    holders = [sent.body.get("tools"), sent.body.get("system"), sent.preamble, messages]
    if sum(len(marks_in({"content": each})) for each in holders) >= _MOST_MARKS:
        messages[marked[0]] = unmarked(messages[marked[0]])
    return mark_messages(messages, field, mark, 1, sent.format)


def _with_members(holder: Json, tools: Sequence[Json]) -> Json:
    members = list(holder.get("tools") or ())
    for at, each in enumerate(members):
        if (each.get("type"), each.get("name")) == ("namespace", DEFAULT_NAMESPACE):
            members[at] = _with_members(each, tools)
            return {**holder, "tools": members}
    return {**holder, "tools": [*members, *tools]}


def _tool_choice(
    sent: ModelRequest, is_ours: Callable[[str], bool], *, is_last: bool
) -> Json | str | None:
    """Returns another `tool_choice` only where one is needed, since it breaks Anthropic's cache."""
    given = sent.body.get("tool_choice")
    mode = string(given) or mapping(given).get("type")
    if mode in _FORCED:
        # The caller counts on a call. Of several tools, we must not pick one for the model.
        theirs = [tool for tool in sent.tools if not is_ours(full_name(tool))]
        is_clear = len(theirs) == 1 and theirs[0].get("type", "function") == "function"
        return _named(full_name(theirs[0]), sent.format) if is_last and is_clear else None
    if not is_last and not is_ours(full_name(mapping(given))):
        return None
    mode = "none" if is_last else "auto"
    return {"type": mode} if sent.format == "anthropic" else mode


def _named(name: str, format: Format) -> Json:
    if format == "openai":
        return {"type": "function", "function": {"name": name}}
    return {"type": "tool" if format == "anthropic" else "function", "name": name}
