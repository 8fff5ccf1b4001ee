"""A message as the rules see it: typed parts over the JSON that was sent."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

from offturn.cached import cached_property
from offturn.jsonio import Json
from offturn.messages.formats import DEFAULT_FORMAT, FORMATS, marks, openai_chat, reading
from offturn.messages.parts import (
    Call,
    Content,
    Format,
    Media,
    Opaque,
    Part,
    Reasoning,
    Result,
    Role,
    Text,
    nested,
)

T = TypeVar("T")
M = TypeVar("M", "Message", Call)

HIDDEN_ID = "offturn:hidden"
"""The `meta.id` that all messages of hidden rounds share, so that its index finds them."""

_ITSELF = object()


def cached_on_message(work: Callable[[M], T]) -> Callable[[M], T]:
    """Keeps a pure function's result on its message or call, and so for as long as that lasts.

    A message never keeps itself, since only a full garbage collection would then free it.
    """
    key = f"cached {id(work)}"

    @wraps(work)
    def cached(message: M) -> T:
        results: dict[str, Any] = message.__dict__
        if key not in results:
            made = work(message)
            results[key] = _ITSELF if made is message else made
        result: T = results[key]
        return message if result is _ITSELF else result  # type: ignore[return-value]

    return cached


@dataclass(frozen=True)
class Message:
    """One chat message, or one item of the Responses API.

    Each view of it is worked out on first use and then kept, so nobody may change `raw`. The
    `with_` and `without_` methods return another message and leave every other field as it was.
    """

    raw: Json
    """The message exactly as it was sent, which is what is stored and served."""
    declared_format: Format | None = None
    """The format that its sender named, if any."""

    @cached_property
    def role(self) -> Role:
        """Who it is from. A developer counts as `system`, and an item by who wrote it.

        Results come in `tool` messages, or in Anthropic's format in `user` messages.
        """
        return reading.read_role(self.raw)

    @property
    def is_system(self) -> bool:
        return self.role == "system"

    @property
    def is_plain(self) -> bool:
        """Whether it is only a string from the user or the assistant. This reads no part."""
        raw = self.raw
        is_bare = len(raw) - ("meta" in raw) == 2 and isinstance(raw.get("content"), str)
        return is_bare and raw.get("role") in ("user", "assistant")

    @cached_property
    def format(self) -> Format | None:
        """The format that it is written in, or None if it is plain enough for more than one."""
        return reading.read_format(self.raw, self.parts) or self.declared_format

    def meta(self, field: str) -> str | None:
        """Returns a field of the gateway's `meta`, such as the platform's `id` or the `author`."""
        value = (self.raw.get("meta") or {}).get(field)
        return None if value is None else str(value)

    @property
    def author(self) -> str | None:
        """Who wrote it, in a group: its `name`, or else the `author` in its `meta`."""
        name = self.raw.get("name")
        return name if name and isinstance(name, str) else self.meta("author")

    @property
    def is_pinned(self) -> bool:
        """Whether `meta.pin` asks for it to stay in every context, word for word."""
        return bool((self.raw.get("meta") or {}).get("pin"))

    @property
    def is_hidden(self) -> bool:
        """Whether it belongs to a reply for which the proxy answered calls of its own tools."""
        return self.meta("id") == HIDDEN_ID

    @cached_property
    def content(self) -> tuple[Part, ...]:
        """The parts that are blocks of its content, and not fields or the message as a whole."""
        return reading.read_own_content(self.raw)

    @property
    def raw_content(self) -> Content:
        """Its content as it was sent, for handing back to a caller."""
        return self.raw.get("content")

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        return reading.read_parts(self.raw, self.content)

    @property
    def texts(self) -> list[str]:
        """Its own text parts, without those inside its results."""
        content = self.raw.get("content")
        if isinstance(content, str) and self.role != "tool":
            return [content]
        return [part.text for part in self.content if isinstance(part, Text)]

    @property
    def text(self) -> str:
        return "\n".join(self.texts)

    @property
    def answer_texts(self) -> list[str]:
        """Its own text parts, without the commentary that a model writes while it works."""
        texts = (part for part in self.content if isinstance(part, Text))
        return [part.text for part in texts if not reading.is_commentary(self.raw, part.raw)]

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        if self.role != "assistant":
            return ()
        return tuple([part for part in self.parts if isinstance(part, Call)])

    @cached_property
    def results(self) -> tuple[Result, ...]:
        if self.role not in ("user", "tool"):
            return ()
        return tuple([part for part in self.parts if isinstance(part, Result)])

    @property
    def has_results(self) -> bool:
        """Whether it answers a call. For most messages this reads no part."""
        role = self.role
        if role == "user" and isinstance(self.raw.get("content"), list):
            return bool(self.results)
        return role == "tool"

    @cached_property
    def media(self) -> tuple[Media, ...]:
        """Its media in order, including what is inside its results."""
        return tuple([part for part in nested(self.parts) if isinstance(part, Media)])

    @cached_property
    def has_signed_reasoning(self) -> bool:
        return any(isinstance(part, Reasoning) and part.signed for part in self.parts)

    @cached_property
    def compactions(self) -> tuple[Opaque, ...]:
        """The parts in which the provider has summarised what came before."""
        return tuple([p for p in self.parts if isinstance(p, Opaque) and p.is_compaction])

    @property
    @cached_on_message
    def unmarked(self) -> "Message":
        """The message without `meta` and cache marks, which make no difference to a model."""
        return self.with_raw(marks.unmarked(self.raw))

    def with_raw(self, raw: Json) -> "Message":
        return self if raw is self.raw else Message(raw, self.declared_format)

    def with_content(self, content: str | Iterable[Part]) -> "Message":
        """Replaces its content with a string, or with parts that came from some `content`."""
        blocks = content if isinstance(content, str) else [part.raw for part in content] or None
        return self.with_raw({**self.raw, "content": blocks})

    def with_parts_changed(self, changes: Iterable[tuple[Part, Json | None]]) -> "Message":
        """Puts other JSON in the place of some of its own parts. None removes a part."""
        raw, blocks = self.raw, {id(part): part.raw for part in self.content}
        in_content: dict[int, Json | None] = {}
        for part, changed in changes:
            if id(part) in blocks:
                in_content[id(part)] = changed
            elif part.raw is self.raw:
                raw = changed or {"role": "assistant", "content": None}
            else:
                raw = openai_chat.replace_field(raw, part, changed)
        if in_content:
            raw = {**raw, "content": list(filter(None, (blocks | in_content).values())) or None}
        return self.with_raw(raw)

    def with_result_text(self, number: int, text: str, *, keep_media: bool = True) -> "Message":
        """Replaces all the text of a result, numbered from 0 as in `results`."""
        result = self.results[number]
        content: str | list[Part] = text
        if isinstance(result.content, list):
            first = next((part for part in result.parts if isinstance(part, Text)), None)
            others = [part for part in result.parts if keep_media and not isinstance(part, Text)]
            content = [first.with_text(text) if first else _text(text, result.format), *others]
        changed = FORMATS[result.format].change_result(result, content)
        return self.with_parts_changed([(result, changed)])

    def with_arguments(self, arguments: Mapping[int, Any]) -> "Message":
        """Replaces the arguments of some calls, numbered from 0 as in `calls`."""
        return self.with_parts_changed(
            (call, FORMATS[call.format].change_call(call, call.id, arguments[number]))
            for number, call in enumerate(self.calls)
            if number in arguments
        )

    def with_media_replaced(self, notes: Mapping[int, str]) -> "Message":
        """Puts a note in the place of some media, numbered from 0 as in `media`."""
        texts = {
            id(media): _text(notes[number], media.format, self.role)
            for number, media in enumerate(self.media)
            if number in notes
        }
        changes: list[tuple[Part, Json | None]] = []
        for part in self.parts:
            if id(part) in texts:
                changes.append((part, texts[id(part)].raw))
            elif isinstance(part, Result) and any(id(inner) in texts for inner in part.parts):
                content = [texts.get(id(inner), inner) for inner in part.parts]
                changes.append((part, FORMATS[part.format].change_result(part, content)))
        return self.with_parts_changed(changes)

    def with_text_appended(self, text: str) -> "Message":
        """Adds a paragraph after its content, or after its result if it is nothing but one."""
        if self.role == "tool" and self.results:
            return self.with_result_text(0, f"{self.results[0].text}\n\n{text}")
        if isinstance(self.raw_content, str):
            return self.with_content(f"{self.raw_content}\n\n{text}")
        return self.with_content([*self.content, _text(text, self.format, self.role)])

    @property
    @cached_on_message
    def without_signed_reasoning(self) -> "Message":
        """The message without the reasoning that a change to earlier messages makes invalid."""
        signed = (part for part in self.parts if isinstance(part, Reasoning) and part.signed)
        return self.with_parts_changed((part, None) for part in signed)

    @property
    @cached_on_message
    def without_results(self) -> "Message | None":
        """What the message says beside its results, or None if that is nothing."""
        if not self.results:
            return self
        own = [part for part in self.content if not isinstance(part, Result)]
        return self.with_content(own) if own else None


def parse(raw: Json | Message, format: Format | None = None) -> Message:
    """Wraps a message that `check_message` accepts. Its parts are read only when asked for.

    A `Message` is returned as it is, so that a function can take either.
    """
    return raw if isinstance(raw, Message) else Message(raw, format)


def new_message(role: Role, content: Content | Sequence[Part]) -> Message:
    """Makes a message of a string, which suits every format, or of blocks or parts."""
    if isinstance(content, str) or content is None:
        return Message({"role": role, "content": content})
    blocks = [each if isinstance(each, dict) else each.raw for each in content]
    return Message({"role": role, "content": blocks})


def _text(text: str, format: Format | None, role: str = "user") -> Text:
    block = FORMATS[format or DEFAULT_FORMAT].text_block(text, role)
    return Text(text, block, format)
