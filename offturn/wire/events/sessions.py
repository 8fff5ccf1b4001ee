"""The events that change or read a session."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictBool,
    StrictInt,
    model_validator,
)

from offturn.jsonio import Json
from offturn.messages import check_content
from offturn.wire.events.base import (
    Count,
    Event,
    Format,
    Id,
    Limit,
    Message,
    Search,
    SessionEvent,
    Timestamp,
    whole_number,
)
from offturn.wire.events.context import AboutModel

Fingerprint = Annotated[str, Field(max_length=200)]
Volatile = Annotated[str, Field(max_length=4000)]

_CURSOR = "The `next_cursor` of the previous page."
_LIMIT = "The most entries that the page may have."


class _Messages(AboutModel):
    """The fields that `turn` and `sync` share."""

    system: Annotated[str | list[Json] | None, AfterValidator(check_content)] = Field(
        default=None, description="The system prompt. It stays on the session."
    )
    usage: Json | None = Field(
        default=None,
        description="The provider's usage object for the reply, which corrects our token counts.",
    )
    later_usage: list[Json] | None = Field(
        default=None,
        max_length=16,
        description="The usage of each further call that the proxy made for this reply, after"
        " answering a fetch.",
    )
    added_tokens: Count | None = Field(
        default=None,
        description="How many tokens of tool definitions the proxy added to the request.",
    )
    context_id: Id | None = Field(
        default=None,
        description="The context that the reply was written from. Default: the last one served.",
    )
    format: Format | None = Field(
        default=None, description="The format of `messages`. It is detected if absent."
    )
    tools: list[Json] | None = Field(
        default=None,
        description="The tool definitions as the provider gets them. They stay on the session.",
    )
    at: Timestamp | None = Field(
        default=None, description="When it happened, in seconds since 1970. Default: on arrival."
    )
    too_long: StrictBool = Field(
        default=False,
        description="The provider refused the context as too long, so the next one is smaller.",
    )
    thinking_refused: StrictBool = Field(
        default=False,
        description="The provider refused the context's signed thinking, so what is stored of it is"
        " left out from now on.",
    )
    shadow: StrictBool = Field(
        default=False,
        description="The model was sent the whole history, not offturn's context. `usage` then"
        " shows in the cost report what that context would have saved.",
    )
    bypassed: StrictBool = Field(
        default=False,
        description="The new replies were written from the history as it was sent, as in an"
        " outage. Their signed thinking is valid only after that history.",
    )
    context_lost: StrictBool = Field(
        default=False,
        description="The model never got the last context that was served, and what it got instead"
        " is unknown. The signed thinking of the new replies is left out of later contexts.",
    )


class Turn(_Messages):
    """Appends messages to the session."""

    type: Literal["turn"] = "turn"
    messages: list[Message] = Field(default_factory=list, description="The new messages.")
    expect_revision: Count | None = Field(
        default=None, description="The turn is refused unless the session is at this revision."
    )
    skip_if_stale: StrictBool = Field(
        default=False,
        description="At another revision than `expect_revision`, the turn is not refused. Its"
        " messages are left out, and its `usage` still counts.",
    )

    @model_validator(mode="before")
    @classmethod
    def _does_not_replace(cls, fields: Json) -> Json:
        """Ignoring `replace`, like other unknown fields, would append a whole history."""
        if fields.get("replace"):
            raise ValueError("replace: a turn only appends; send a whole history with sync")
        return fields

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        was_refused = self.too_long or self.thinking_refused
        reports = was_refused or any(x is not None for x in (self.system, self.usage, self.tools))
        if "messages" not in self.model_fields_set and not reports:
            raise ValueError("a turn needs messages")
        return self


class Sync(_Messages):
    """Makes the session's messages match a whole history, keeping those that it already has."""

    type: Literal["sync"] = "sync"
    messages: list[Message] = Field(description="The whole history, or what follows `after`.")
    after: Id | None = Field(
        default=None,
        description="The `history_id` of an earlier sync, which `messages` continue. If the session"
        " no longer has that history, the answer is `conflict`: send the whole history then.",
    )
    incomplete: StrictBool = Field(
        default=False,
        description="The history is too large for one event, and later syncs continue it. Stored"
        " messages that follow this part are not undone.",
    )
    fork_from: Id | None = Field(
        default=None,
        description="If the session has no messages, it starts as a branch of this one, with the"
        " beginning that `messages` share with it. That keeps the provider's cache.",
    )
    compacted: StrictBool = Field(
        default=False,
        description="The caller has just summarised its history. What is missing from it stays"
        " searchable, and is not undone. The best-known clients' summaries need no flag.",
    )
    want_context: StrictBool = Field(
        default=False, description="The reply also has the `context` for the next model call."
    )
    read_only: StrictBool = Field(
        default=False,
        description="Nothing is stored or undone. `added` says how many messages follow the"
        " beginning that the session has, and the `context` is a read-only one of that beginning.",
    )
    holds: Fingerprint | None = Field(
        default=None, description="With `want_context`, it works as in the `context` event."
    )
    reuse: StrictBool = Field(
        default=False, description="With `want_context`, it works as in the `context` event."
    )
    volatile: Volatile | None = Field(
        default=None, description="With `want_context`, it works as in the `context` event."
    )


