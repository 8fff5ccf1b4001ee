"""Tool calls and their results, in either shape."""

import json
from collections.abc import Mapping
from math import isfinite
from typing import Any, Literal, NamedTuple

from offturn.history.messages import is_text, parts
from offturn.jsonio import Json

Shape = Literal["openai", "anthropic"]
Content = str | list[Json] | None

# OpenAI's older function calls have no ids: a result names its function instead.
_BY_NAME = "function:"


class Call(NamedTuple):
    id: str
    name: str
    arguments: Any
    """As sent: JSON text in OpenAI's shape, a value in Anthropic's."""
    shape: Shape

    def parsed(self) -> Json:
        """The arguments as an object. Anything else is kept under `raw_arguments`."""
        value = self.arguments
        if isinstance(value, str):
            value = parse_json(value, default=value) if value.strip() else None
        if value is None:
            return {}
        return value if isinstance(value, dict) else {"raw_arguments": value}


class Result(NamedTuple):
    call_id: str
    content: Content
    shape: Shape
    failed: bool = False
    running: bool = False
    """More results for the same call may follow."""

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part["text"] for part in self.content if is_text(part))
        return self.content or ""

    @property
    def has_media(self) -> bool:
        return isinstance(self.content, list) and not all(map(is_text, self.content))

    def saying(self, text: str, *, keep_media: bool = True) -> Content:
        """The content with all its text replaced."""
        if not isinstance(self.content, list):
            return text
        first = next(filter(is_text, self.content), {"type": "text"})
        media = [part for part in self.content if keep_media and not is_text(part)]
        return [{**first, "text": text}, *media]


def parse_json(text: str, *, default: Any = None) -> Any:
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return default


def _finite(number: str) -> float:
    if not isfinite(value := float(number)):
        raise ValueError(number)
    return value


_decode = json.JSONDecoder(parse_constant=_finite, parse_float=_finite).decode


def calls(message: Json) -> list[Call]:
    if message["role"] != "assistant":
        return []
    found = [
        Call(part["id"], part["name"], part.get("input"), "anthropic")
        for part in _blocks(message, "tool_use")
    ]
    for call in message.get("tool_calls") or ():
        if function := call.get("function"):
            found.append(Call(call["id"], function["name"], function.get("arguments"), "openai"))
        else:
            custom = call["custom"] if isinstance(call.get("custom"), dict) else {}
            free_text = {"input": custom.get("input")}
            found.append(Call(call["id"], str(custom.get("name")), free_text, "openai"))
    if isinstance(function := message.get("function_call"), dict):
        name = str(function.get("name"))
        found.append(Call(_BY_NAME + name, name, function.get("arguments"), "openai"))
    return found


def results(message: Json) -> list[Result]:
    if message["role"] == "tool":
        return [Result(message["tool_call_id"], message.get("content"), "openai")]
    if message["role"] == "function":
        return [Result(f"{_BY_NAME}{message.get('name')}", message.get("content"), "openai")]
    if message["role"] != "user":
        return []
    return [
        Result(
            part["tool_use_id"],
            part.get("content"),
            "anthropic",
            failed=bool(part.get("is_error")) or part.get("status") == "failed",
            running=part.get("status") == "running",
        )
        for part in _blocks(message, "tool_result")
    ]


def with_results(message: Json, contents: Mapping[int, Content]) -> Json:
    """The message with other content in some results, numbered as `results` lists them."""
    if message["role"] != "user":
        return {**message, "content": contents[0]}
    changes = {index: {"content": content} for index, content in contents.items()}
    return _with_blocks(message, "tool_result", changes)


def with_calls(message: Json, changed: list[Call]) -> Json:
    """The message with these ids and arguments, one for each that `calls` lists."""
    blocks = {
        index: {"id": call.id, "input": call.arguments}
        for index, call in enumerate(changed)
        if call.shape == "anthropic"
    }
    message = _with_blocks(message, "tool_use", blocks) if blocks else dict(message)
    rest = iter(changed[len(blocks) :])
    if message.get("tool_calls"):
        message["tool_calls"] = [_with_call(sent, next(rest)) for sent in message["tool_calls"]]
    if call := next(rest, None):
        message["function_call"] = _with_arguments(message["function_call"], call)
    return message


def result_items(message: Json) -> list[Json]:
    """What carries each result: the message itself, or its `tool_result` blocks."""
    return _blocks(message, "tool_result") if message["role"] == "user" else [message]


def answering(item: Json, call: Call) -> Json:
    """One of `result_items`, addressed to this call."""
    if call.shape == "anthropic":
        return {**item, "tool_use_id": call.id}
    return {**item, "tool_call_id": call.id} if item["role"] == "tool" else item


def stand_in(call: Call, text: str) -> Json:
    """A result item for a call that has none."""
    if call.shape == "anthropic":
        return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": True}
    if call.id == _BY_NAME + call.name:
        return {"role": "function", "name": call.name, "content": text}
    return {"role": "tool", "tool_call_id": call.id, "content": text}


def without_results(message: Json) -> Json | None:
    """What the message says beside its results, if anything."""
    if not results(message):
        return message
    if message["role"] != "user":
        return None
    own = [part for part in parts(message) if part["type"] != "tool_result"]
    return {**message, "content": own} if own else None


def _blocks(message: Json, kind: str) -> list[Json]:
    content = message.get("content")
    return [part for part in content if part["type"] == kind] if isinstance(content, list) else []


def _with_blocks(message: Json, kind: str, changes: Mapping[int, Json]) -> Json:
    content = list(message["content"])
    places = [place for place, part in enumerate(content) if part["type"] == kind]
    for index, fields in changes.items():
        content[places[index]] = {**content[places[index]], **fields}
    return {**message, "content": content}


def _with_call(sent: Json, call: Call) -> Json:
    if sent.get("function"):
        return {**sent, "id": call.id, "function": _with_arguments(sent["function"], call)}
    if isinstance(sent.get("custom"), dict):
        return {**sent, "id": call.id, "custom": {**sent["custom"], **call.arguments}}
    return {**sent, "id": call.id}


def _with_arguments(function: Json, call: Call) -> Json:
    text = call.arguments
    if not isinstance(text, str):
        text = json.dumps(text, ensure_ascii=False)
    return {**function, "arguments": text}
