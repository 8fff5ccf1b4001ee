"""Reads a message in any format, or in a mixture of them, as adapters often send.

The formats name their blocks differently, so each block tells which format it is in.
"""

from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats import FORMATS, anthropic, openai_chat, openai_responses
from offturn.messages.formats.common import mapping, media_at, opaque, string
from offturn.messages.parts import Format, Media, Part, Role, Text

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
TEXT_FORMATS: dict[str, Format | None] = {"text": None} | dict.fromkeys(
    openai_responses.TEXT_TYPES, "responses"
)

_READERS = {kind: each.read_block for each in FORMATS.values() for kind in each.BLOCK_TYPES}


def read_role(raw: Json) -> Role:
    return ROLES[raw["role"]] if "role" in raw else openai_responses.role_of(raw)


def read_content(content: Any) -> tuple[Part, ...]:
    """Reads a string or a list of blocks."""
    if isinstance(content, str):
        return (Text(content, {"type": "text", "text": content}),)
    return tuple(map(_read_block, content)) if isinstance(content, list) else ()


def read_own_content(raw: Json) -> tuple[Part, ...]:
    """Reads a message's `content`, unless the whole message is one part, such as a result."""
    if openai_responses.is_item(raw) or raw["role"] in openai_chat.RESULT_ROLES:
        return ()
    return read_content(raw.get("content"))


def read_parts(raw: Json, content: tuple[Part, ...]) -> tuple[Part, ...]:
    """Returns all the parts of a message, given what `read_own_content` found in it."""
    if openai_responses.is_item(raw):
        return (openai_responses.read_item(raw, read_content),)
    if raw["role"] in openai_chat.RESULT_ROLES:
        return (openai_chat.read_result(raw, read_content),)
    if raw["role"] == "assistant" and (len(raw) > 2 or "content" not in raw):
        return (*openai_chat.read_reasoning(raw), *content, *openai_chat.read_calls(raw))
    return content


def read_format(raw: Json, parts: tuple[Part, ...]) -> Format | None:
    """Says which format a message is in, or None if it could be in more than one."""
    found = next((part.format for part in reversed(parts) if part.format), None)
    return found or ("responses" if "phase" in raw else None)


def is_commentary(raw: Json, block: Json) -> bool:
    return "commentary" in (raw.get("phase"), block.get("phase"))


def _read_block(block: Json) -> Part:
    kind = block["type"]
    if kind in TEXT_FORMATS:
        return Text(block["text"], block, TEXT_FORMATS[kind])
    if reader := _READERS.get(kind):
        return reader(block, read_content)
    if kind.endswith(anthropic.SERVER_RESULT_SUFFIX):
        return anthropic.read_block(block, read_content)
    return _read_other_media(block) or opaque(block, None)


def _read_other_media(block: Json) -> Media | None:
    """Compatible servers take audio and video in blocks of their own, which are not text."""
    kind = block["type"]
    if "video" not in kind and "audio" not in kind:
        return None
    holder = mapping(block.get(kind)) or mapping(block.get("source")) or block
    given = (string(holder.get(name)) for name in ("data", "base64", "url", kind))
    url = next(filter(None, given), "")
    return media_at(url, "video" if "video" in kind else "audio", block, None)
