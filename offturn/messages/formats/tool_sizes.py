"""What a provider shows its model for a request's `tools`, so that it can be counted.

The fixed sizes are round figures from the vendors' docs and from recorded usage. They vary by
model, and the first usage that a session reports corrects them.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from offturn.jsonio import Json
from offturn.messages.formats.common import mapping, string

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


class ShownTools(NamedTuple):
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
