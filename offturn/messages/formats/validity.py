"""What a message must look like to be stored. The rules rely on no more than this."""

from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats.openai_responses import CONTENT_OUTPUTS, TEXT_OUTPUTS
from offturn.messages.formats.reading import ROLES, TEXT_FORMATS

MESSAGE_SCHEMA: Json = {
    "type": "object",
    "description": "A message of OpenAI's Chat Completions or Anthropic's Messages API, or an "
    "input item of OpenAI's Responses API.",
    "anyOf": [{"required": ["role"]}, {"required": ["type"]}],
    "properties": {
        "role": {"enum": list(ROLES), "description": "Who wrote it."},
        "type": {"type": ["string", "null"], "description": "The kind of a Responses item."},
        "content": {
            "type": ["string", "array", "null"],
            "items": {"type": "object"},
            "description": "Its text, or its blocks as the provider takes them.",
        },
        "meta": {
            "type": ["object", "null"],
            "description": "The gateway's notes, such as `id`. In a group, the model is told the "
            "`author`. With `pin`, the message stays in every context, word for word.",
        },
    },
}

_SEND = "Send OpenAI chat messages, Anthropic messages or OpenAI Responses items"
_VERCEL = f"this is a message of Vercel's AI SDK. {_SEND}, as the provider's own SDK takes them"
_GEMINI = f"this is Gemini's format. {_SEND}; Gemini also has an OpenAI-compatible endpoint"
_LANGCHAIN = f"this is a LangChain message. {_SEND}; convert_to_openai_messages makes them"
_BEDROCK = f"this is the format of Bedrock's Converse API. {_SEND}"

_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "constructor", "AIMessageChunk")
_VERCEL_BLOCKS = ("tool-call", "tool-result", "tool-invocation")
_BLOCKS = (*TEXT_FORMATS, "tool_use", "tool_result", "thinking", "image", "image_url", "function")
_KNOWN_FIELDS = frozenset(("role", "content", "meta", "tool_call_id"))
# A message with no content and one of these would be stored, and then served as nothing.
_FOREIGN_CONTENT = ("text", "message", "value", "body", "contents", "toolCalls", "toolInvocations")


def check_message(message: Json) -> Json:
    """Returns the message untouched, or raises ValueError with the cause."""
    if not message.keys() <= _KNOWN_FIELDS:
        _check_shape(message)
    if not isinstance(message.get("meta"), dict | None):
        raise ValueError("meta must be an object")
    if "role" not in message and isinstance(message.get("type"), str):
        return _check_item(message)
    role = message.get("role")
    if not isinstance(role, str) or role not in ROLES:
        raise ValueError(f"role must be one of {', '.join(ROLES)}")
    check_content(message.get("content"))
    if role == "tool":
        _require(message, "tool_call_id", "a tool message")
    calls = message.get("tool_calls")
    if not isinstance(calls, list | None):
        raise ValueError("tool_calls must be a list")
    for call in calls or ():
        if not isinstance(call, dict):
            raise ValueError("each tool call must be an object")
        _require(call, "id", "a tool call")
        if "args" in call and "function" not in call:
            raise ValueError(_LANGCHAIN)
        if "function" in call and not (call["function"] is None and call.get("custom")):
            if not isinstance(call["function"], dict):
                raise ValueError("a tool call's function must be an object")
            _require(call["function"], "name", "a tool call's function")
    return message


def _check_shape(message: Json) -> None:
    """Refuses the shapes of other libraries, whose words would otherwise be lost."""
    if "role" not in message:
        if message.get("type") in _LANGCHAIN_TYPES:
            raise ValueError(_LANGCHAIN)
        if "choices" in message or message.get("object") == "response":
            raise ValueError("this is a whole response. Send its message, or its output items")
    if isinstance(parts := message.get("parts"), list) and not message.get("content"):
        typed = any(isinstance(part, dict) and "type" in part for part in parts)
        raise ValueError(_VERCEL if typed else _GEMINI)
    if "role" in message and not message.get("content") and not message.get("tool_calls"):
        for name in _FOREIGN_CONTENT:
            if message.get(name):
                raise ValueError(f"the field {name} is not read, and content is empty. {_SEND}")


def _check_item(item: Json) -> Json:
    """Checks an item of the Responses API. Types that we do not know are kept as they are."""
    kind = item["type"]
    if kind == "message":
        raise ValueError(f"role must be one of {', '.join(ROLES)}")
    if kind in _BLOCKS or kind in _VERCEL_BLOCKS or kind in ROLES:
        raise ValueError(f"{kind} is no type of message. Send it in a message that has a role")
    if kind in ("function_call", "custom_tool_call"):
        _require(item, "call_id", f"a {kind} item")
        _require(item, "name", f"a {kind} item")
    elif kind in ("function_call_output", "custom_tool_call_output"):
        _require(item, "call_id", f"a {kind} item")
    if kind in (*CONTENT_OUTPUTS, *TEXT_OUTPUTS):
        check_content(item.get("output"), "output")
    if kind == "reasoning" and not all(
        isinstance(item.get(name), list | None) for name in ("summary", "content")
    ):
        raise ValueError("a reasoning item's summary and content must be lists")
    return item


def check_content(content: Any, name: str = "content") -> Any:
    """Returns a string, a list of blocks or None untouched, or raises ValueError with the cause."""
    if content is None or isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise ValueError(f"{name} must be a string, a list of blocks or null")
    for block in content:
        if not isinstance(block, dict) or not isinstance(block.get("type"), str):
            untyped = isinstance(block, dict) and block.keys() & {"text", "toolUse", "toolResult"}
            hint = f": {_BEDROCK}" if untyped else ""
            raise ValueError(f"each content block must be an object with a type{hint}")
        kind = block["type"]
        if kind in TEXT_FORMATS:
            _require(block, "text", "a text block")
        elif kind == "tool_use":
            _require(block, "id", "a tool_use block")
            _require(block, "name", "a tool_use block")
        elif kind == "tool_result":
            _require(block, "tool_use_id", "a tool_result block")
            check_content(block.get("content"))
        elif kind in _VERCEL_BLOCKS:
            raise ValueError(_VERCEL)
    return content


def _require(value: Json, field: str, what: str) -> None:
    if not isinstance(value.get(field), str):
        raise ValueError(f"{what} needs the string {field}")