class Configure(SessionEvent):
    """Overrides settings for the session. `null` returns one to its default."""

    type: Literal["configure"] = "configure"
    settings: Json = Field(default_factory=dict, description="The settings to change, by name.")
    new_owner: Id | None = Field(default=None, description="Moves the session to this owner.")


class Rename(SessionEvent):
    """Sets the title, or clears it when empty."""

    type: Literal["rename"] = "rename"
    title: str | None = Field(description="The new title. An empty one clears it.")
    origin: Literal["platform"] | None = Field(
        default=None, description="It is `platform` if a person has already set this name there."
    )
    if_exists: StrictBool = Field(
        default=False, description="The answer is `not_found` instead of a new session."
    )


class SuggestTitle(SessionEvent):
    """Proposes a title for a rename box, without storing it."""

    type: Literal["suggest_title"] = "suggest_title"


class Rewind(SessionEvent):
    """Undoes a user turn and everything after it."""

    type: Literal["rewind"] = "rewind"
    turn: Annotated[StrictInt, BeforeValidator(whole_number)] | None = Field(
        default=None,
        description="The user turn, counted from 0 or back from -1. Default: the last one.",
    )
    message_id: Id | None = Field(
        default=None, description="Picks the turn with this message, by our id or its `meta.id`."
    )
    retry: StrictBool = Field(
        default=False,
        description="The reply's `text` is exactly what was sent. A turn with media is refused.",
    )
    keep_ask: StrictBool = Field(
        default=False,
        description="The turn's ask and the tool calls that ran stay, and its final reply goes.",
    )
    require_carrier: StrictBool = Field(
        default=False, description="The turn is refused unless its ask carries a summary."
    )
    expect_revision: Count | None = Field(
        default=None, description="The undo is refused unless the session is at this revision."
    )
    expect_turns: Count | None = Field(
        default=None, description="The undo is refused unless the session has this many turns."
    )
    expect_text: str | None = Field(
        default=None, description="The undo is refused unless the turn's ask has these words."
    )

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if self.turn is not None and self.message_id is not None:
            raise ValueError("give turn or message_id, not both")
        return self


class Edit(SessionEvent):
    """Replaces one message, and leaves those after it. The old text counts as undone."""

    type: Literal["edit"] = "edit"
    message_id: Id = Field(description="The message to replace, by our id or its `meta.id`.")
    message: Message = Field(description="The new one, with the same role. `meta` and `name` stay.")


class Fork(SessionEvent):
    """Starts the session as a copy of another, with its settings, prompts, title and owner."""

    type: Literal["fork"] = "fork"
    source: Id = Field(description="The session to copy. It becomes the `parent` by default.")
    message_id: Id | None = Field(
        default=None,
        description="The last message to copy, by our id or its `meta.id`. Default: all of them.",
    )


class Get(SessionEvent):
    """Reads the session and a page of its active messages."""

    changes = False
    type: Literal["get"] = "get"
    cursor: Id | None = Field(default=None, description=_CURSOR)
    limit: Limit | None = Field(default=None, description=_LIMIT)
    backwards: StrictBool = Field(
        default=False,
        description="Pages go from the end to the start. Within one, messages keep their order.",
    )
    turn: Annotated[StrictInt, BeforeValidator(whole_number)] | None = Field(
        default=None,
        description="Messages before this user turn are left out. It is counted as in `rewind`.",
    )


class Export(SessionEvent):
    """Reads a page of everything stored, with undone messages and provenance."""

    changes = False
    type: Literal["export"] = "export"
    cursor: Id | None = Field(default=None, description=_CURSOR)
    limit: Limit | None = Field(default=None, description=_LIMIT)


class GetUpdates(SessionEvent):
    """Reads a page of the session's updates."""

    changes = False
    type: Literal["updates"] = "updates"
    after_seq: Count = Field(
        default=0, description="The page starts after the update with this `seq`."
    )


class Delete(SessionEvent):
    """Removes the session's text."""

    type: Literal["delete"] = "delete"


class DeleteAll(Event):
    """Deletes every session of an owner. It has no `session`, and any lane takes it."""

    type: Literal["delete_all"] = "delete_all"
    owner: Id = Field(description="Whose sessions to delete.")

    @model_validator(mode="before")
    @classmethod
    def _names_no_session(cls, fields: Json) -> Json:
        if "session" in fields:
            raise ValueError("delete_all takes no session; use delete for one session")
        return fields


class ListSessions(Event):
    """Lists the `owner`'s sessions, or all, latest activity first. Any lane takes it."""

    changes = False
    type: Literal["list"] = "list"
    search: Search | None = Field(default=None, description="The words that a title must hold.")
    search_ids: StrictBool = Field(
        default=False,
        description="A word of `search` may be in the session's id or its owner's name instead. A"
        " session whose id is the whole search comes first.",
    )
    owner_search: Search | None = Field(
        default=None,
        description="Only sessions whose owner's name holds this text, in any letter case. An owner"
        " with exactly this name outranks the others.",
    )
    cursor: str | None = Field(default=None, description=_CURSOR)
    limit: Limit | None = Field(default=None, description=_LIMIT)
