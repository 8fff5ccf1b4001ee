"""Turns the model SDKs' objects into what their providers accept back, without importing them."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from offturn.errors import Invalid
from offturn.jsonio import Json


class SdkObject(Protocol):
    """A response, message, content block, tool call or usage object of a model SDK."""

    @property
    def model_dump(self) -> Any: ...


Data = Mapping[str, Any] | SdkObject
Messages = Data | Iterable[Data]
System = str | Iterable[Data]

_CHAT_RESPONSE_ONLY = ("annotations", "parsed")
_CALL_RESPONSE_ONLY = ("index", "parsed_arguments")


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
    return _without(fields)


def as_messages(messages: Messages) -> list[Json]:
    # An SDK object is iterable too, over its fields.
    if hasattr(messages, "model_dump") or isinstance(messages, Mapping | str):
        return [as_message(messages)]
    if not isinstance(messages, Iterable):
        raise Invalid("messages: a message or a list of messages is required.")
    return [as_message(message) for message in messages]


def as_message(message: Any) -> Json:
    fields = as_dict(message, "a message")
    if "role" not in fields and fields.get("choices"):
        return _from_chat(fields["choices"][0].get("message") or {})
    if fields.get("type") == "message" and "model" in fields:
        blocks = fields.get("content") if isinstance(message, Mapping) else message.content
        kept = {name: fields[name] for name in ("role", "meta") if name in fields}
        return kept | {"content": [_without(block) for block in as_content(blocks or [])]}
    if not isinstance(message, Mapping):
        return _from_chat(fields)
    if "content" in fields:
        fields["content"] = as_content(fields["content"])
    if isinstance(fields.get("tool_calls"), list | tuple):
        fields["tool_calls"] = [
            call if isinstance(call, Mapping) else _call(as_dict(call, "a tool call"))
            for call in fields["tool_calls"]
        ]
    return fields


def as_content(content: Any) -> Any:
    """Content with its blocks as dicts. What is not content is left for validation to name."""
    if isinstance(content, str | bytes | Mapping) or not isinstance(content, Iterable):
        return content
    blocks = [as_dict(block, "a content block") for block in content]
    for block in blocks:
        if block.get("type") == "tool_result" and "content" in block:
            block["content"] = as_content(block["content"])
    return blocks


def _from_chat(fields: Json) -> Json:
    message = _without(fields, *_CHAT_RESPONSE_ONLY, "tool_calls")
    if calls := fields.get("tool_calls"):  # An empty list is refused.
        message["tool_calls"] = [_call(call) for call in calls]
    if "audio" in message:
        message["audio"] = {"id": message["audio"]["id"]}
    if "refusal" in message and "content" not in message:  # A message must say something.
        message["content"] = message.pop("refusal")
    return message


def _call(fields: Json) -> Json:
    call = _without(fields, *_CALL_RESPONSE_ONLY)
    if "function" in call:
        call["function"] = _without(call["function"], *_CALL_RESPONSE_ONLY)
    return call


def _without(fields: Json, *names: str) -> Json:
    return {key: value for key, value in fields.items() if value is not None and key not in names}
