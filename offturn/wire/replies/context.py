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
