"""What a message must look like to be stored. The rules rely on no more than this."""

from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats.reading import TEXT_FORMATS

ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def check_message(message: Json) -> Json:
    """Returns the message untouched, or raises ValueError with the cause."""
    role = message.get("role")
    if role not in ROLES:
        raise ValueError(f"role must be one of {', '.join(ROLES)}")
    check_content(message.get("content"))
    if role == "tool":
        _require(message, "tool_call_id", "a tool message")
    if not isinstance(message.get("meta"), dict | None):
        raise ValueError("meta must be an object")
    calls = message.get("tool_calls")
    if not isinstance(calls, list | None):
        raise ValueError("tool_calls must be a list")
    for call in calls or ():
        if not isinstance(call, dict):
            raise ValueError("each tool call must be an object")
        _require(call, "id", "a tool call")
        if "function" in call:
            if not isinstance(call["function"], dict):
                raise ValueError("a tool call's function must be an object")
            _require(call["function"], "name", "a tool call's function")
    return message


def check_content(content: Any) -> Any:
    if content is None or isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise ValueError("content must be a string, a list of blocks or null")
    for part in content:
        if not isinstance(part, dict) or not isinstance(part.get("type"), str):
            raise ValueError("each content block must be an object with a type")
        if part["type"] in TEXT_FORMATS:
            _require(part, "text", "a text block")
        elif part["type"] == "tool_use":
            _require(part, "id", "a tool_use block")
            _require(part, "name", "a tool_use block")
        elif part["type"] == "tool_result":
            _require(part, "tool_use_id", "a tool_result block")
            check_content(part.get("content"))
    return content


def _require(value: Json, field: str, what: str) -> None:
    if not isinstance(value.get(field), str):
        raise ValueError(f"{what} needs the string {field}")
