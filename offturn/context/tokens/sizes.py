"""The size of messages, and its correction by the usage that a provider reports."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from offturn.context.tokens.text import count_tokens
from offturn.history import blocks, tools
from offturn.jsonio import Json

MESSAGE_TOKENS = 4

_REMEMBERED = 50_000
_counts: dict[int, int] = {}


def text_tokens(text: str) -> int:
    """`count_tokens`, remembered by hash: each context counts much the same texts as the last."""
    key = hash(text)
    if (tokens := _counts.get(key)) is None:
        if len(_counts) >= _REMEMBERED:
            _counts.clear()
        tokens = _counts[key] = count_tokens(text)
    return tokens


def content_tokens(content: Any) -> int:
    if isinstance(content, str):
        return text_tokens(content)
    return sum(text_tokens(x) if isinstance(x, str) else x for x in blocks.charged(content))


def value_tokens(value: Any) -> int:
    return text_tokens(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def message_tokens(message: Json) -> int:
    tokens = MESSAGE_TOKENS + content_tokens(message.get("content"))
    for call in tools.calls(message):
        tokens += text_tokens(call.name) + value_tokens(call.arguments)
    if isinstance(reasoning := message.get("reasoning_content"), str):
        tokens += text_tokens(reasoning)
    return tokens


def count_messages(messages: Iterable[Json]) -> int:
    """Estimates the tokens of messages in either shape, with their calls, thinking and images."""
    return sum(map(message_tokens, messages))


def shorten(text: str, tokens: int) -> str:
    """The start of the text in about so many tokens, with an ellipsis if that is not all."""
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
class Meter:
    """Turns our estimate into the provider's count.

    The last report anchors it, which takes in the tool definitions that we never see. How counts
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

    def capacity(self, tokens: int) -> int:
        """The largest estimate that comes to no more than these tokens."""
        if self.unseen < 0 and tokens < self.reported:
            return tokens * self.estimated // self.reported
        return int((tokens - self.unseen) // self.scale)

    @property
    def unseen(self) -> float:
        return self.reported - self.scale * self.estimated

    def told(self, estimated: int, reported: int) -> "Meter":
        moved = estimated - self.estimated
        ratio = (reported - self.reported) / moved if moved and self.reported else 0
        if not _SCALES[0] <= ratio <= _SCALES[1]:
            # The first report, or the tools changed.
            return replace(self, estimated=estimated, reported=reported)
        evidence = max(_PRIOR, _MEMORY * self.evidence) + abs(moved)
        scale = self.scale + (ratio - self.scale) * abs(moved) / evidence
        return Meter(estimated, reported, round(scale, 4), round(evidence))

    def hopeful(self) -> "Meter":
        """The reading that blames the tokeniser for all it can, and tool definitions least."""
        ratio = self.reported / max(1, self.estimated)
        return replace(self, scale=max(self.scale, min(_SCALES[1], ratio)))
