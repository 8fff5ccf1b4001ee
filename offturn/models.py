"""Facts about a model, by its name: the input window, the prices and how its prompt cache works.

Prices come from the copy of genai-prices that is installed, which downloads nothing. The slim
client lacks that library, so only a worker may call `facts_of`, and it calls `load` as it starts.
"""

import re
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

_MINUTE, _HOUR = 60, 3600

# These input windows outrank the library's, which often include the answer or are missing. The
# first pattern that is found in a model's name decides.
_WINDOWS = (
    (r"claude-(opus|sonnet)-4[-.][6-9]\b|claude-[a-z]+-[5-9]\b|claude-mythos", 1_000_000),
    (r"claude", 200_000),
    (r"gpt-([5-9][.\d]*-)?chat", 128_000),
    (r"gpt-5(\.[1-3])?(?![.\d])|gpt-5[.\d]*-(mini|nano|cyber)", 272_000),
    (r"gpt-[5-9]", 922_000),
    (r"gemini-([2-9]|.*-latest)(?!.*(image|live|tts))|qwen3\.8-max", 1_000_000),
    (r"deepseek-(chat|reasoner|r1|v3)|llama-?3\.[1-3]", 128_000),
)
# These families limit the input alone. The others count the request's `max_tokens` as well.
_INPUT_LIMITS = r"claude|gemini|gpt-[5-9](?!.*chat)"


@dataclass(frozen=True)
class _CacheRules:
    """What the library does not know of a family's prompt cache."""

    pattern: str
    seconds: float | None
    """How long the cache lasts unused when the request does not say."""
    long_seconds: float | None = None
    """A request for this lifetime or more pays `long_write_multiplier`."""
    long_write_multiplier: float = 2


_CACHE_RULES = (
    _CacheRules(r"claude", 5 * _MINUTE, _HOUR),
    _CacheRules(r"gpt-(5\.[6-9]|[6-9])", 30 * _MINUTE, 12 * _HOUR, 2.5),
    _CacheRules(r"gpt-(4o|4\.1|5)|\bo[134]\b", 24 * _HOUR),
    _CacheRules(r"", None),
)


@dataclass(frozen=True, kw_only=True)
class PriceStep:
    """The prices of a whole request whose input is larger than `above` tokens."""

    above: int
    input_price: float
    output_price: float


@dataclass(frozen=True, kw_only=True)
class ModelFacts:
    """What is known of one model. Fields have the names of the settings that override them.

    Prices are in US dollars for a million tokens, and multipliers are shares of the input price.
    The defaults describe an unknown model, for which rewriting the cache is taken to be dear.
    """

    context_window: int | None = None
    """The most input that one request may have."""
    window_includes_answer: bool = True
    """Whether the provider counts the request's `max_tokens` against that window."""
    input_price: float | None = None
    output_price: float | None = None
    steps: tuple[PriceStep, ...] = ()
    """The higher prices of large requests, in ascending order."""
    cache_read_multiplier: float = 0.1
    cache_write_multiplier: float = 1.25
    """The price of writing to the cache, for the lifetime in `cache_seconds`."""
    long_write_multiplier: float = 2
    """The price of the writes that a provider's usage reports as long-lived."""
    long_cache_seconds: float = _HOUR
    """How long those last."""
    cache_seconds: float | None = None
    """How long the cache lasts unused. None means unknown, so never take it for expired."""

    def prices_at(self, input_tokens: int) -> tuple[float, float] | None:
        """Returns the input and output price of a request of this size, if the model has prices."""
        if self.input_price is None:
            return None
        for step in reversed(self.steps):
            if input_tokens > step.above:
                return step.input_price, step.output_price
        return self.input_price, self.output_price or 0

    def overridden(self, **settings: Any) -> "ModelFacts":
        """Returns these facts with each setting that is not None in place of its fact.

        An `input_price` of the user's own holds for every size of request, so it ends the steps.
        """
        given = {name: value for name, value in settings.items() if value is not None}
        if "input_price" in given:
            given["steps"] = ()
        elif "output_price" in given:
            price = given["output_price"]
            given["steps"] = tuple(replace(step, output_price=price) for step in self.steps)
        return replace(self, **given) if given else self


