"""What the formats share: text blocks, data URLs, and the words inside an unknown block."""

import json
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any

from offturn.jsonio import Json
from offturn.messages.parts import Format, Media, MediaKind, Opaque, Part

ReadContent = Callable[[Any], tuple[Part, ...]]
"""Reads a string or a list of blocks, in whichever format they are."""

_SEALED_FIELDS = frozenset(
    (
        *("signature", "thought_signature", "fingerprint", "data", "file_data"),
        *("encrypted_content", "encrypted_index", "encrypted_stdout"),
    )
)
_LABELS = frozenset(
    ("type", "id", "call_id", "tool_use_id", "status", "role", "media_type", "cache_control")
)
_LONGEST_WORD = 1000
_LONGEST_ID = 64
_MEDIA_KINDS: dict[str, MediaKind] = {"image": "image", "audio": "audio", "video": "video"}


def string(value: Any) -> str:
    """Returns the value if it is a string, since stored messages may hold anything in a field."""
    return value if isinstance(value, str) else ""


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def without(holder: Json, *names: str) -> Json:
    return {name: value for name, value in holder.items() if name not in names}


def json_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def short_id(id: str) -> str:
    """Returns an id within the 64 characters that providers allow, and as distinct as before."""
    if len(id) <= _LONGEST_ID:
        return id or "call"
    return f"{id[:23]}_{sha256(id.encode(errors='replace')).hexdigest()[:16]}"


def said_to_fail(content: str | list[Json], text_block: Json) -> str | list[Json]:
    """Says in words that a call failed, for a format that has no field for it."""
    if isinstance(content, list):
        return [{**text_block, "text": "Error:"}, *content]
    return content if "error" in content[:40].lower() or content[:1] == "[" else f"Error: {content}"


def made_by_code(call: Json) -> bool:
    """Whether a call or result names a `caller` other than the model itself."""
    return string(mapping(call.get("caller")).get("type")) not in ("", "direct")


def media_kind(media_type: str, default: MediaKind) -> MediaKind:
    return _MEDIA_KINDS.get(media_type.partition("/")[0], default)


def media_at(
    url: Any,
    kind: MediaKind,
    raw: Json,
    format: Format | None,
    *,
    filename: Any = "",
    detail: Any = "",
) -> Media:
    """Reads media that is given as a link, as a data URL or as bare base64."""
    url, media_type, data = string(url), "", ""
    start = 0
    if url.startswith("data:"):
        start = url.find(",") + 1 or len(url)
        url, data, media_type = "", url, url[5:start].rstrip(",").partition(";")[0].lower()
    elif ":" not in url[:16]:
        url, data = "", url
    kind = media_kind(media_type, kind)
    return Media(kind, raw, format, media_type, data, url, string(filename), detail == "low", start)


def url_of(media: Media) -> str:
    """Returns the media's link, or its data as a data URL."""
    return f"data:{media.media_type};base64,{media.data}" if media.data else media.url


def opaque(raw: Json, format: Format | None, **links: Any) -> Opaque:
    words = " ".join(value for value, is_sealed in strings(raw) if not is_sealed)
    return Opaque(string(raw.get("type")), raw, format, words, **links)


def strings(value: Any, name: str = "") -> Iterator[tuple[str, bool]]:
    """Yields each string in a value but its labels, and whether it is encrypted or binary data."""
    if name in _LABELS:
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from strings(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from strings(inner, name)
    elif isinstance(value, str) and value:
        unbroken = " " not in value[:_LONGEST_WORD] and "\n" not in value[:_LONGEST_WORD]
        is_data = name in _SEALED_FIELDS or (len(value) > _LONGEST_WORD and value.isascii())
        yield value, unbroken and is_data
