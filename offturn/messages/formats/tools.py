"""Tool definitions, and the calls and results of a single tool, in each format."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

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
