"""OpenAI's Chat Completions, and the fields that compatible servers add to it.

Calls and reasoning are fields of an assistant message, and each result is a message of its own.
"""

from collections.abc import Sequence
from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats.common import (
    ReadContent,
    json_text,
    mapping,
    media_at,
    said_to_fail,
    short_id,
    string,
    strings,
    url_of,
    without,
)
from offturn.messages.formats.interface import Traits
from offturn.messages.parts import Call, Media, MediaKind, Opaque, Part, Reasoning, Result

TRAITS = Traits(reasoning_is_a_field=True, call_ids_may_repeat=True)

_LINKED_MEDIA: dict[str, MediaKind] = {
    "image_url": "image",
    "video_url": "video",
    "input_video": "video",
    "audio_url": "audio",
}
BLOCK_TYPES = frozenset((*_LINKED_MEDIA, "input_audio", "file", "refusal"))

RESULT_MEDIA: tuple[MediaKind, ...] = ()
RESULT_ROLES = ("tool", "function")
OWN_FIELDS = ("name", "refusal", "audio", "tool_calls", "function_call", "extra_content")
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
_GEMINI_FIELD = "extra_content"
# Gemini refuses a call in the open turn that has no signature, but takes this one in its place.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}

# The older function calls have no ids: a result names its function instead.
_BY_NAME = "function:"


def read_block(block: Json, read_content: ReadContent) -> Part:
    kind = block["type"]
    if kind == "refusal":
        return Opaque(kind, block, None, string(block.get("refusal")))
    inner = block.get(kind)
    fields = mapping(inner)
    if kind == "input_audio" and not fields:
        return media_at(block.get("audio_url"), "audio", block, "responses")
    if kind == "input_audio":
        media_type = f"audio/{string(fields.get('format'))}"
        return Media("audio", block, "openai", media_type, string(fields.get("data")))
    if kind == "file" and fields:
        data, filename = fields.get("file_data"), fields.get("filename")
        return media_at(data, "document", block, "openai", filename=filename)
    url = fields.get("url") or fields.get("data") or inner or block.get("data")
    media_kind = _LINKED_MEDIA.get(kind, "document")
    return media_at(url, media_kind, block, "openai", detail=fields.get("detail"))


def read_result(message: Json, read_content: ReadContent) -> Result:
    by_id = message["role"] == "tool"
    call_id = message["tool_call_id"] if by_id else f"{_BY_NAME}{message.get('name')}"
    content = message.get("content")
    return Result(call_id, read_content(content), content, message, "openai")


def read_calls(message: Json) -> list[Call]:
    calls = []
    for call in message.get("tool_calls") or ():
        if function := call.get("function"):
            name, arguments = function["name"], function.get("arguments")
        else:
            custom = mapping(call.get("custom"))
            name, arguments = str(custom.get("name")), {"input": custom.get("input")}
        calls.append(Call(call["id"], name, arguments, call, "openai"))
    if isinstance(function := message.get("function_call"), dict):
        name = str(function.get("name"))
        calls.append(Call(_BY_NAME + name, name, function.get("arguments"), function, "openai"))
    return calls


def read_reasoning(message: Json) -> list[Reasoning]:
    """Reads the reasoning fields as one part, since servers repeat the same words in several."""
    fields = {name: message[name] for name in REASONING_FIELDS if message.get(name)}
    if _is_signed(message):
        fields[_GEMINI_FIELD] = message[_GEMINI_FIELD]
    on_calls = [call[_GEMINI_FIELD] for call in message.get("tool_calls") or () if _is_signed(call)]
    if not fields and not on_calls:
        return []
    found = [list(strings(value)) for value in (*fields.values(), on_calls)]
    text = max(("\n".join(s for s, is_sealed in each if not is_sealed) for each in found), key=len)
    sealed = max(("".join(s for s, is_sealed in each if is_sealed) for each in found), key=len)
    return [Reasoning(text, fields, "openai", sealed, signed=bool(sealed))]


