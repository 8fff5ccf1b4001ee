"""Turns the bytes of an event into a checked model, or names why not."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from offturn.errors import Invalid, TooLarge
from offturn.jsonio import Json, loads
from offturn.wire.events import EVENTS, Event, Id
from offturn.wire.misspellings import check_spelling

_ID_FIELDS = (
    *("id", "session", "reply_to", "owner", "parent"),
    *("context_id", "message_id", "ref", "source", "after"),
)
_ROUTE_BYTES = 4096  # A route is repeated in every update.
_unescaped = json.JSONEncoder(separators=(",", ":"), allow_nan=False, ensure_ascii=False).encode
_ID: TypeAdapter[str] = TypeAdapter(Id)


@dataclass(frozen=True, kw_only=True)
class Limits:
    event_bytes: int = 16 * 2**20
    depth: int = 100
    id_length: int = 256
    messages: int = 50_000

    def check_size(self, size: int) -> None:
        if size > self.event_bytes:
            raise TooLarge(f"The event has {size:,} bytes; the limit is {self.event_bytes:,}.")


def load(raw: bytes) -> Json:
    try:
        fields = loads(raw)
    except RecursionError:
        raise TooLarge("The event's JSON is nested too deeply.") from None
    except ValueError as error:
        raise Invalid(f"The event is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise Invalid("The event must be a JSON object.")
    return fields


def parse(fields: Json, limits: Limits) -> Event:
    kind = fields.get("type")
    model = EVENTS.get(kind) if isinstance(kind, str) else None
    if model is None:
        wrong = f"{kind[:40]!a} is unknown" if isinstance(kind, str) else "a string is required"
        raise Invalid(f"type: {wrong}; use one of {', '.join(EVENTS)}.")
    if isinstance(sent := fields.get("messages"), list) and len(sent) > limits.messages:
        raise TooLarge(f"messages: more than {limits.messages:,}; send them in several turns.")
    if _deeper_than(fields, limits.depth):
        raise TooLarge(f"The event's JSON is nested more than {limits.depth} deep.")
    # Serialisers in many languages write an absent field as null.
    given = {name: value for name, value in fields.items() if value is not None or name == "title"}
    check_spelling(model, given)
    try:
        event = model.model_validate(given)
    except ValidationError as error:
        raise Invalid.from_validation(error) from None
    for name in _ID_FIELDS:
        if len(event.__dict__.get(name) or "") > limits.id_length:
            raise Invalid(f"{name}: longer than {limits.id_length} characters.")
    if event.__dict__.get("route") and len(json.dumps(fields["route"])) > _ROUTE_BYTES:
        raise TooLarge(f"route: larger than {_ROUTE_BYTES:,} bytes.")
    return event


def encode(fields: Json) -> bytes:
    try:
        # UTF-8 keeps other scripts small, and a lone surrogate's escape is JSON's own.
        return _unescaped(fields).encode(errors="backslashreplace")
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"The event cannot be written as JSON: {error}.") from None


def usable_id(value: Any, limits: Limits) -> str | None:
    """Returns the id in a field of a refused event, if the refusal can be addressed by it."""
    try:
        text = _ID.validate_python(value)
    except ValidationError:
        return None
    return text if len(text) <= limits.id_length else None


def _deeper_than(value: Json, limit: int) -> bool:
    level: list[Any] = [value]
    for _ in range(limit):
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return False
    return True
