"""Reads the usage that a provider reports, in any of the formats."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats.common import mapping
from offturn.messages.message import Message
from offturn.messages.parts import Opaque

_SERVER_TOOL_SUFFIXES = ("_tool_use", "_tool_result", "_call", "_output", "program")


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The tokens that one request was billed for. The three kinds of input do not overlap."""

    input: int = 0
    """The input that was neither read from the cache nor written to it."""
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """How much of `cache_write` is kept for an hour, which costs more."""
    output: int = 0
    several_passes: bool = False
    """Whether the provider ran tools of its own, and summed each reading of the context."""
    context_tokens: int | None = None
    """The size of the context that was sent, if the report shows it."""

    @property
    def total_input(self) -> int:
        return self.input + self.cache_read + self.cache_write


def read_usage(usage: Json, reply: Iterable[Message] = ()) -> Usage:
    """Reads a usage object. Give the reply too, as some of a provider's tools show only there."""
    fresh, read, written = _input(usage)
    passes = usage.get("iterations")
    passes = passes if isinstance(passes, list) else []
    counters = mapping(usage.get("server_tool_use") or usage.get("server_tool_use_details"))
    several = len(passes) > 1 or any(counters.values()) or any(map(_ran_server_tool, reply))
    size = 0 if several else fresh + read + written
    if len(passes) > 1 and mapping(passes[0]).get("type") == "message":
        size = sum(_input(passes[0]))
    return Usage(
        input=fresh,
        cache_read=read,
        cache_write=written,
        cache_write_1h=_count(
            mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")
        ),
        output=_count(usage.get("completion_tokens")) or _count(usage.get("output_tokens")),
        several_passes=several,
        context_tokens=size or None,
    )


def _input(usage: Json) -> tuple[int, int, int]:
    """Returns the input that was not cached, that was read, and that was written."""
    details = mapping(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    read = _count(usage.get("cache_read_input_tokens"))
    written = _count(usage.get("cache_creation_input_tokens"))
    total = _count(usage.get("prompt_tokens"))
    if not total and not details:
        # Only Anthropic leaves the cached tokens out of its count.
        return _count(usage.get("input_tokens")), read, written
    total = total or _count(usage.get("input_tokens"))
    read = _count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")) or read
    written = _count(details.get("cache_write_tokens")) or written
    read = min(read, total)
    written = min(written, total - read)
    return total - read - written, read, written


def _count(value: Any) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 1e9 else 0


def _ran_server_tool(message: Message) -> bool:
    return message.role == "assistant" and any(
        isinstance(part, Opaque) and part.kind.endswith(_SERVER_TOOL_SUFFIXES)
        for part in message.parts
    )
