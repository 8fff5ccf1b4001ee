"""The reply that says what model calls cost, and what offturn saved."""

from pydantic import Field

from offturn.wire.replies.base import Reply
from offturn.wire.updates import Model


class Costs(Model):
    """Sums over billed calls. Money is in US dollars unless you set prices of your own."""

    calls: int
    """How many calls of the chat model were billed, with the proxy's follow-ups after a fetch."""
    shadow_calls: int
    """How many of them sent the whole history. Their saving is what offturn would have saved."""
    priced_calls: int
    """How many of them had a price, from their `model` or from `input_price`."""
    unpriced_calls: int = 0
    """How many had none. `cost` and `saving` leave these out."""
    input_tokens: int
    """The input that the provider neither read from its cache nor wrote to it."""
    cache_read_tokens: int
    """The input that the provider read from its cache."""
    cache_write_tokens: int
    """The input that the provider wrote to its cache."""
    output_tokens: int
    """The tokens that the chat model wrote."""
    cost: float | None
    """What the priced calls cost, or null if there were none."""
    own_calls: int
    """How many calls offturn made to its own models, for titles and summaries."""
    own_unpriced_calls: int = 0
    """How many of those had no price. `own_cost` and `saving` leave them out."""
    own_input_tokens: int
    """The tokens that those models read."""
    own_output_tokens: int
    """The tokens that those models wrote."""
    own_cost: float | None
    """What the priced ones cost, or null if there were none."""
    tokens_saved: int
    """An estimate of how many more input tokens the whole histories would have taken."""
    input_share_saved: float | None
    """An estimate of the share of the input bill that was saved, allowing for the cache. It needs
    no prices, and leaves out offturn's own calls."""
    saving: float | None
    """An estimate of the money saved, less `own_cost`, or null if no call had a price. It is
    negative if offturn raised the bill."""


class CostGroup(Costs):
    key: str | None
    """The tenant, owner, session or model, or the day as `2026-12-31`. It is null for the calls
    that never had that name, and for those whose name was deleted."""
    tenant: str | None = None
    """For an owner or a session, its tenant, unless that is the default one."""
    title: str | None = None
    """For a session, its title."""


class CostReport(Reply, Costs):
    """What the model calls cost, and what offturn saved."""

    groups: list[CostGroup] = Field(default_factory=list)
    """With `by`, the same sums for each group: days in order, and other groups dearest first."""
    more: bool = False
    """Whether groups beyond `limit` were left out. The totals include them."""
