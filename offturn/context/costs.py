"""Works out what a call of the chat model cost, and what it would have cost without offturn.

One side of that comparison is the provider's own usage, and the other is an estimate. The estimate
follows the cache as the provider reported it, so a context that equals the transcript saves exactly
nothing, and one that breaks a cache that the transcript would have kept shows a loss.

The "other request" is the one that was not sent: the whole history or, in shadow mode, our context.
"""

import sys
from collections.abc import Sequence
from operator import add
from typing import NamedTuple

from msgspec import Struct, structs

from offturn.messages.formats.usage import Usage
from offturn.models import ModelFacts

MILLION = 1_000_000


class Totals(NamedTuple):
    """Sums over billed calls. Money is in millionths of the prices' currency."""

    calls: int = 0
    shadow_calls: int = 0
    priced_calls: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    tokens_saved: int = 0
    billed_with: int = 0
    """The input with offturn, in tokens at the base price: a cached token is a fraction of one."""
    billed_without: int = 0
    cost: int = 0
    saving: int = 0

    def plus(self, other: "Totals") -> "Totals":
        return Totals._make(map(add, self, other))


class Served(NamedTuple):
    """What a bill needs to know of the context that a call was made from."""

    context_id: str
    epoch: int
    at: float
    tokens: int
    """Our estimate of its size, before any correction by the provider's counts."""
    left_out: int
    """How many more tokens the whole history would have had, by the same estimate."""
    caller_began_epoch: bool
    """Whether the caller's own change began the epoch, so the whole history lost its cache too."""
    scale: float = 1
    """How many tokens the provider now counts for one of our estimate."""
    window: int = sys.maxsize
    """Nobody could have sent more than this, so no saving is claimed beyond it."""


class ModelCall(NamedTuple):
    """One request of the caller's."""

    model: str
    rounds: Sequence[Usage]
    """The usage of the request itself, and then of each follow-up with what the model fetched."""
    served: Served | None = None
    """None if the call was not made from one of our contexts."""
    added_tokens: int = 0
    """What the interceptor put into the request, which the caller would not have sent."""
    only_fetches: bool = False
    """Whether the answer only asks for what we left out, so that offturn causes the next call."""
    is_shadow: bool = False
    """Whether the provider got the whole history, and our context was only for comparison."""


class Sizes(NamedTuple):
    """The size of a whole history, and how much of it a context left out."""

    whole: int = 0
    left_out: int = 0


class LastCall(Struct, frozen=True, omit_defaults=True):
    """What the estimate for a session's next call needs to know of the one before. It is stored."""

    model: str
    context_id: str
    epoch: int
    at: float
    sent: int
    """The size of the request that the provider got."""
    other: int
    """What the provider's cache would now hold of the other request."""
    estimated: Sizes = Sizes()
    counted: Sizes = Sizes()
    """The same sizes in the provider's tokens, as far as we can tell."""
    has_cache: bool = False
    """Whether the provider has ever reported using its cache for this session."""
    fetched: int = 0
    """The size of the fetches in the caller's history, which it would not have without offturn."""
    unanswered: int = 0
    """The size of the other request, if the call only fetched and so left it unanswered."""


def price(usage: Usage, facts: ModelFacts) -> Totals:
    """Returns what one round cost, with no estimate of a saving."""
    billed = _uncached(usage, facts) + facts.cache_read_multiplier * usage.cache_read
    size = usage.context_tokens or usage.total_input
    return Totals(
        calls=1,
        priced_calls=int(facts.input_price is not None),
        input_tokens=usage.input,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output,
        billed_with=round(billed * _step_multiplier(size, facts)),
        cost=_money(billed, usage.output, size, facts),
    )


