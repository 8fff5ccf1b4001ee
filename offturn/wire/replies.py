"""What an event with `reply_to` gets back when it succeeds."""

from typing import Any

from offturn._json import Json
from offturn.wire.updates import Model


class Reply(Model):
    ok: bool = True


class Appended(Reply):
    revision: int
    message_ids: list[str]


class Configured(Reply):
    settings: Json
    """Every setting as it now applies to the session."""


class Titled(Reply):
    title: str | None


class Context(Reply):
    messages: list[Json]
    system: str | list[Json] | None
    format: str
    tokens: int
    context_id: str
    epoch: int
    revision: int
    thinking_dropped: bool = False
    """Whether the open tool loop's thinking blocks had to go."""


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


class Undone(Reply):
    text: str
    content: Any
    turns_undone: int
    messages_undone: int
    message_ids: list[str]
    revision: int


class Original(Reply):
    content: str | list[Json] | None


class Spend(Model):
    model_calls: int
    input_tokens: int
    output_tokens: int
    tokens_saved: int


class RootUsage(Spend):
    session: str


class Usage(Spend):
    root: RootUsage
    """The total over every session that descends from the root of the `parent` chain."""


class SessionInfo(Model):
    session: str
    owner: str | None
    parent: str | None
    route: Json | None
    title: str | None
    title_source: str | None
    title_origin: str | None
    revision: int
    seq: int
    turns: int
    created_at: float
    updated_at: float


class SessionPage(Reply, SessionInfo):
    system: str | list[Json] | None
    messages: list[Json]
    message_ids: list[str]
    next_cursor: str | None
    pending: int
    """How many of the session's jobs are unfinished."""
    usage: Usage


class ExportPage(SessionPage):
    settings: Json
    """The session's own overrides."""
    defaults: Json
    """The deployment's settings, which apply where the session has none of its own."""
    undone: list[Json]
    """Messages that a rewind or `replace` set aside, each as `{"id", "message"}`."""
    compactions: list[CompactionRecord]


class UpdatePage(Reply):
    updates: list[Json]
    seq: int
    """The session's latest. Ask again while the page ends before it."""


class SessionList(Reply):
    sessions: list[SessionInfo]
    next_cursor: str | None


REPLIES: dict[str, type[Reply]] = {
    "turn": Appended,
    "configure": Configured,
    "rename": Titled,
    "suggest_title": Titled,
    "context": Context,
    "inspect": Inspection,
    "compact": CompactionDone,
    "rewind": Undone,
    "original": Original,
    "get": SessionPage,
    "export": ExportPage,
    "updates": UpdatePage,
    "delete": Reply,
    "list": SessionList,
}
