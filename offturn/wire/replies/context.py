"""Replies about a session's context."""

from pydantic import Field

from offturn.jsonio import Json
from offturn.wire.replies.base import Reply
from offturn.wire.updates import Model


class Context(Reply):
    messages: list[Json]
    system: str | list[Json] | None
    format: str
    tokens: int
    context_id: str
    epoch: int
    epoch_reason: str | None = None
    """Why the epoch began: `first`, `compaction`, `set_aside`, `media`, `truncated`, `restored`,
    `rewind`, `system`, `tools`, `format`, `settings`, or `repair` when a late message changed how
    earlier ones are paired."""
    revision: int
    thinking_dropped: bool = False
    """Whether the open tool loop's thinking blocks had to go."""
    unconverted: list[str] = Field(default_factory=list)
    """A sentence for each kind of thing in the history that this format could not hold."""
    fingerprint: str | None = None
    """Send this as `holds` in the next `context` event, to get only what is new."""
    omitted: int = 0
    """If above 0, the context is the one that the caller `holds`, which has this many messages,
    followed by `messages`. Its `system` is unchanged, and is not sent again."""


class Compaction(Model):
    """The provenance of one compaction."""

    source: str | None
    """`digest`, `llm`, `trim` or another summariser's name; null if there was nothing to cut."""
    source_ids: list[str]
    """The messages that it took out, beyond those of the compaction that it builds on."""
    tokens_before: int
    tokens_after: int
    reason: str
    id: str | None = None
    previous: str | None = None
    """The `id` of the compaction that it builds on."""
    model: str | None = None
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    created_at: float | None = None


class CompactionDone(Reply, Compaction):
    pass


class CompactionRecord(Compaction):
    summary: str | None
    active: bool


class Mark(Model):
    """How one message of a context differs from the transcript."""

    index: int
    kind: str
    """`shrunk`, `echo` or `summary`."""
    ref: str | None = None
    tokens_before: int | None = None
    tokens_after: int | None = None


class Serving(Model):
    """One served context's size, beside the transcript's at that moment."""

    context_id: str
    epoch: int
    epoch_reason: str | None = None
    tokens: int
    raw_tokens: int


class Inspection(Reply):
    messages: list[Json]
    system: str | list[Json] | None
    format: str
    tokens: int
    marks: list[Mark]
    compactions: list[CompactionRecord]
    served: list[Serving]


class Original(Reply):
    content: str | list[Json] | None


class CostReport(Reply):
    """What the calls of the chat model cost, and what offturn saved. A saving can be negative."""

    calls: int
    """How many calls of the chat model were reported, by `usage` in a turn."""
    shadow_calls: int
    """How many of them sent the whole history. Their saving is what offturn would have saved."""
    priced_calls: int
    """How many of them were made while `input_price` was set. Sums of money cover only these."""
    input_tokens: int
    """The input that the provider neither read from its cache nor wrote to it."""
    cache_read_tokens: int
    """The input that the provider read from its cache."""
    cache_write_tokens: int
    """The input that the provider wrote to its cache."""
    output_tokens: int
    """The tokens that the chat model wrote."""
    cost: float | None
    """What the calls cost, or null with no prices."""
    own_calls: int
    """How many calls offturn made to its own models, for titles and summaries."""
    own_input_tokens: int
    """The tokens that those models read."""
    own_output_tokens: int
    """The tokens that those models wrote."""
    own_cost: float | None
    """What those calls cost, or null if the deployment has set no prices for them."""
    tokens_saved: int
    """An estimate of how many more tokens the whole history would have taken."""
    input_share_saved: float | None
    """An estimate of the share of the input bill that was saved, allowing for the cache. It needs
    no prices, and leaves out offturn's own calls."""
    saving: float | None
    """An estimate of the money saved, less `own_cost`, or null with no prices."""
