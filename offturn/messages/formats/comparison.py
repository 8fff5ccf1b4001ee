"""Tells whether two copies of a message say the same, however a client has rewritten one."""

import json
from hashlib import sha256
from typing import Any

from offturn.messages.formats.common import without
from offturn.messages.message import Message, cached_on_message
from offturn.messages.parts import Call, Media, Opaque, Part, Reasoning, Result, Text

_MEANINGFUL_FIELDS = ("name", "clear_at", "output_config")
_INCIDENTAL_FIELDS = ("id", "status", "caller", "created_by")

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str).encode


@cached_on_message
def comparison_key(message: Message) -> str:
    """Returns a hash that is equal for messages that mean the same to a model.

    It sees through `meta`, cache marks, key order, null fields, a string against one text block,
    arguments that were serialised again, and fields that only a response has. Chat clients differ
    in whether they send reasoning fields back, so those are left out too.
    """
    message = message.unmarked
    said = _parts(message.parts) or _parts_of_refusal(message)
    named = message.role in ("system", "user")
    fields = [_without_nulls(message.raw.get(name)) for name in _MEANINGFUL_FIELDS if named]
    return sha256(_encode([message.role, fields, said]).encode()).hexdigest()[:32]


def _parts(parts: tuple[Part, ...]) -> list[Any]:
    return [key for part in parts if (key := _part(part))]


def _parts_of_refusal(message: Message) -> list[Any]:
    return [refusal] if (refusal := message.raw.get("refusal")) else []


def _part(part: Part) -> Any:
    match part:
        case Text():
            return None if part.is_blank else part.text
        case Call():
            fixed_schema = part.format == "responses" and not isinstance(part.arguments, str)
            arguments = _without_nulls(part.parsed()) if fixed_schema else part.parsed()
            return ["call", part.id, part.name, _whole_numbers(arguments)]
        case Result():
            return ["result", part.call_id, part.failed, part.running, _parts(part.parts)]
        case Media():
            return ["media", part.data or part.url or _without_nulls(part.raw)]
        case Reasoning():
            return None if part.format == "openai" else ["reasoning", part.sealed or part.text]
        case Opaque() if part.kind == "item_reference":
            return [part.kind, part.raw.get("id")]
        case Opaque():
            return _without_nulls(without(part.raw, *_INCIDENTAL_FIELDS))


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(inner) for inner in value] if isinstance(value, list) else value


def _whole_numbers(arguments: Any) -> Any:
    """JavaScript writes 1.0 back as 1."""
    return json.loads(_encode(arguments), parse_float=_number)


def _number(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() else value
