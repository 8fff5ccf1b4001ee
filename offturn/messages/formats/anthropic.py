"""Anthropic's Messages API, in which calls, results and thinking are blocks of a message."""

import re
from collections.abc import Sequence
from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats.common import (
    ReadContent,
    made_by_code,
    mapping,
    media_kind,
    opaque,
    short_id,
    string,
)
from offturn.messages.formats.interface import Traits
from offturn.messages.parts import Call, Media, MediaKind, Part, Reasoning, Result

TRAITS = Traits(
    system_is_a_field=True,
    system_messages_join_the_field=True,
    must_start_with_user=True,
    results_share_a_message=True,
    max_bytes=30_000_000,
    max_images=100,
    max_images_if_large=20,
    bills_images_by_area=True,
    call_tokens=32,
)

_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
BLOCK_TYPES = frozenset(
    (
        *("tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document"),
        *("search_result", "browser_state", "tool_reference", "container_upload", "compaction"),
        *("fallback", "tool_addition", "tool_removal", "mcp_tool_listing", *_SERVER_CALLS),
    )
)
SERVER_RESULT_SUFFIX = "_tool_result"
"""Each of the provider's own tools has a result type that ends so, and new ones keep coming."""
RESULT_MEDIA: tuple[MediaKind, ...] = ("image", "document")

_MEDIA_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp", "application/pdf")
_NOT_IN_IDS = re.compile(r"[^A-Za-z0-9_-]")


def read_block(block: Json, read_content: ReadContent) -> Part:
    kind = block["type"]
    if kind == "tool_use":
        arguments = block.get("input")
        return Call(block["id"], block["name"], arguments, block, "anthropic", made_by_code(block))
    if kind == "tool_result":
        return _read_result(block, read_content)
    if kind in ("thinking", "redacted_thinking"):
        sealed = string(block.get("signature") or block.get("data"))
        return Reasoning(string(block.get("thinking")), block, "anthropic", sealed)
    if kind in ("image", "document"):
        return _read_media(block, kind)
    if kind in _SERVER_CALLS:
        return opaque(block, "anthropic", opens=string(block.get("id")))
    if kind == "compaction" and block.get("content"):
        return opaque(block, "anthropic", is_compaction=True, signed=bool(block.get("signature")))
    return opaque(block, "anthropic", closes=string(block.get("tool_use_id")))


def _read_result(block: Json, read_content: ReadContent) -> Result:
    content, status = block.get("content"), block.get("status")
    parts = read_content(content)
    return Result(
        block["tool_use_id"],
        parts,
        content,
        block,
        "anthropic",
        failed=bool(block.get("is_error")) or status == "failed",
        running=status == "running",
        # These blocks load tools, and the provider takes no text beside them.
        exact=any(part.raw["type"] == "tool_reference" for part in parts),
    )


def _read_media(block: Json, kind: MediaKind) -> Part:
    source = mapping(block.get("source"))
    if source.get("type") in ("text", "content"):
        return opaque(block, "anthropic")
    media_type = string(source.get("media_type"))
    data, url, title = string(source.get("data")), string(source.get("url")), block.get("title")
    kind = media_kind(media_type, kind)
    return Media(kind, block, "anthropic", media_type, data, url, string(title))


def text_block(text: str, role: str) -> Json:
    return {"type": "text", "text": text}


def change_call(call: Call, id: str, arguments: Any) -> Json:
    return {**call.raw, "id": id, "input": arguments}


def change_result(result: Result, content: str | Sequence[Part]) -> Json:
    blocks = content if isinstance(content, str) else [part.raw for part in content]
    return {**result.raw, "content": blocks}


def write_media(media: Media) -> Json | None:
    media_type = media.media_type.replace("image/jpg", "image/jpeg")
    if media.kind not in RESULT_MEDIA:
        return None
    if media.data and media_type in _MEDIA_TYPES:
        source = {"type": "base64", "media_type": media_type, "data": media.data}
    elif media.url:
        source = {"type": "url", "url": media.url}
    else:
        return None
    title = {"title": media.filename} if media.filename and media.kind == "document" else {}
    return {"type": media.kind, "source": source, **title}


def write_call(call: Call) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.parsed()}


def write_message(role: str, content: str | list[Json], calls: list[Json]) -> list[Json]:
    if calls and isinstance(content, str):
        content = [text_block(content, role)] if content else []
    blocks = [*content, *calls] if isinstance(content, list) else content
    return [{"role": role, "content": blocks}] if blocks else []


def write_result(call: Call, content: str | list[Json], failed: bool) -> Json:
    result = {"type": "tool_result", "tool_use_id": call.id, "content": content}
    return result | ({"is_error": True} if failed else {}) | _toolset(call)


def readdress(result: Result, call: Call) -> Json:
    return {**result.raw, "tool_use_id": call.id, **_toolset(call)}


def _toolset(call: Call) -> Json:
    """A computer or browser tool's result must name the same toolset as its call."""
    return {"toolset_name": name} if (name := call.raw.get("toolset_name")) else {}


def usable_id(id: str) -> str:
    return short_id(_NOT_IN_IDS.sub("_", id))


def write_tool(name: str, description: str, schema: Json) -> Json:
    return {"name": name, "description": description, "input_schema": schema}
