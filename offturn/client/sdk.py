"""Turns the model SDKs' objects into what their providers accept back, without importing them."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.messages.formats.replies import messages_of, with_inner_blocks, with_objects_dumped


class SdkObject(Protocol):
    """A response, message, content block, tool call or usage object of a model SDK."""

    @property
    def model_dump(self) -> Any: ...


Data = Mapping[str, Any] | SdkObject
Messages = Data | Iterable[Data]
System = str | Iterable[Data]


def as_dict(value: Data, name: str) -> Json:
    if isinstance(value, Mapping):
        return dict(value)
    if not hasattr(value, "model_dump"):
        raise Invalid(f"{name}: a dict or an SDK object is required, not {type(value).__name__}.")
    fields = value.model_dump(
        mode="json",
        by_alias=True,
        exclude_unset=True,
        exclude=getattr(value, "__api_exclude__", None),
        warnings=False,
    )
    # Deeper nulls stay: a tool's arguments hold them, and a citation's title is required even so.
    return {name: each for name, each in fields.items() if each is not None}


def as_messages(messages: Messages) -> list[Json]:
    """Returns messages as dicts. A response of the Responses API gives all its output items."""
    # An SDK object is iterable too, over its fields.
    if hasattr(messages, "model_dump") or isinstance(messages, Mapping | str):
        return _messages_of(messages)
    if not isinstance(messages, Iterable):
        raise Invalid("messages: a message or a list of messages is required.")
    return [each for message in messages for each in _messages_of(message)]


def as_message(message: Any) -> Json:
    found = _messages_of(message)
    if len(found) != 1:
        raise Invalid("a message: put a response's output items in the list, not the response.")
    return found[0]


def as_content(content: Any) -> Any:
    """Returns content with its blocks as dicts. Anything else is left for validation to name."""
    if isinstance(content, str | bytes | Mapping) or not isinstance(content, Iterable):
        return content
    return [with_inner_blocks(as_dict(block, "a content block"), as_content) for block in content]


def _messages_of(message: Any) -> list[Json]:
    fields = as_dict(message, "a message")
    if isinstance(message, Mapping):
        # A gateway's own dict may hold the SDK's blocks or calls.
        fields = with_objects_dumped(fields, as_content, lambda call: as_dict(call, "a tool call"))
    return messages_of(fields, from_sdk=not isinstance(message, Mapping))
