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


class Turn(SessionEvent):
    """Appends messages to the session."""

    type: Literal["turn"] = "turn"
    messages: list[Message] = Field(default_factory=list)
    system: Annotated[str | list[Json] | None, AfterValidator(check_content)] = None
    replace: StrictBool = False
    usage: Json | None = None
    context_id: Id | None = None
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
    shadow: StrictBool = Field(
        default=False,
        description="The model was sent the whole history, not offturn's context. `usage` then"
        " shows in the cost report what that context would have saved.",
    )

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        reports = self.too_long or any(x is not None for x in (self.system, self.usage, self.tools))
        if "messages" not in self.model_fields_set and (self.replace or not reports):
            raise ValueError("a turn needs messages")
        return self


class Configure(SessionEvent):
    """Overrides settings for the session. `null` returns one to its default."""

    type: Literal["configure"] = "configure"
    settings: Json


class Rename(SessionEvent):
    """Sets the title, or clears it when empty."""

    type: Literal["rename"] = "rename"
    title: str | None
    origin: Literal["platform"] | None = None


class SuggestTitle(SessionEvent):
    """Proposes a title for a rename box, without storing it."""

    type: Literal["suggest_title"] = "suggest_title"


class Rewind(SessionEvent):
    """Undoes a user turn and everything after it."""

    type: Literal["rewind"] = "rewind"
    turn: Annotated[StrictInt, BeforeValidator(whole_number)] | None = None
    message_id: Id | None = None
    retry: StrictBool = False
    require_carrier: StrictBool = False
    expect_revision: Count | None = None
    expect_turns: Count | None = None
    expect_text: str | None = None

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if self.turn is not None and self.message_id is not None:
            raise ValueError("give turn or message_id, not both")
        return self


class Get(SessionEvent):
    """Reads the session and a page of its active messages."""

    changes = False
    type: Literal["get"] = "get"
    cursor: Id | None = None
    limit: Limit | None = None


class Export(SessionEvent):
    """Reads a page of everything stored, with undone messages and provenance."""

    changes = False
    type: Literal["export"] = "export"
    cursor: Id | None = None
    limit: Limit | None = None


class GetUpdates(SessionEvent):
    """Reads a page of the session's updates."""

    changes = False
    type: Literal["updates"] = "updates"
    after_seq: Count = 0


class Delete(SessionEvent):
    """Removes the session's text."""

    type: Literal["delete"] = "delete"


class ListSessions(Event):
    """Lists the `owner`'s sessions, or all, latest activity first. Any lane takes it."""

    changes = False
    type: Literal["list"] = "list"
    search: Search | None = None
    cursor: str | None = None
    limit: Limit | None = None
