"""Works out what a call of the chat model cost, and what it would have cost without offturn.

One side of that comparison is the provider's own usage, and the other is an estimate. The estimate
follows the cache as the provider reported it, so a context that equals the transcript saves exactly
nothing, and one that breaks a cache that the transcript would have kept shows a loss.
"""

from operator import add
from typing import NamedTuple

from offturn.context.settings import ContextSettings
from offturn.messages.formats.usage import Usage

MILLION = 1_000_000
_HOUR_WRITE_MULTIPLIER = 2


class Totals(NamedTuple):
    """Sums over calls of the chat model. Money is in millionths of the prices' currency."""

    calls: int = 0
    shadow_calls: int = 0
    priced_calls: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    tokens_saved: int = 0
    billed_with: int = 0
    """The input with offturn, in tokens at the full price: a cached token is a fraction of one."""
    billed_without: int = 0
    cost: int = 0
    saving: int = 0

    def plus(self, other: "Totals") -> "Totals":
        return Totals._make(map(add, self, other))


class Request(NamedTuple):
    """The sizes of one request to the chat model, as a context and as the whole transcript."""

    context_id: str
    epoch: int
    at: float
    tokens: int
    raw_tokens: int


class ModelCall(NamedTuple):
    usage: Usage
    request: Request | None
    """None if the call was not made from one of our contexts."""
    previous: Request | None = None
    we_broke_cache: bool = False
    """Whether our own rules changed the context since the previous call."""
    only_fetches: bool = False
    """Whether the answer only asks for what we left out, so that offturn caused the next call."""
    is_shadow: bool = False
    """Whether the provider got the whole transcript, and our context was only for comparison."""
    has_cache: bool = False
    """Whether the provider has ever reported using its cache for this session."""


def account_for(call: ModelCall, settings: ContextSettings) -> Totals:
    usage = call.usage
    long_writes = usage.cache_write_1h * (_HOUR_WRITE_MULTIPLIER - settings.cache_write_multiplier)
    uncached = usage.input + settings.cache_write_multiplier * usage.cache_write + long_writes
    billed = uncached + settings.cache_read_multiplier * usage.cache_read

    size, cached = _other_request(call, settings)
    uncached_tokens = usage.input + usage.cache_write
    rate = uncached / uncached_tokens if uncached_tokens else 1
    other = rate * (size - cached) + settings.cache_read_multiplier * cached
    with_us, without, saved = billed, other, size - usage.total_input
    if call.is_shadow:
        with_us, without, saved = other, billed, -saved

    input_price, output_cost = settings.input_price, usage.output * (settings.output_price or 0)
    saving = (without - with_us) * (input_price or 0)
    if call.only_fetches and not call.is_shadow:
        without, saved = 0, -usage.total_input
        saving = -(billed * (input_price or 0) + output_cost)
    is_priced = input_price is not None
    return Totals(
        calls=1,
        shadow_calls=int(call.is_shadow),
        priced_calls=int(is_priced),
        input_tokens=usage.input,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output,
        tokens_saved=saved,
        billed_with=round(with_us),
        billed_without=round(without),
        cost=round(billed * (input_price or 0) + output_cost) if is_priced else 0,
        saving=round(saving) if is_priced else 0,
    )


def _other_request(call: ModelCall, settings: ContextSettings) -> tuple[int, int]:
    """Estimates the request that was not sent: its size, and how much the cache would have had."""
    usage, request, previous = call.usage, call.request, call.previous
    if request is None:
        return usage.total_input, usage.cache_read
    sign = -1 if call.is_shadow else 1
    size = max(0, usage.total_input + sign * _left_out(request, settings))
    if previous is None:
        return size, min(size, usage.cache_read)
    before = _left_out(previous, settings)
    sent_before = previous.tokens + call.is_shadow * before
    # Where the provider read only a part from its cache, it would have read the same share.
    share = min(1, usage.cache_read / max(1, sent_before))
    cached = usage.cache_read + sign * round(share * before)
    if call.we_broke_cache and call.is_shadow:
        cached = 0
    elif call.we_broke_cache and call.has_cache:
        is_warm = request.at - previous.at <= settings.cache_seconds
        cached = max(cached, previous.tokens + before) if is_warm else cached
    return size, max(0, min(size, cached))


def _left_out(request: Request, settings: ContextSettings) -> int:
    """Nobody could have sent more than the window holds, so no saving is claimed beyond it."""
    return min(request.raw_tokens, max(settings.limit, request.tokens)) - request.tokens
