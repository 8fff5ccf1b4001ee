"""Replies about a session's context."""

from pydantic import Field

from offturn.jsonio import Json
from offturn.wire.replies.base import Reply
from offturn.wire.updates import ErrorInfo, Model


class Context(Reply):
    messages: list[Json]
    """The messages to send to the model."""
    system: str | list[Json] | None
    """The system prompt, in a format that has a field for it. Otherwise it is null."""
    format: str
    """The provider's format that the messages are in."""
    tokens: int
    """An estimate of the context's size, with the system prompt and the declared tools."""
    context_id: str
    """Send it with the reply's `usage` in the next turn, to say what the model was given."""
    epoch: int
    """The number of its epoch. Within one, each context begins with the one before."""
    epoch_reason: str | None = None
    """Why the epoch began: `first`, `compaction`, `set_aside`, `media`, `truncated`, `restored`,
    `rewind`, `system`, `tools`, `format`, `settings`, `speakers` when a second person has spoken,
    or `repair` when a late message changed how earlier ones are paired."""
    revision: int
    """The session's revision that the context was built from."""
    thinking_dropped: bool = False
    """Whether the open tool loop's thinking blocks had to go."""
    unconverted: list[str] = Field(default_factory=list)
    """A sentence for each kind of thing in the history that this format could not hold."""
    changed: list[int] = Field(default_factory=list)
    """The indexes in `messages` of those that offturn wrote or changed. The rest are as sent."""
    fingerprint: str | None = None
    """Send this as `holds` in the next `context` event, to get only what is new."""
    omitted: int = 0
    """If above 0, the context is the one that the caller `holds`, which has this many messages,
    followed by `messages`. Its `system` is unchanged, and is not sent again."""
    reused: list[list[int]] = Field(default_factory=list)
    """With `reuse`, pairs of indexes: one of an empty object in `messages`, and one of the message
    in the held context that takes its place."""


class Compaction(Model):
    """The provenance of one compaction."""

    source: str | None
    """`digest`, `llm`, `trim` or another summariser's name; null if there was nothing to cut."""
    source_ids: list[str]
    """The messages that it took out, beyond those of the compaction that it builds on."""
    tokens_before: int
    """The context's size before it."""
    tokens_after: int
    """The context's size after it."""
    reason: str
    """A sentence that says why it happened."""
    id: str | None = None
    """Its name within the session, such as `c3`."""
    previous: str | None = None
    """The `id` of the compaction that it builds on."""
    model: str | None = None
    """The model that wrote the summary, if one did."""
    model_calls: int = 0
    """How many calls to that model it took."""
    input_tokens: int = 0
    """How many tokens those calls read."""
    output_tokens: int = 0
    """How many tokens those calls wrote."""
    created_at: float | None = None
    """When it was made, in seconds since 1970."""


class CompactionDone(Reply, Compaction):
    pass


class CompactionRecord(Compaction):
    summary: str | None
    """The text that stands in for the messages, or null for a trim."""
    active: bool
    """Whether it is the newest compaction that still applies."""


class Mark(Model):
    """How one message of a context differs from the transcript."""

    index: int
    """The message's place in `messages`, from 0."""
    kind: str
    """It is `shrunk` for any smaller form of a result, or `echo`, `recall` or `summary`."""
    ref: str | None = None
    """The result or the recalled message, by the name that `original` takes."""
    tokens_before: int | None = None
    """The result's size as it was sent."""
    tokens_after: int | None = None
    """Its size as it is served."""


class Loss(Model):
    """Something in a stored message that the model does not get as it was sent."""

    ref: str
    """The message or the result, by the name that `original` takes."""
    kind: str
    """A result is `shrunk`, `truncated` or `set_aside`. A result or a message is `dropped`. A
    message loses `arguments`, `media` or `reasoning`, or has something that stays `unconverted`."""
    reason: str
    """A sentence that says what was lost, and why."""
    tokens_before: int | None = None
    """A smaller result's size as it was sent."""
    tokens_after: int | None = None
    """Its size as it is served."""


class Serving(Model):
    """One served context's size, beside the transcript's at that moment."""

    number: int = 0
    """Its place among the session's contexts, from 1."""
    context_id: str
    """The id that the context was served with."""
    epoch: int
    """The number of its epoch. Within one, each context begins with the one before."""
    epoch_reason: str | None = None
    """Why that epoch began, as in the reply to `context`."""
    tokens: int
    """The context's size."""
    raw_tokens: int
    """The whole transcript's size."""


class Inspection(Reply):
    messages: list[Json]
    """The messages that the model would get next."""
    system: str | list[Json] | None
    """The system prompt, in a format that has a field for it. Otherwise it is null."""
    format: str
    """The provider's format that the messages are in."""
    tokens: int
    """An estimate of the context's size, with the system prompt and the declared tools."""
    marks: list[Mark]
    """Where those messages differ from the transcript."""
    compactions: list[CompactionRecord]
    """The latest 100 compactions, oldest first. `export` has them all."""
    served: list[Serving]
    """The latest 500 contexts that were served, oldest first."""
    message_ids: list[str | None] = Field(default_factory=list)
    """For each of `messages`, the newest stored message in it. It is null for offturn's own."""
    compacted_upto: str | None = None
    """The messages up to the one with this id are compacted, except for `kept_ids`."""
    kept_ids: list[str] = Field(default_factory=list)
    """The messages that a compaction covers, and that the model still gets."""
    losses: list[Loss] = Field(default_factory=list)
    """All else that the model does not get as it was sent."""
    refusal: ErrorInfo | None = None
    """With `allow_unfit`, the error that `context` would give."""
    context_id: str | None = None
    """With `message_id`, the id that the answer's context was served with."""
    exact: bool = True
    """False if that context could not be rebuilt byte for byte, as after a new system prompt."""


class Original(Reply):
    content: str | list[Json] | None
    """The content as it was sent, or the lines that were asked for."""
