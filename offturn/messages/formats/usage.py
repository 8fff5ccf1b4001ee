"""Reads the usage that a provider reports, in any of the formats or as Gemini and Bedrock do."""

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
    """How much of `cache_write` has the dearer lifetime: an hour, or 12 hours at OpenAI."""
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
    usage = _from_gemini(usage) or _from_bedrock(usage) or usage
    passes = list(map(mapping, _listed(usage.get("iterations"))))
    # Anthropic bills its own compaction, but leaves that pass out of the totals.
    billed = [usage, *(each for each in passes if each.get("type") == "compaction")]
    fresh, read, written = map(sum, zip(*map(_input, billed), strict=True))
    counters = mapping(usage.get("server_tool_use") or usage.get("server_tool_use_details"))
    several = len(passes) > 1 or len(billed) > 1 or any(counters.values())
    several = several or any(map(_ran_server_tool, reply))
    size = 0 if several else fresh + read + written
    if len(passes) > 1 and passes[0].get("type") == "message":
        size = sum(_input(passes[0]))
    return Usage(
        input=fresh,
        cache_read=read,
        cache_write=written,
        cache_write_1h=min(written, sum(map(_long_lived, billed))),
        output=sum(_count(x.get("completion_tokens") or x.get("output_tokens")) for x in billed),
        several_passes=several,
        context_tokens=size or None,
    )


def _from_gemini(usage: Json) -> Json | None:
    """Rewrites Gemini's `usageMetadata` as OpenAI's usage. Its Python SDK uses snake case."""
    counts = {name.replace("_", "").lower(): _count(value) for name, value in usage.items()}
    if "prompttokencount" not in counts:
        return None
    from_tools = counts.get("tooluseprompttokencount", 0)
    return {
        "prompt_tokens": counts["prompttokencount"] + from_tools,
        "prompt_tokens_details": {"cached_tokens": counts.get("cachedcontenttokencount")},
        "completion_tokens": counts.get("candidatestokencount", 0)
        + counts.get("thoughtstokencount", 0),
        "server_tool_use": {"tokens": from_tools},
    }


def _from_bedrock(usage: Json) -> Json | None:
    """Rewrites the usage of Bedrock's Converse as Anthropic's, which counts in the same way."""
    if "inputTokens" not in usage:
        return None
    writes = map(mapping, _listed(usage.get("cacheDetails")))
    for_an_hour = sum(_count(each.get("inputTokens")) for each in writes if each.get("ttl") == "1h")
    return {
        "input_tokens": usage["inputTokens"],
        "cache_read_input_tokens": usage.get("cacheReadInputTokens"),
        "cache_creation_input_tokens": usage.get("cacheWriteInputTokens"),
        "cache_creation": {"ephemeral_1h_input_tokens": for_an_hour},
        "output_tokens": usage.get("outputTokens"),
    }


def _long_lived(usage: Json) -> int:
    anthropic = mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")
    openai = mapping(_details(usage).get("cache_write_tokens_details")).get("ttl_12h_tokens")
    return _count(anthropic or openai)


def _details(usage: Json) -> Json:
    return mapping(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _input(usage: Json) -> tuple[int, int, int]:
    """Returns the input that was not cached, that was read, and that was written."""
    details = _details(usage)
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
