"""Tool definitions and their sizes, and the calls and results of a single tool, in each format."""

import json
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from offturn.jsonio import Json
from offturn.messages.encoding import encode
from offturn.messages.formats import FORMATS
from offturn.messages.formats.common import mapping, string
from offturn.messages.formats.conversion import result_content
from offturn.messages.formats.marks import unmarked
from offturn.messages.formats.validity import check_message
from offturn.messages.message import parse
from offturn.messages.parts import Call, Format, Part

DEFAULT_NAMESPACE = "functions"
"""Where OpenAI's models find the tools that are in no other namespace."""


# The sizes are round figures from the vendors' docs and from recorded usage. They vary by model,
# and the first usage that a session reports corrects them.

# Each provider explains tools to its model once, however many there are.
_ANTHROPIC_INSTRUCTIONS = 500
_OPENAI_INSTRUCTIONS = 16
_OPENAI_FUNCTION = 8

# The provider's own tools, by the start of their type. Anthropic's types end in a date.
_ANTHROPIC_TOOLS = {
    "bash": 250,
    "text_editor": 700,
    "computer": 1200,
    "web_search": 1700,
    "code_execution": 4100,
    "tool_search": 200,
    "advisor": 600,
}
_OPENAI_TOOLS = {"web_search": 4400, "code_interpreter": 1500, "tool_search": 500, "image": 400}
_OTHER_TOOL = 1000

_UNSHOWN_KEYS = frozenset(("required", "additionalProperties", "strict", "$schema", "title"))


def write_tool(format: Format, name: str, description: str, schema: Json) -> Json:
    """Writes the definition of a function, for the `tools` of a request in that format."""
    return FORMATS[format].write_tool(name, description, schema)


def tool_names(tools: Iterable[Json]) -> list[str]:
    """Returns the names that a model can call, including those in a namespace or an MCP server."""
    return list(filter(None, _names(tools)))


def _names(tools: Iterable[Json | str]) -> Iterator[str]:
    for tool in tools:
        fields = mapping(tool)
        inner = mapping(fields.get("function") or fields.get("custom")) or fields
        members = fields.get("tools") or fields.get("allowed_tools")
        if isinstance(members, list):
            yield from _names(members)
        else:
            yield string(inner.get("name")) or string(tool)


def full_name(named: Json) -> str:
    """Returns the name in a tool's definition or call, after its namespace if it has one."""
    inner = mapping(named.get("function") or named.get("custom")) or named
    namespace, name = string(named.get("namespace")), string(inner.get("name"))
    return name if namespace in ("", DEFAULT_NAMESPACE) else f"{namespace}.{name}"


def full_names(tools: Iterable[Json]) -> list[str]:
    """Returns the `full_name` of each tool that the caller runs."""
    names: list[str] = []
    for tool in tools:
        members = tool.get("tools") if tool.get("type") == "namespace" else None
        inside = [{**mapping(each), "namespace": tool.get("name")} for each in members or ()]
        names += map(full_name, inside or [tool])
    return names


def tools_hash(tools: Iterable[Json]) -> str:
    """Returns a hash of the tools as the cached prefix has them: unmarked, and none deferred."""
    loaded = [unmarked(tool) for tool in tools if not tool.get("defer_loading")]
    return sha256(encode(loaded).data).hexdigest()[:24]


def read_call(raw: Json) -> Call | None:
    """Reads one call on its own: a `tool_use` block, a chat tool call or a Responses item."""
    holder = raw
    if raw.get("type") == "tool_use":
        holder = {"role": "assistant", "content": [raw]}
    elif "call_id" not in raw:
        holder = {"role": "assistant", "tool_calls": [raw]}
    try:
        return next(iter(parse(check_message(holder)).calls), None)
    except ValueError:
        return None


def write_result(call: Call, content: str | Sequence[Part], *, failed: bool = False) -> Json:
    """Writes the answer to a call in the call's own format.

    The parts may come from any format. One that a result cannot hold becomes text or a note, and
    Anthropic's `search_result` blocks stay so only if nothing else is beside them.
    """
    blocks = content if isinstance(content, str) else result_content(content, call.format)
    return FORMATS[call.format].write_result(call, blocks, failed)


class ShownTools(NamedTuple):
    """What a provider shows its model for a request's `tools`, so that it can be counted."""

    text: str
    """Text of about the size that the model reads for the functions."""
    overhead: int
    """The tokens that the provider adds: its instructions for tools, and its own tools."""


def describe_tools(tools: Sequence[Json]) -> ShownTools:
    """Describes tools in any format. One that is deferred costs nothing until it is loaded."""
    loaded = [tool for tool in tools if not tool.get("defer_loading")]
    if any("input_schema" in tool or string(tool.get("type"))[-8:].isdigit() for tool in tools):
        functions = [tool for tool in loaded if "input_schema" in tool]
        shown = [{k: tool.get(k) for k in tool if k != "cache_control"} for tool in functions]
        own = sum(_own_tool(t, _ANTHROPIC_TOOLS) for t in loaded if "input_schema" not in t)
        text = "\n".join(json.dumps(tool, ensure_ascii=False) for tool in shown)
        return ShownTools(text, _ANTHROPIC_INSTRUCTIONS + own)
    lines: list[str] = []
    overhead = _OPENAI_INSTRUCTIONS
    for tool in loaded:
        fields = mapping(tool.get("function") or tool.get("custom")) or tool
        if "name" in fields or "parameters" in fields:
            lines += _words({key: value for key, value in fields.items() if key != "type"})
            overhead += _OPENAI_FUNCTION
        else:
            overhead += _own_tool(tool, _OPENAI_TOOLS)
    return ShownTools(",\n".join(lines), overhead)


def _own_tool(tool: Json, sizes: dict[str, int]) -> int:
    kind = string(tool.get("type"))
    return next((size for start, size in sizes.items() if kind.startswith(start)), _OTHER_TOOL)


def _words(schema: Any) -> Iterator[str]:
    """OpenAI shows a schema as a type declaration, which has its names and values but no keys."""
    if isinstance(schema, dict):
        for key, value in schema.items():
            if key == "properties" and isinstance(value, dict):
                for name, inner in value.items():
                    yield f"{name}: {' // '.join(_words(inner))}"
            elif key not in _UNSHOWN_KEYS and value != "object":
                yield from _words(value)
    elif isinstance(schema, list):
        for inner in schema:
            yield from _words(inner)
    elif schema is not None:
        yield str(schema)
