"""Writes a message in another provider's format.

Text, images, documents, calls and results carry over. Reasoning does not, since only the provider
that signed it can read it. Anything else becomes text or a note, and is reported.
"""

from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from offturn.jsonio import Json
from offturn.messages.formats import FORMATS, openai_chat
from offturn.messages.formats.common import without
from offturn.messages.formats.repair import FAILED_SILENTLY
from offturn.messages.message import Message, cached_on_message
from offturn.messages.pairing import same_reply
from offturn.messages.parts import (
    Call,
    Content,
    Format,
    Media,
    Opaque,
    Part,
    Reasoning,
    Result,
    Text,
)
from offturn.messages.speakers import is_labelled

MEDIA_FOLLOWS = "[The {kind} is in the next user message.]"
MEDIA_OF_RESULT = "[From the result of tool call {id}:]"

# Fields of a message that one format defines, and that the others refuse.
_OWN_FIELDS: dict[Format, frozenset[str]] = {
    "openai": frozenset((*openai_chat.OWN_FIELDS, *openai_chat.REASONING_FIELDS)),
    "anthropic": frozenset(("clear_at", "output_config")),
    "responses": frozenset(("type", "id", "status", "phase")),
}
_FOREIGN_FIELDS = {
    format: frozenset().union(*_OWN_FIELDS.values()) - own for format, own in _OWN_FIELDS.items()
}


class Converted(NamedTuple):
    """The messages that stand for one message in another format, with its results first."""

    messages: tuple[Message, ...]
    losses: tuple[str, ...] = ()
    """A phrase for each part that did not carry over, such as "reasoning was left out"."""


def convert(message: Message, format: Format) -> Converted:
    """Converts a message, once. One that suits the format already is given back itself."""
    return _CONVERTERS[format](message) or Converted((message,))


def convert_all(messages: Iterable[Message], format: Format) -> Iterator[tuple[int, Message]]:
    """Converts messages in order, and yields each new one with the index that it came from.

    The items of one Responses reply become one message, under the index of the first that is kept.
    """
    reply: list[tuple[int, Message]] = []
    previous = None
    for index, message in enumerate(messages):
        if reply and not (format != "responses" and previous and same_reply(previous, message)):
            yield from _joined(reply, format)
            reply = []
        converted = [(index, each) for each in convert(message, format).messages]
        if message.role == "assistant" and format != "responses":
            reply += converted
        else:
            yield from converted
        previous = message
    yield from _joined(reply, format)


def system_field(prompts: Sequence[Message], format: Format) -> Content:
    """Writes converted system messages as a request's own field for them."""
    if not prompts:
        return None
    if format == "responses":
        return "\n\n".join(text for prompt in prompts for text in prompt.texts)
    if len(prompts) == 1:
        return prompts[0].raw_content
    return [part.raw for prompt in prompts for part in prompt.content]


def result_content(parts: Sequence[Part], format: Format) -> str | list[Json]:
    """Writes parts of any kind as the content of a result."""
    if format == "anthropic" and parts and all(map(_is_search_result, parts)):
        return [without(part.raw, "cache_control") for part in parts]
    writer = _Writer(format)
    return [block for part in parts if (block := writer.result_block(part))] or ""


def _convert(format: Format, message: Message) -> Converted | None:
    """Returns None for a message that suits the format already."""
    if _suits(message, format):
        return None
    writer = _Writer(format)
    written = writer.message(message)
    return Converted(tuple(Message(raw, format) for raw in written), tuple(writer.losses))


_CONVERTERS = {format: cached_on_message(partial(_convert, format)) for format in FORMATS}


def _suits(message: Message, format: Format) -> bool:
    raw = message.raw
    if message.format == format == "responses" and "role" not in raw:
        return all(_fits(result, format) for result in message.results)
    if not raw.keys().isdisjoint(_FOREIGN_FIELDS[format]):
        return False
    if format == "anthropic" and raw.get("role") == "developer":
        return False
    if isinstance(message.raw_content, str) and message.parts == message.content:
        return True
    return all(_fits(part, format) for part in message.parts)


def _fits(part: Part, format: Format) -> bool:
    if isinstance(part, Text):
        if format == "responses":
            return part.format == format
        return part.format is None and (format == "anthropic" or "citations" not in part.raw)
    if isinstance(part, Result) and isinstance(part.content, list):
        return part.format == format and all(_fits(inner, format) for inner in part.parts)
    if isinstance(part, Media) and part.format is None:
        return format == "openai"
    return part.format in (None, format)


def _is_search_result(part: Part) -> bool:
    return isinstance(part, Opaque) and part.kind == "search_result"


