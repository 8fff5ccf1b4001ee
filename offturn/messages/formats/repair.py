"""Mends what providers refuse in a single message."""

from offturn.jsonio import Json
from offturn.messages.formats import FORMATS
from offturn.messages.formats.common import without
from offturn.messages.message import Message, cached_on_message
from offturn.messages.parts import Call, Part, Reasoning, Result, Text, parse_json

FAILED_SILENTLY = "[The call failed with no output.]"

_RESPONSE_FIELDS = frozenset(
    (
        *("id", "type", "model", "usage", "stop_reason", "stop_sequence", "stop_details"),
        *("container", "context_management", "diagnostics", "finish_reason", "logprobs"),
        *("annotations", "parsed", "index", "created", "object"),
    )
)
_ITEM_RESPONSE_FIELDS = frozenset(("created_by", "parsed_arguments"))


@cached_on_message
def sendable(message: Message) -> Message | None:
    """Returns the message without what providers refuse, or None if that leaves nothing to say.

    A message that needs no mending is returned itself.
    """
    message = _without_response_fields(message)
    raw = message.raw
    if message.format == "responses" and message.role == "assistant" and raw.get("id"):
        return message  # The reasoning item before it needs it, even if it is blank.
    if "tool_calls" in raw and (raw["tool_calls"] == [] or message.role != "assistant"):
        message = message.with_raw(without(raw, "tool_calls"))
    if isinstance(message.raw_content, list) and message.role != "tool":
        message = message.with_parts_changed((p, None) for p in _refused_blocks(message))
        if message.raw_content == []:
            message = message.with_content(())
    mended = [(p, _mended(p)) for p in message.parts if isinstance(p, Call | Result)]
    message = message.with_parts_changed(each for each in mended if each[1] is not None)
    if _has_substance(message):
        return message
    refusal = raw.get("refusal")
    return message.with_content(refusal) if isinstance(refusal, str) and refusal.strip() else None


def _without_response_fields(message: Message) -> Message:
    raw = message.raw
    if message.format == "responses" or (raw.get("type") == "message" and "model" not in raw):
        names = raw.keys() & _ITEM_RESPONSE_FIELDS
        if raw.get("type") == "reasoning" and raw.get("status", "") is None:
            names.add("status")  # The SDK's `model_dump` writes it, and the API refuses it.
    else:
        names = raw.keys() & _RESPONSE_FIELDS
    return message.with_raw(without(raw, *names)) if names else message


def _is_blank(part: Part) -> bool:
    return isinstance(part, Text) and part.is_blank


def _refused_blocks(message: Message) -> list[Part]:
    # Adapters repeat a message's calls as blocks, and one set of results cannot answer both.
    takes_calls = message.role == "assistant" and len({call.format for call in message.calls}) < 2
    return [
        part
        for part in message.content
        if _is_blank(part)
        or (isinstance(part, Call) and not takes_calls)
        or (isinstance(part, Result) and message.role != "user")
    ]


def _mended(part: Call | Result) -> Json | None:
    format = FORMATS[part.format]
    if isinstance(part, Call):
        if part.format == "anthropic":
            well_formed = isinstance(part.arguments, dict)
        else:
            well_formed = isinstance(part.arguments, str) and parse_json(part.arguments) is not None
        changed = part.raw if well_formed else format.change_call(part, part.id, part.parsed())
        return None if changed == part.raw else changed
    filled = [inner for inner in part.parts if not _is_blank(inner)]
    if part.exact or (filled and len(filled) == len(part.parts)):
        return None
    if filled:
        return format.change_result(part, filled)
    if part.format != "anthropic":
        return None if isinstance(part.content, str) else format.change_result(part, "")
    if part.failed:
        return format.change_result(part, FAILED_SILENTLY)
    return format.change_result(part, "") if "content" in part.raw else None


def _has_substance(message: Message) -> bool:
    if message.raw.get("audio") or (message.is_system and message.raw.get("output_config")):
        return True
    # Reasoning may stand alone only where it is an item of its own.
    return any(
        part.raw is message.raw or not (_is_blank(part) or isinstance(part, Reasoning))
        for part in message.parts
    )
