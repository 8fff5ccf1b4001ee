"""The typed parts of a message, which mean the same in every provider's format.

Each part keeps `raw`, the JSON that it was read from, and `format`, the format in which that JSON
is written. Only `offturn.messages.formats` looks inside `raw`.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import isfinite
from typing import Any, Literal

from offturn.jsonio import Json

Format = Literal["openai", "anthropic", "responses"]
Role = Literal["system", "user", "assistant", "tool"]
MediaKind = Literal["image", "audio", "video", "document"]

Content = str | list[Json] | None
"""The content of a message or a result as JSON: a string, a list of blocks, or nothing."""


@dataclass(frozen=True, slots=True)
class Text:
    """Words that a person, a model or a tool wrote."""

    text: str
    raw: Json
    format: Format | None = None

    @property
    def is_blank(self) -> bool:
        return not self.text or self.text.isspace()

    def with_text(self, text: str) -> "Text":
        """Returns the same kind of block, with its other fields, holding other words."""
        return Text(text, {**self.raw, "text": text}, self.format)

    def plain(self, text: str) -> "Text":
        """Returns the same kind of block holding other words, with no cache mark or citation."""
        return Text(text, {"type": self.raw["type"], "text": text}, self.format)


@dataclass(frozen=True, slots=True)
class Media:
    """An image, a recording or a file. It has base64 `data`, a `url`, or neither if uploaded."""

    kind: MediaKind
    raw: Json
    format: Format | None
    media_type: str = ""
    encoded: str = ""
    """The string that holds `data`, from `data_start` on."""
    url: str = ""
    filename: str = ""
    low_detail: bool = False
    """Whether the sender asked for a small, cheap rendition of an image."""
    data_start: int = 0

    @property
    def data(self) -> str:
        """It is cut out of a data URL on each use, since keeping it would double the memory."""
        return self.encoded[self.data_start :]

    @property
    def size(self) -> int:
        """The length of `data`."""
        return len(self.encoded) - self.data_start


@dataclass(frozen=True)
class Call:
    """A model's call of a tool that the gateway runs. A provider's own tools are `Opaque`."""

    id: str
    name: str
    arguments: Any
    """The arguments as they were sent: JSON text in some formats, and a value in others."""
    raw: Json
    format: Format
    from_code: bool = False
    """Whether running code made the call, so that the model never reads the result."""
    in_background: bool = False
    """Whether the conversation may go on before the result comes."""
    has_fixed_arguments: bool = False
    """Whether the provider defines and checks its arguments, so that we cannot shorten them."""

    def parsed(self) -> Json:
        """Returns the arguments as an object. Anything else is kept under `raw_arguments`."""
        value = self.arguments
        if isinstance(value, str):
            value = parse_json(value, default=value) if value.strip() else None
        if value is None:
            return {}
        return value if isinstance(value, dict) else {"raw_arguments": value}


@dataclass(frozen=True, slots=True)
class Result:
    """What a tool answered to a `Call`."""

    call_id: str
    parts: "tuple[Part, ...]"
    content: Content
    """The content as it was sent, for handing back to a caller. Rules read `parts`."""
    raw: Json
    format: Format
    failed: bool = False
    running: bool = False
    """Whether more results for the same call may follow."""
    exact: bool = False
    """Whether it must be served unchanged. `Pairing.is_exact` also knows what its call says."""

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join([part.text for part in self.parts if isinstance(part, Text)])


@dataclass(frozen=True, slots=True)
class Reasoning:
    """What a model thought before it answered."""

    text: str
    raw: Json
    format: Format
    sealed: str = ""
    """The signature or the encrypted thoughts, which only the provider can read."""
    signed: bool = True
    """Whether it is valid only at its provider, and only after the context that led to it."""


@dataclass(frozen=True, slots=True)
class Opaque:
    """Anything else, which is served unchanged and in its place."""

    kind: str
    """The provider's name for it, to show to people. No rule should depend on it."""
    raw: Json
    format: Format | None
    text: str = ""
    """The words in it that a person could read."""
    opens: str = ""
    """The id of the call that it makes to one of the provider's own tools."""
    closes: str = ""
    """The id of such a call that it answers."""
    is_compaction: bool = False
    """Whether it is the provider's own summary of what came before it."""
    signed: bool = False
    """Whether that summary must come first, in place of what it summarises."""


Part = Text | Media | Call | Result | Reasoning | Opaque


def nested(parts: Iterable[Part]) -> Iterator[Part]:
    """Yields the parts in order, each result followed by the parts inside it."""
    for part in parts:
        yield part
        if isinstance(part, Result):
            yield from nested(part.parts)


def readable(parts: Iterable[Part]) -> str:
    """Returns the parts as text for a summariser, without reasoning, calls and results."""
    said = []
    for part in parts:
        if isinstance(part, Media):
            said.append(f"[{part.kind}]")
        elif isinstance(part, Text) or (isinstance(part, Opaque) and part.text):
            said.append(part.text)
    return "\n".join(said)


def parse_json(text: str, *, default: Any = None) -> Any:
    """Parses strict JSON, without NaN or infinities, and returns `default` for anything else."""
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return default


def _finite(number: str) -> float:
    if not isfinite(value := float(number)):
        raise ValueError(number)
    return value


_decode = json.JSONDecoder(parse_constant=_finite, parse_float=_finite).decode
