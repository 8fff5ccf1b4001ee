"""Replies about a session and its transcript."""

from typing import Any

from offturn.jsonio import Json
from offturn.wire.replies.base import Reply
from offturn.wire.replies.context import (
    CompactionRecord,
)
from offturn.wire.updates import Model


class Appended(Reply):
    revision: int
    message_ids: list[str]


class Synced(Reply):
    revision: int
    """A number that rises whenever the messages or the system prompt change."""
    kept: int
    """How many of the session's messages stayed."""
    undone: int
    """How many were set aside because the history no longer has them."""
    added: int
    """How many were new."""
    history_id: str | None
    """Send it as `after` to leave this history out of a later sync. It is null for an empty one."""


class Configured(Reply):
    settings: Json
    """Every setting as it now applies to the session."""


class Titled(Reply):
    title: str | None


class Undone(Reply):
    text: str
    content: Any
    turns_undone: int
    messages_undone: int
    message_ids: list[str]
    revision: int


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
    rename_note: str | None = None
    """What a renamer last sent with `note_rename`."""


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