class _Writer:
    """Writes parts in one format, and notes what it could not write."""

    def __init__(self, format: Format) -> None:
        self._name, self._format = format, FORMATS[format]
        self.losses: list[str] = []

    def message(self, message: Message) -> list[Json]:
        written: list[Json] = []
        displaced: list[Json] = []
        for result in message.results:
            written.append(self._result(result, displaced))
        role = "user" if message.role == "tool" else message.role
        own = [part for part in message.parts if not isinstance(part, Call | Result)]
        blocks = [*displaced, *filter(None, (self._block(part, role) for part in own))]
        if self._name == "anthropic":
            blocks, written = [*written, *blocks], []
        content: str | list[Json] = blocks
        if len(blocks) == 1 and blocks[0] == self._text(blocks[0].get("text", ""), role):
            content = blocks[0]["text"]
        if message.raw.get("role") == "developer" and self._name != "anthropic":
            role = message.raw["role"]
        if message.raw.get("name") and message.role == "user" and not is_labelled(message):
            self.losses.append("the name of a message's author was left out")
        calls = [self._call(call) for call in message.calls]
        return [*written, *self._format.write_message(role, content, calls)]

    def _call(self, call: Call) -> Json:
        return call.raw if call.format == self._name else self._format.write_call(call)

    def _result(self, result: Result, displaced: list[Json]) -> Json:
        """Writes a result. Media that only a user message can hold is added to `displaced`."""
        blocks, moved = [], []
        for part in result.parts:
            outside = isinstance(part, Media) and part.kind not in self._format.RESULT_MEDIA
            if isinstance(part, Media) and outside and (media := self._media(part)):
                moved.append(media)
                blocks.append(self._text(MEDIA_FOLLOWS.format(kind=part.kind), "tool"))
            elif block := self.result_block(part):
                blocks.append(block)
        if moved:
            displaced += [self._text(MEDIA_OF_RESULT.format(id=result.call_id), "user"), *moved]
        only_text = all("text" in block for block in blocks)
        content = "\n".join(block["text"] for block in blocks) if only_text else blocks
        if result.failed and not content:
            content = FAILED_SILENTLY
        call = Call(result.call_id, "", {}, {"id": result.call_id}, "openai")
        return self._format.write_result(call, content, result.failed)

    def result_block(self, part: Part) -> Json | None:
        if isinstance(part, Media) and part.kind not in self._format.RESULT_MEDIA:
            return self._note(part, "tool")
        if isinstance(part, Call):
            return self._text(f"call {part.name} {part.parsed()}", "tool")
        if isinstance(part, Result):
            return self._text(part.text, "tool") if part.text.strip() else None
        if isinstance(part, Opaque) and part.kind != "document":
            return self._as_text(part, "tool")
        return None if isinstance(part, Reasoning) else self._block(part, "tool")

    def _block(self, part: Part, role: str) -> Json | None:
        if isinstance(part, Text):
            return None if part.is_blank else self._text(part.text, role)
        if isinstance(part, Media):
            takes_media = role != "assistant" and role != "system"
            return (takes_media and self._media(part)) or self._note(part, role)
        if part.format == self._name and "type" in part.raw:
            return without(part.raw, "cache_control")
        if isinstance(part, Opaque):
            return self._as_text(part, role)
        self.losses.append("reasoning was left out")
        return None

    def _media(self, media: Media) -> Json | None:
        if media.format == self._name:
            return without(media.raw, "cache_control")
        if media.media_type.startswith("text/"):
            return self._text(_decoded(media), "user")
        return self._format.write_media(media)

    def _note(self, media: Media, role: str) -> Json:
        self.losses.append(f"{media.kind} was replaced by a note")
        label = " ".join(filter(None, (media.kind, media.filename, media.url[:500])))
        return self._text(f"[{label}: cannot be shown here]", role)

    def _as_text(self, part: Opaque, role: str) -> Json | None:
        """Keeps the words of a part that the format lacks, unless it only configures a provider."""
        if not part.text.strip() or role == "system":
            self.losses.append(f"{part.kind} was left out")
            return None
        self.losses.append(f"{part.kind} was turned into text")
        return self._text(f"[{part.kind}] {part.text}", role)

    def _text(self, text: str, role: str) -> Json:
        return self._format.text_block(text, role)


def _decoded(media: Media) -> str:
    try:
        return b64decode(media.data).decode(errors="replace").strip() or "[An empty file.]"
    except ValueError:
        return media.data


def _joined(reply: list[tuple[int, Message]], format: Format) -> list[tuple[int, Message]]:
    if len(reply) < 2:
        return reply
    parts = [part for _, message in reply for part in message.parts]
    own = [part for part in parts if not isinstance(part, Call) and "type" in part.raw]
    calls = [part.raw for part in parts if isinstance(part, Call)]
    texts = [part.text for part in own if isinstance(part, Text)]
    content = "\n\n".join(texts) if len(texts) == len(own) else [part.raw for part in own]
    (joined,) = FORMATS[format].write_message("assistant", content, calls)
    return [(reply[0][0], Message(joined, format))]