def _is_signed(holder: Json) -> bool:
    extra = mapping(holder.get(_GEMINI_FIELD))
    return "thought_signature" in mapping(extra.get("google")) and extra != _NO_SIGNATURE


def with_signature_on_call(message: Json) -> Json:
    """Moves Gemini's signature to the first call, where it must be, if a stream sent it apart."""
    calls = message.get("tool_calls")
    if not calls or not _is_signed(message) or any(map(_is_signed, calls)):
        return message
    first = {**calls[0], _GEMINI_FIELD: message[_GEMINI_FIELD]}
    return {**without(message, _GEMINI_FIELD), "tool_calls": [first, *calls[1:]]}


def replace_field(message: Json, part: Part, changed: Json | None) -> Json:
    """Returns the message with a call or its reasoning changed, or removed if given None."""
    if isinstance(part, Reasoning):
        rest = without(message, *part.raw)
        if made := message.get("tool_calls"):
            unsigned = {_GEMINI_FIELD: _NO_SIGNATURE}
            rest["tool_calls"] = [call | unsigned if _is_signed(call) else call for call in made]
        return rest | (changed or {})
    if part.raw is message.get("function_call"):
        return (
            {**message, "function_call": changed} if changed else without(message, "function_call")
        )
    calls = [changed if call is part.raw else call for call in message["tool_calls"]]
    kept = [call for call in calls if call is not None]
    return {**message, "tool_calls": kept} if kept else without(message, "tool_calls")


def text_block(text: str, role: str) -> Json:
    return {"type": "text", "text": text}


def change_call(call: Call, id: str, arguments: Any) -> Json:
    raw = call.raw
    if raw.get("function"):
        return {**raw, "id": id, "function": {**raw["function"], "arguments": json_text(arguments)}}
    if isinstance(raw.get("custom"), dict):
        return {**raw, "id": id, "custom": {**raw["custom"], "input": "", **arguments}}
    return {**raw, "id": id} if "id" in raw else {**raw, "arguments": json_text(arguments)}


def change_result(result: Result, content: str | Sequence[Part]) -> Json:
    blocks = content if isinstance(content, str) else [part.raw for part in content]
    return {**result.raw, "content": blocks}


def write_media(media: Media) -> Json | None:
    if media.kind == "image" and (url := url_of(media)):
        detail = {"detail": "low"} if media.low_detail else {}
        return {"type": "image_url", "image_url": {"url": url, **detail}}
    if media.kind == "document" and media.data:
        file = {"filename": media.filename or "document.pdf", "file_data": url_of(media)}
        return {"type": "file", "file": file}
    codec = media.media_type.removeprefix("audio/").replace("mpeg", "mp3")
    if media.data and codec in ("wav", "mp3"):
        return {"type": "input_audio", "input_audio": {"data": media.data, "format": codec}}
    return None


def write_call(call: Call) -> Json:
    function = {"name": call.name, "arguments": json_text(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}


def write_message(role: str, content: str | list[Json], calls: list[Json]) -> list[Json]:
    if calls:
        return [{"role": role, "content": content or None, "tool_calls": calls}]
    return [{"role": role, "content": content}] if content else []


def write_result(call: Call, content: str | list[Json], failed: bool) -> Json:
    if failed:
        content = said_to_fail(content, text_block("", "tool"))
    if "id" not in call.raw and call.id.startswith(_BY_NAME):
        return {"role": "function", "name": call.name, "content": content}
    return {"role": "tool", "tool_call_id": call.id, "content": content}


def readdress(result: Result, call: Call) -> Json:
    return {**result.raw, "tool_call_id": call.id} if result.raw["role"] == "tool" else result.raw


def usable_id(id: str) -> str:
    # LiteLLM carries Gemini's signature in the id, and takes it out before the provider sees it.
    return id if "__thought__" in id or id.startswith(_BY_NAME) else short_id(id)


def write_tool(name: str, description: str, schema: Json) -> Json:
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}
