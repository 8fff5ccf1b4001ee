"""Anthropic's Messages API, in which calls, results and thinking are blocks of a message."""

from collections.abc import Sequence
from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats.common import (
    ReadContent,
    made_by_code,
    mapping,
    media_kind,
    opaque,
    string,
)
from offturn.messages.parts import Call, Media, MediaKind, Part, Reasoning, Result

_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
BLOCK_TYPES = frozenset(
    (
        *("tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document"),
        *("search_result", "tool_reference", "container_upload", "compaction", "fallback"),
        *("tool_addition", "tool_removal", "mcp_tool_listing", *_SERVER_CALLS),
    )
)
SERVER_RESULT_SUFFIX = "_tool_result"
"""Each of the provider's own tools has a result type that ends so, and new ones keep coming."""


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