def load() -> None:
    """Reads the library's tables, so that no caller's event has to wait for that."""
    _providers()


def facts_of(
    model: str | None, *, cache_seconds: float | None = None, at: float | None = None
) -> ModelFacts:
    """Returns the facts about a model, named as its maker, Bedrock, Vertex or OpenRouter names it.

    `cache_seconds` is the lifetime that the request asks for, if it says. `at` is the time of the
    call, by default now, since some prices change on a date or with the time of day.
    """
    half_hour = int(time.time() if at is None else at) // (30 * _MINUTE)
    return _facts((model or "").strip().lower(), cache_seconds, half_hour)


@lru_cache(maxsize=4096)
def _facts(name: str, cache_seconds: float | None, half_hour: int) -> ModelFacts:
    facts, listed = ModelFacts(), _find(name)
    if listed:
        prices = listed.get_prices(datetime.fromtimestamp(half_hour * 30 * _MINUTE, UTC))
        facts = replace(_priced(prices), context_window=listed.context_window)
    rules = next(each for each in _CACHE_RULES if re.search(each.pattern, name))
    is_long = rules.long_seconds is not None and (cache_seconds or 0) >= rules.long_seconds
    return facts.overridden(
        context_window=next((size for pattern, size in _WINDOWS if re.search(pattern, name)), None),
        window_includes_answer=not re.search(_INPUT_LIMITS, name),
        cache_seconds=rules.seconds if cache_seconds is None else cache_seconds,
        cache_write_multiplier=rules.long_write_multiplier if is_long else None,
        long_write_multiplier=rules.long_write_multiplier,
        long_cache_seconds=rules.long_seconds,
    )


def _priced(prices: "ModelPrice") -> ModelFacts:
    def price(kind: str, input_tokens: int = 0) -> float | None:
        """The library gives each price as a number, as a base with tiers, or not at all."""
        value = getattr(prices, f"{kind}_mtok")
        tiers = [each.price for each in getattr(value, "tiers", ()) if input_tokens > each.start]
        value = tiers[-1] if tiers else getattr(value, "base", value)
        return None if value is None else float(value)

    base, read, write = price("input"), price("cache_read"), price("cache_write")
    if not base:
        return ModelFacts(input_price=base, output_price=price("output"))
    return ModelFacts(
        input_price=base,
        output_price=price("output"),
        steps=tuple(
            PriceStep(
                above=tier.start,
                input_price=float(tier.price),
                output_price=price("output", tier.start + 1) or 0,
            )
            for tier in getattr(prices.input_mtok, "tiers", ())
        ),
        cache_read_multiplier=round(read / base, 6) if read else ModelFacts.cache_read_multiplier,
        # Some lists give the fee for storage here, which is paid on top of the input price.
        cache_write_multiplier=max(1, round((write or 0) / base, 6)),
    )


@lru_cache(maxsize=1024)
def _find(name: str) -> "ModelInfo | None":
    """Looks a name up as OpenRouter's, then as its maker's, and then as Bedrock's.

    The library's own search remembers every name that it was given, and callers choose the names.
    """
    if not name:
        return None
    providers = _providers()
    if "/" in name and (found := providers["openrouter"].find_model(name)):
        return found
    # A router puts the maker before the name, and Claude Code puts the window after it.
    bare = name.rpartition("/")[2].removesuffix("[1m]")
    makers = [p for p in providers.values() if p.model_match and p.model_match.is_match(bare)]
    found_by = (provider.find_model(bare) for provider in (*makers, providers["aws"]))
    return next(filter(None, found_by), None)


@cache
def _providers() -> "dict[str, Provider]":
    from genai_prices.data import providers

    return {provider.id: provider for provider in providers}