def account_for(
    call: ModelCall, facts: ModelFacts, last: LastCall | None
) -> tuple[Totals, LastCall | None]:
    """Returns the call's cost and saving, and what to remember of it for the next call."""
    first, final = call.rounds[0], call.rounds[-1]
    paid = Totals()
    for usage in call.rounds:
        paid = paid.plus(price(usage, facts))

    # Each model has a cache of its own, and a call that had no context may be about anything.
    before = last if call.served and last and last.model == call.model else None
    counted = _counted(call, before)
    size, fetched = _other_size(call, counted, before)
    cached = max(0, min(size, _other_cached(call, size, facts, before)))
    uncached_tokens = first.input + first.cache_write
    rate = _uncached(first, facts) / uncached_tokens if uncached_tokens else 1
    billed = rate * (size - cached) + facts.cache_read_multiplier * cached
    # A provider that runs tools of its own sums its passes, but prices each by its own size.
    summed = first.total_input - (first.context_tokens or first.total_input)
    other_billed = round(billed * _step_multiplier(size - summed, facts))
    other_cost = _money(billed, final.output, size - summed, facts)

    sent = sum(usage.total_input for usage in call.rounds)
    is_extra = call.only_fetches and not call.is_shadow
    if is_extra:
        totals = paid._replace(tokens_saved=-sent, saving=-paid.cost)
    elif call.is_shadow:
        totals = paid._replace(
            shadow_calls=paid.calls,
            tokens_saved=sent - size,
            billed_with=other_billed,
            billed_without=paid.billed_with,
            saving=paid.cost - other_cost,
        )
    else:
        totals = paid._replace(
            tokens_saved=size - sent, billed_without=other_billed, saving=other_cost - paid.cost
        )
    if (served := call.served) is None:
        return totals, last

    one_pass = counted.whole - (not call.is_shadow) * counted.left_out
    remembered = LastCall(
        model=call.model,
        context_id=served.context_id,
        epoch=served.epoch,
        at=served.at,
        sent=final.context_tokens or one_pass,
        other=size - first.total_input + one_pass,
        estimated=Sizes(served.tokens + served.left_out, served.left_out),
        counted=counted,
        has_cache=bool(first.cache_read or first.cache_write or (before and before.has_cache)),
        fetched=fetched,
    )
    if is_extra:
        remembered = structs.replace(remembered, other=cached, unanswered=size)
    return totals, remembered


def _counted(call: ModelCall, before: LastCall | None) -> Sizes:
    """Returns the whole history's size and what was left out, in the provider's tokens.

    Only what has changed since the last call is estimated. The rest stays as it was counted, since
    a figure that moved with each correction would be billed as text that had missed the cache.
    """
    if (served := call.served) is None:
        return Sizes()
    measured = call.rounds[0].context_tokens
    is_new_epoch = before is None or served.epoch != before.epoch
    if before is None or not served.left_out or (is_new_epoch and served.caller_began_epoch):
        left_out = served.scale * served.left_out
    elif served.context_id == before.context_id:
        left_out = before.counted.left_out
    elif is_new_epoch and measured and not call.is_shadow:
        # What we have just taken out was sent before, so the provider has counted it.
        grown = served.tokens + served.left_out - before.estimated.whole
        left_out = before.counted.whole + served.scale * grown - measured
    else:
        more = served.left_out - before.estimated.left_out
        left_out = before.counted.left_out + served.scale * more
    if measured:
        return Sizes(measured + (not call.is_shadow) * round(left_out), round(left_out))
    return Sizes(round(served.scale * served.tokens + left_out), round(left_out))


def _other_size(call: ModelCall, counted: Sizes, before: LastCall | None) -> tuple[int, int]:
    """Returns the other request's size, and that of the fetches which were taken out of it."""
    sent, served = call.rounds[0].total_input, call.served
    too_much = max(0, counted.whole - served.window) if served else 0
    left_out = counted.left_out - min(too_much, max(0, counted.left_out))
    if call.is_shadow:
        return max(0, sent - left_out), 0
    size = max(0, sent + left_out - call.added_tokens)
    if not (served and before) or (served.caller_began_epoch and served.epoch != before.epoch):
        return size, 0
    fetched = max(before.fetched, size - before.unanswered if before.unanswered else 0)
    return max(0, size - fetched), fetched


def _other_cached(call: ModelCall, size: int, facts: ModelFacts, before: LastCall | None) -> int:
    """Estimates how much of the other request the provider would have read from its cache."""
    usage, served = call.rounds[0], call.served
    sent, other = (before.sent, before.other) if before else (usage.total_input, size)
    # Where the provider read only a part from its cache, it would have read the same share.
    share = min(1, usage.cache_read / max(1, sent))
    cached = usage.cache_read + round(share * (other - sent))
    if not (served and before) or served.epoch == before.epoch or served.caller_began_epoch:
        return cached
    # Our own rules have changed the context, which breaks its cache but not the whole history's.
    if call.is_shadow:
        return 0
    is_warm = facts.cache_seconds is None or served.at - before.at <= facts.cache_seconds
    has_cache = before.has_cache or usage.cache_read or usage.cache_write
    return max(cached, before.other) if is_warm and has_cache else cached


def _uncached(usage: Usage, facts: ModelFacts) -> float:
    """Returns the input that was not read from the cache, in tokens at the input price."""
    long = min(usage.cache_write_1h, usage.cache_write)
    short = usage.cache_write - long
    return usage.input + facts.cache_write_multiplier * short + facts.long_write_multiplier * long


def _step_multiplier(size: int, facts: ModelFacts) -> float:
    prices = facts.prices_at(size)
    return prices[0] / facts.input_price if prices and facts.input_price else 1


def _money(billed: float, output: int, size: int, facts: ModelFacts) -> int:
    input_price, output_price = facts.prices_at(size) or (0, 0)
    # An absurd price must not overflow the sums in SQL.
    return round(min(billed * input_price + output * output_price, MILLION * MILLION))
