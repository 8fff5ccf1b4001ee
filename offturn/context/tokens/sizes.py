"""The size of messages, and its correction by the usage that a provider reports."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from offturn.context.tokens.media import media_tokens
from offturn.context.tokens.text import count_tokens
from offturn.jsonio import Json
from offturn.messages import (
    Call,
    Content,
    Media,
    Message,
    Opaque,
    Part,
    Reasoning,
    Result,
    Text,
    cached_on_message,
    new_message,
    parse,
    traits,
)
from offturn.messages.formats.common import strings
from offturn.messages.formats.tools import describe_tools

MESSAGE_TOKENS = 4
REQUEST_TOKENS = 3
"""What a provider adds to every request, to start its model's reply."""

_SEALED_CHARACTERS_A_TOKEN = 5
_REMEMBERED = 50_000
_counts: dict[int, int] = {}


def text_tokens(text: str) -> int:
    """Counts tokens and remembers the count, since each context has much the same texts."""
    key = hash(text)
    if (tokens := _counts.get(key)) is None:
        if len(_counts) >= _REMEMBERED:
            _counts.clear()
        tokens = _counts[key] = count_tokens(text)
    return tokens


def value_tokens(value: Any) -> int:
    return text_tokens(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def parts_tokens(parts: Iterable[Part]) -> int:
    """Estimates the tokens of some parts, such as those inside a result."""
    return sum(map(_part_tokens, parts))


def content_tokens(content: Content) -> int:
    """Estimates the tokens of content that is still JSON, such as a system prompt."""
    return parts_tokens(new_message("user", content).parts)


def message_tokens(message: Message | Json) -> int:
    """Estimates the tokens of a message. A `Message` is counted only once."""
    return _message_tokens(parse(message))


def count_messages(messages: Iterable[Json]) -> int:
    """Estimates the tokens of messages in any format, with their calls, reasoning and media."""
    return sum(map(message_tokens, messages))


def tools_tokens(tools: Sequence[Json] | None) -> int:
    """Estimates the tokens of a request's tool definitions, with what providers add around them."""
    if not tools:
        return 0
    shown = describe_tools(tools)
    return shown.overhead + text_tokens(shown.text)


@cached_on_message
def _message_tokens(message: Message) -> int:
    if message.is_plain:
        return MESSAGE_TOKENS + text_tokens(message.text)
    if message.role == "tool" and message.results:
        return MESSAGE_TOKENS + parts_tokens(message.results[0].parts)
    return MESSAGE_TOKENS + parts_tokens(message.parts)


def _part_tokens(part: Part) -> int:
    match part:
        case Text():
            return text_tokens(part.text)
        case Call():
            markup = traits(part.format).call_tokens
            return markup + text_tokens(part.name) + value_tokens(part.arguments)
        case Result():
            return MESSAGE_TOKENS + parts_tokens(part.parts)
        case Media():
            return media_tokens(part)
        case Reasoning():
            # The text may be a summary or empty, while the sealed form holds all that was thought.
            return max(text_tokens(part.text), len(part.sealed) // _SEALED_CHARACTERS_A_TOKEN)
        case Opaque():
            sealed = sum(len(value) for value, is_sealed in strings(part.raw) if is_sealed)
            return MESSAGE_TOKENS + text_tokens(part.text) + sealed // _SEALED_CHARACTERS_A_TOKEN


def shorten(text: str, tokens: int) -> str:
    """Returns the start of a text in about so many tokens, with an ellipsis if it was cut."""
    head = text[: max(0, tokens) * 8]
    while head and (size := count_tokens(head)) > tokens:
        head = head[: len(head) * tokens // (size + 1)]
    if len(head) == len(text):
        return text
    # Half an identifier would pass for a whole one.
    words = head.rpartition(" ")[0]
    return (words if len(head) - len(words) < 60 and words else head).rstrip() + "…"


_PRIOR = 1000.0
_MEMORY = 0.9
_SCALES = (0.4, 3.0)


@dataclass(frozen=True)
class Calibration:
    """Turns our estimate into the provider's count.

    The last report anchors it, which takes in any tools that were not declared. How counts
    moved between reports tells how the provider's tokeniser differs from ours.
    """

    estimated: int = 0
    reported: int = 0
    scale: float = 1.0
    evidence: float = _PRIOR

    def tokens(self, estimate: int) -> int:
        if self.unseen < 0 and estimate < self.estimated:
            return round(estimate * self.reported / self.estimated)
        return round(self.unseen + self.scale * estimate)

    def to_estimate(self, tokens: int) -> int:
        """Returns the largest estimate that comes to no more than these tokens."""
        if self.unseen < 0 and tokens < self.reported:
            return tokens * self.estimated // self.reported
        return int((tokens - self.unseen) // self.scale)

    @property
    def unseen(self) -> float:
        """The tokens that the provider counts and we never see, such as undeclared tools."""
        return self.reported - self.scale * self.estimated

    def with_usage(self, estimated: int, reported: int) -> "Calibration":
        """Returns the calibration after the provider has counted a context of this estimate."""
        moved = estimated - self.estimated
        ratio = (reported - self.reported) / moved if moved and self.reported else 0
        if not _SCALES[0] <= ratio <= _SCALES[1]:
            # The first report, or the tools changed.
            return replace(self, estimated=estimated, reported=reported)
        evidence = max(_PRIOR, _MEMORY * self.evidence) + abs(moved)
        scale = self.scale + (ratio - self.scale) * abs(moved) / evidence
        return Calibration(estimated, reported, round(scale, 4), round(evidence))

    def optimistic(self) -> "Calibration":
        """Returns a calibration that puts the difference down to the tokeniser, not to tools."""
        ratio = self.reported / max(1, self.estimated)
        return replace(self, scale=max(self.scale, min(_SCALES[1], ratio)))
