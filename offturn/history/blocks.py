"""Content blocks: what a provider refuses, what it signs, and what is more than text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from offturn.history import tools
from offturn.history.messages import is_text, parts
from offturn.jsonio import Json

_THINKING = ("thinking", "redacted_thinking")
_MEDIA = ("image", "image_url", "input_image", "input_audio", "file", "input_file", "document")
_OPAQUE_FIELDS = ("signature", "encrypted_content", "encrypted_index", "data", "file_data")
_SURROGATE = re.compile("[\ud800-\udfff]")

_IMAGE_TOKENS = 1600  # About the most that providers charge once they have scaled an image down.
_FILE_CHARACTERS_A_TOKEN = 50
_SEALED_CHARACTERS_A_TOKEN = 5

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def unmarked(message: Json) -> Json:
    """The message without `meta` and cache marks, which makes no difference to a model."""
    bare = _without_marks(message)
    bare.pop("meta", None)
    return bare


def _without_marks(holder: Json) -> Json:
    bare = {name: value for name, value in holder.items() if name != "cache_control"}
    for name in ("content", "tool_calls", "source"):
        if isinstance(inner := bare.get(name), dict):
            bare[name] = _without_marks(inner)
        elif isinstance(inner, list):
            bare[name] = [_without_marks(x) if isinstance(x, dict) else x for x in inner]
    return bare


def sendable(message: Json) -> Json | None:
    """The message less what providers refuse, or None if that leaves nothing to say."""
    if message["role"] in ("tool", "function"):
        return {**message, "content": _filled(message.get("content")) or ""}
    if isinstance(message.get("content"), list):
        misplaced = {"assistant": ("tool_result",), "user": ("tool_use",)}
        wrong = misplaced.get(message["role"], ("tool_use", "tool_result"))
        kept = [
            _filled_result(part) for part in _filled(parts(message)) if part["type"] not in wrong
        ]
        message = {**message, "content": kept or None}
    if "tool_calls" in message and (message["tool_calls"] == [] or message["role"] != "assistant"):
        message = {name: value for name, value in message.items() if name != "tool_calls"}
    if made := tools.calls(message):
        if len({call.shape for call in made}) > 1:
            # Adapters repeat `tool_calls` as blocks. One set of results cannot answer both.
            own = [part for part in parts(message) if part["type"] != "tool_use"]
            return sendable({**message, "content": own})
        if all(map(_well_formed, made)):
            return message
        mended = [c if _well_formed(c) else c._replace(arguments=c.parsed()) for c in made]
        return tools.with_calls(message, mended)
    if message.get("audio") or any(not is_thinking(part) for part in _filled(parts(message))):
        return message
    refusal = message.get("refusal")
    return {**message, "content": refusal} if isinstance(refusal, str) and refusal.strip() else None


def _filled(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    return [p for p in content if not is_text(p) or (p["text"] and not p["text"].isspace())]


def _filled_result(part: Json) -> Json:
    if part["type"] != "tool_result":
        return part
    content = _filled(part.get("content"))
    if content and not (isinstance(content, str) and content.isspace()):
        return {**part, "content": content}
    if part.get("is_error") or part.get("status") == "failed":
        return {**part, "content": "[The call failed with no output.]"}
    return {**part, "content": ""} if "content" in part else part


def _well_formed(call: tools.Call) -> bool:
    if call.shape == "anthropic":
        return isinstance(call.arguments, dict)
    return isinstance(call.arguments, str) and tools.parse_json(call.arguments) is not None


def encoded(value: Any) -> tuple[Any, bytes]:
    """The value with lone surrogates replaced, which UTF-8 cannot carry, and its JSON."""
    text = _encode(value)
    try:
        return value, text.encode()
    except UnicodeEncodeError:
        text = _SURROGATE.sub("\ufffd", text)
        return json.loads(text), text.encode()


def is_thinking(part: Json) -> bool:
    return part["type"] in _THINKING


def has_thinking(message: Json) -> bool:
    return isinstance(message.get("content"), list) and any(map(is_thinking, message["content"]))


def without_thinking(message: Json) -> Json:
    if not has_thinking(message):
        return message
    return {**message, "content": [p for p in parts(message) if not is_thinking(p)] or None}


def compactions(message: Json) -> list[Json]:
    """The blocks in which Anthropic's own compaction has summarised what came before."""
    return [part for part in parts(message) if part["type"] == "compaction" and part.get("content")]


def is_media(part: Json) -> bool:
    source = part.get("source")
    readable = isinstance(source, dict) and source.get("type") in ("text", "content")
    return part["type"] in _MEDIA and not readable


def charged(content: Any) -> Iterator[str | int]:
    """What a provider charges for in this content: texts, and token guesses for the rest."""
    if isinstance(content, str):
        yield content
    for part in content if isinstance(content, list) else ():
        if is_text(part):
            yield part["text"]
        elif part["type"] == "tool_result":
            yield 4
            yield from charged(part.get("content"))
        elif part["type"] == "tool_use":
            continue  # Counted with the other shape's calls.
        elif "image" in part["type"] and is_media(part):
            yield _IMAGE_TOKENS
        elif is_media(part):
            yield max(_IMAGE_TOKENS, len(_encode(part)) // _FILE_CHARACTERS_A_TOKEN)
        elif part["type"] == "thinking":
            # The text may be a summary or empty; the signature holds all that was thought.
            text, sealed = str(part.get("thinking") or ""), len(str(part.get("signature")))
            yield text if len(text) > sealed else sealed // _SEALED_CHARACTERS_A_TOKEN
        else:
            yield from _leaves(part)


def _leaves(value: Any, name: str = "") -> Iterator[str | int]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, name)
    elif not isinstance(value, str):
        yield 2
    elif name in _OPAQUE_FIELDS and " " not in value[:200]:
        yield len(value) // _SEALED_CHARACTERS_A_TOKEN
    else:
        yield value


def readable(content: Any) -> str:
    """Content as text for a summariser, without thinking, calls and results."""
    if not isinstance(content, list):
        return content or ""
    said = []
    for part in content:
        if is_text(part):
            said.append(part["text"])
        elif is_media(part):
            said.append(f"[{part['type']}]")
        elif not is_thinking(part) and part["type"] not in ("tool_use", "tool_result"):
            said.append(" ".join(leaf for leaf in _leaves(part) if isinstance(leaf, str)))
    return "\n".join(said)


def input_tokens(usage: Json) -> int | None:
    """The size of the request in either provider's usage object, if it tells."""
    server_calls = usage.get("server_tool_use")
    iterations = usage.get("iterations")
    # A server tool makes the provider read the context several times, and it reports the sum.
    if isinstance(server_calls, dict) and any(server_calls.values()):
        return None
    if isinstance(iterations, list) and len(iterations) > 1:
        return None
    names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    counts = [
        usage.get(name) for name in (("prompt_tokens",) if usage.get("prompt_tokens") else names)
    ]
    return int(sum(n for n in counts if isinstance(n, int | float) and 0 < n < 1e9)) or None
