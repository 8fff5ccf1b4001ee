"""Replies about a session and its transcript."""

from typing import Any

from pydantic import Field

from offturn.jsonio import Json
from offturn.wire.replies.base import Reply
from offturn.wire.replies.context import CompactionRecord, Context
from offturn.wire.updates import ErrorInfo, Model


class Appended(Reply):
    revision: int
    """A number that rises whenever the messages or the system prompt change."""
    message_ids: list[str]
    """The ids of the new messages."""


class Synced(Reply):
    revision: int
    """A number that rises whenever the messages or the system prompt change."""
    kept: int
    """How many of the session's messages stayed."""
    undone: int
    """How many were undone because the history no longer has them."""
    added: int
    """How many were new."""
    history_id: str | None
    """Send it as `after` to leave this history out of a later sync. It is null for an empty one."""
    context: Context | None = None
    """With `want_context`, the reply to a `context` event. The reply to a repeat has none."""
    context_error: ErrorInfo | None = None
    """Why there is no `context`, such as `cannot_fit`. The messages are stored all the same."""


class Configured(Reply):
    settings: Json
    """Every setting as it now applies to the session."""


class Titled(Reply):
    title: str | None
    """The title, or null if there is none."""


class Undone(Reply):
    text: str
    """The text of the turn's ask, for an input box."""
    content: Any
    """The ask as it was sent. Several asks give their strings joined, or all their blocks."""
    turns_undone: int
    """How many user turns were undone whole."""
    messages_undone: int
    """How many messages were undone."""
    message_ids: list[str]
    """The ids of the messages that remain."""
    revision: int
    """A number that rises whenever the messages or the system prompt change."""


class Forked(Reply):
    revision: int
    """The new session's revision."""
    message_ids: list[str]
    """The ids of the copied messages in the new session."""


class Deleted(Reply):
    deleted: int
    """How many sessions were deleted."""
    more: bool
    """One event deletes up to 1,000 sessions. If this is true, send another, with a new id."""


class Spend(Model):
    model_calls: int
    """How many calls offturn made to its own model."""
    input_tokens: int
    """How many tokens those calls read."""
    output_tokens: int
    """How many tokens those calls wrote."""
    tokens_saved: int
    """The same estimate as in the reply to `costs`."""


class RootUsage(Spend):
    session: str
    """The first session of the `parent` chain."""


class Usage(Spend):
    root: RootUsage
    """The total over every session that descends from the root of the `parent` chain."""


class SessionInfo(Model):
    session: str
    """The session's id."""
    owner: str | None
    """Whose list the session is in."""
    parent: str | None
    """The session that it continues or was forked from."""
    route: Json | None
    """Where a renamer finds its thread."""
    title: str | None
    """The title, or null if there is none yet."""
    title_source: str | None
    """Who made the title: `derived`, `llm` or `user`."""
    title_origin: str | None
    """It is `platform` if a person set the name there."""
    revision: int
    """A number that rises whenever the messages or the system prompt change."""
    seq: int
    """The number of its latest update."""
    turns: int
    """How many user turns it has."""
    created_at: float
    """When it began, in seconds since 1970."""
    updated_at: float
    """When it last changed, in seconds since 1970."""
    rename_note: str | None = None
    """What a renamer last sent with `note_rename`."""
    proxied: bool = False
    """Whether the proxy or a transport made the session."""


class SessionPage(Reply, SessionInfo):
    system: str | list[Json] | None
    """The system prompt."""
    messages: list[Json]
    """A page of the active messages, as they were sent."""
    message_ids: list[str]
    """The id of each of those messages."""
    next_cursor: str | None
    """Send it as `cursor` for the next page. It is null on the last one."""
    pending: int
    """How many of the session's jobs are unfinished."""
    usage: Usage
    """What offturn spent and saved on the session."""
    settings: Json = Field(default_factory=dict)
    """The session's own overrides."""
    contexts_served: int = 0
    """How many contexts it has been served."""


class ExportPage(SessionPage):
    defaults: Json
    """The deployment's settings, which apply where the session has none of its own."""
    undone: list[Json]
    """Messages that a rewind, a sync or an edit undid, each as `{"id", "message"}`."""
    compactions: list[CompactionRecord]
    """The compactions that end within this page's messages."""


class UpdatePage(Reply):
    updates: list[Json]
    """The updates, oldest first."""
    seq: int
    """The `seq` of the session's latest update. Ask again while the page ends before it."""


class SessionList(Reply):
    sessions: list[SessionInfo]
    """The sessions, latest activity first."""
    owners: list[str] = []  # noqa: RUF012
    """With `owner_search`, up to 20 of the owners that match."""
    next_cursor: str | None
    """Send it as `cursor` for the next page. It is null on the last one."""
