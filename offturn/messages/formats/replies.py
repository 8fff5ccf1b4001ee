"""Finds the messages in a provider's response, as its API takes them back."""

from collections.abc import Callable, Mapping
from typing import Any

from offturn.jsonio import Json

_CHAT_RESPONSE_ONLY = ("annotations", "parsed")
_CALL_RESPONSE_ONLY = ("index", "parsed_arguments")


def messages_of(fields: Json, *, from_sdk: bool) -> list[Json]:
    """Returns the messages of a whole response, or the one message or item that was given.

    What an SDK made is cleared of the fields that only a response has. A plain message is not,
    since it is stored exactly as it was sent.
    """
    if "role" not in fields and fields.get("choices"):
        return [_chat_message(fields["choices"][0].get("message") or {})]
    if "type" not in fields and "role" not in fields and isinstance(fields.get("output"), list):
        return [_item(item) for item in fields["output"]]
    if fields.get("type") == "message" and "model" in fields:
        kept = {name: fields[name] for name in ("role", "meta") if name in fields}
        blocks = [_without(block, "parsed_output") for block in fields.get("content") or ()]
        return [kept | {"content": blocks}]
    if not from_sdk:
        return [fields]
    return [_item(fields) if "type" in fields else _chat_message(fields)]


def with_objects_dumped(
    message: Json, dump_content: Callable[[Any], Any], dump_call: Callable[[Any], Json]
) -> Json:
    """Returns a message in which the SDK objects among its blocks and calls have become dicts."""
    dumped = {"content": dump_content(message["content"])} if "content" in message else {}
    if isinstance(calls := message.get("tool_calls"), list | tuple):
        dumped["tool_calls"] = [
            call if isinstance(call, Mapping) else _chat_call(dump_call(call)) for call in calls
        ]
    return message | dumped


def with_inner_blocks(block: Json, change: Callable[[Any], Any]) -> Json:
    """Applies a change to the content of a block that is a tool result."""
    holds_content = block.get("type") == "tool_result" and "content" in block
    return block | {"content": change(block["content"])} if holds_content else block


def _chat_call(fields: Json) -> Json:
    call = _without(fields, *_CALL_RESPONSE_ONLY)
    if "function" in call:
        call["function"] = _without(call["function"], *_CALL_RESPONSE_ONLY)
    return call


def _chat_message(fields: Json) -> Json:
    message = _without(fields, *_CHAT_RESPONSE_ONLY, "tool_calls")
    if calls := fields.get("tool_calls"):  # An empty list is refused.
        message["tool_calls"] = [_chat_call(call) for call in calls]
    if "audio" in message:
        message["audio"] = {"id": message["audio"]["id"]}
    if "refusal" in message and "content" not in message:  # A message must say something.
        message["content"] = message.pop("refusal")
    return message


def _item(fields: Json) -> Json:
    item = _without(fields, "parsed_arguments", "created_by")
    if item.get("type") == "message" and isinstance(item.get("content"), list):
        item["content"] = [_without(block, "parsed") for block in item["content"]]
    # These are required even when they are null.
    required = {"code_interpreter_call": ("code", "outputs"), "image_generation_call": ("result",)}
    return item | {name: fields.get(name) for name in required.get(item.get("type", ""), ())}


def _without(fields: Json, *names: str) -> Json:
    return {key: value for key, value in fields.items() if value is not None and key not in names}
