"""What a gateway publishes."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    WithJsonSchema,
    model_validator,
)

from offturn._json import Json
from offturn.history.validity import ROLES, check_content, check_message

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def _storable(value: Any) -> Any:
    if isinstance(value, str) and _UNSTORABLE.search(value):
        raise ValueError("must not hold NUL or a lone surrogate")
    return value


def _as_id(value: Any) -> Any:
    return str(value) if type(value) is int else _storable(value)


def _whole(value: Any) -> Any:
    """Some languages write every number as a float."""
    return int(value) if type(value) is float and value.is_integer() else value


Id = Annotated[
    str,
    Field(min_length=1, strict=True),
    BeforeValidator(_as_id),
    WithJsonSchema({"type": ["string", "integer"], "minLength": 1}, mode="validation"),
]
Search = Annotated[str, Field(max_length=1000), BeforeValidator(_storable)]
Count = Annotated[StrictInt, Field(ge=0, lt=2**53), BeforeValidator(_whole)]
Limit = Annotated[StrictInt, Field(ge=1), BeforeValidator(_whole)]
Format = Literal["openai", "anthropic"]
Message = Annotated[
    Json,
    AfterValidator(check_message),
    WithJsonSchema(
        {
            "type": "object",
            "description": "A message in OpenAI chat or Anthropic Messages shape.",
            "required": ["role"],
            "properties": {
                "role": {"enum": list(ROLES)},
                "content": {"type": ["string", "array", "null"], "items": {"type": "object"}},
                "meta": {"type": ["object", "null"]},
            },
        }
    ),
]


class Route(BaseModel):
    """Where a renamer finds the session's thread. Other platforms and fields pass through."""

    model_config = ConfigDict(extra="allow", frozen=True)

    platform: Id
    thread_id: Id | None = None
    chat_id: Id | None = None
    initial_name: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needs = {"discord": ["thread_id"], "telegram": ["chat_id"]}.get(self.platform, [])
        if missing := [name for name in needs if getattr(self, name) is None]:
            raise ValueError(f"a {self.platform} route needs {missing[0]}")
        return self


class Event(BaseModel):
    """The fields of every event. Unknown fields are ignored."""

    model_config = ConfigDict(frozen=True)
    changes: ClassVar[bool] = True
    """Changes are remembered by id and take effect once. Reads are not."""

    id: Id
    type: str
    v: Literal[1] = 1
    reply_to: Id | None = None
    owner: Id | None = None


class SessionEvent(Event):
    session: Id
    parent: Id | None = None
    route: Route | None = None


class Turn(SessionEvent):
    """Appends messages to the session."""

    type: Literal["turn"] = "turn"
    messages: list[Message] = Field(default_factory=list)
    system: Annotated[str | list[Json] | None, AfterValidator(check_content)] = None
    replace: StrictBool = False
    usage: Json | None = None
    context_id: Id | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if "messages" not in self.model_fields_set and (
            self.replace or (self.system is None and self.usage is None)
        ):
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


class GetContext(SessionEvent):
    """Builds the messages for the next model call."""

    changes = False
    type: Literal["context"] = "context"
    format: Format | None = None


class Inspect(SessionEvent):
    """Shows the next context and how it came about, without counting it as served."""

    changes = False
    type: Literal["inspect"] = "inspect"
    format: Format | None = None


class Compact(SessionEvent):
    """Compacts now, whatever the threshold."""

    type: Literal["compact"] = "compact"
    focus: Annotated[str, Field(max_length=2000)] | None = None


class Rewind(SessionEvent):
    """Undoes a user turn and everything after it."""

    type: Literal["rewind"] = "rewind"
    turn: Annotated[StrictInt, BeforeValidator(_whole)] | None = None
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


class GetOriginal(SessionEvent):
    """Fetches what a `ref` names: whole, by line range or by search."""

    changes = False
    type: Literal["original"] = "original"
    ref: Id
    lines: tuple[Limit, Limit] | None = Field(
        default=None, description="The first and the last line, counted from 1."
    )
    search: Annotated[Search, Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _one_selection(self) -> Self:
        if self.lines and self.search:
            raise ValueError("give lines or search, not both")
        if self.lines and self.lines[0] > self.lines[1]:
            raise ValueError("lines must be [first, last], with first no greater than last")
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


EVENTS: dict[str, type[Event]] = {
    model.model_fields["type"].default: model
    for model in (
        *(Turn, Configure, Rename, SuggestTitle, GetContext, Inspect, Compact, Rewind),
        *(GetOriginal, Get, Export, GetUpdates, Delete, ListSessions),
    )
}
