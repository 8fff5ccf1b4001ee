"""Writes what stands in a transcript in the place of a message whose text was erased."""

from offturn.jsonio import Json
from offturn.messages.formats import DEFAULT_FORMAT, FORMATS
from offturn.messages.formats.common import mapping
from offturn.messages.formats.placement import (
    is_reasoning_item,
    pads_reasoning,
    with_reasoning_padded,
)
from offturn.messages.message import Message
from offturn.messages.parts import Call, Result

ERASED = "[erased]"

# These say which message it is and where it stands, and hold nobody's words.
_KEPT_META = ("id", "hidden")


def erased(message: Message) -> Message:
    """Returns a message that a provider takes in this one's place, with none of its words.

    Its role, its calls' ids and tool names, and `meta.id` stay. It is written anew and not edited,
    so no field that we do not know can keep any text.
    """
    blank = message.with_raw(_blank(message))
    if pads_reasoning([message]):
        blank = with_reasoning_padded(blank)
    meta = mapping(message.raw.get("meta"))
    kept = {name: meta[name] for name in _KEPT_META if name in meta}
    return blank.with_raw({**blank.raw, "meta": kept}) if kept else blank


def _blank(message: Message) -> Json:
    if is_reasoning_item(message):
        # The items after it depend on its id, until the renderer drops it as stale.
        return {"type": "reasoning", "id": message.raw.get("id"), "summary": []}
    results = list(map(_blank_result, message.results))
    if results and message.role == "tool":
        return results[0]
    if results:
        text = FORMATS[message.results[0].format].text_block(ERASED, "user")
        return {"role": "user", "content": [*results, text] if message.without_results else results}
    calls = [FORMATS[call.format].write_call(_blank_call(call)) for call in message.calls]
    format = message.calls[0].format if calls else DEFAULT_FORMAT
    role = "user" if message.role == "tool" else message.role
    return FORMATS[format].write_message(role, "" if calls else ERASED, calls)[0]


def _blank_call(call: Call) -> Call:
    return Call(call.id, call.name, {}, {}, call.format)


def _blank_result(result: Result) -> Json:
    # A call in chat's format needs nothing but its id, so each format writes its plainest result.
    call = Call(result.call_id, "", {}, {"id": result.call_id}, "openai")
    return FORMATS[result.format].write_result(call, ERASED, False)
