"""The fields and field types that all events share."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    WithJsonSchema,
    model_validator,
)

from offturn.jsonio import Json
from offturn.messages import Format as Format
from offturn.messages.formats.validity import MESSAGE_SCHEMA, check_message
from offturn.tenancy import NAME_PATTERN

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def _storable(value: Any) -> Any:
    if isinstance(value, str) and _UNSTORABLE.search(value):
        raise ValueError("must not hold NUL or a lone surrogate")
    return value


def _as_id(value: Any) -> Any:
    return str(value) if type(value) is int else _storable(value)


def whole_number(value: Any) -> Any:
    """Some languages write every number as a float."""
    return int(value) if type(value) is float and value.is_integer() else value


def _not_boolean(value: Any) -> Any:
    """Python takes `True` for 1, and JSON does not."""
    if type(value) is bool:
        raise ValueError("must be a number")
    return value


Id = Annotated[
    str,
    Field(min_length=1, strict=True),
    BeforeValidator(_as_id),
    WithJsonSchema({"type": ["string", "integer"], "minLength": 1}, mode="validation"),
]

TenantName = Annotated[str, Field(pattern=NAME_PATTERN, strict=True), BeforeValidator(_as_id)]

Search = Annotated[str, Field(max_length=1000), BeforeValidator(_storable)]

Count = Annotated[StrictInt, Field(ge=0, lt=2**53), BeforeValidator(whole_number)]

Limit = Annotated[StrictInt, Field(ge=1), BeforeValidator(whole_number)]

Timestamp = Annotated[float, Field(ge=0, lt=1e11, strict=True, allow_inf_nan=False)]

Message = Annotated[Json, AfterValidator(check_message), WithJsonSchema(MESSAGE_SCHEMA)]


class Route(BaseModel):
    """Where a renamer finds the session's thread. Other platforms and fields pass through."""

    model_config = ConfigDict(extra="allow", frozen=True)

    platform: Id = Field(description="It is `discord`, `telegram`, or a name of your own.")
    thread_id: Id | None = Field(default=None, description="The thread or the topic to rename.")
    chat_id: Id | None = Field(default=None, description="The Telegram chat that holds the topic.")
    initial_name: str | None = Field(
        default=None, description="The name that the thread began with, which may be replaced."
    )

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
    operator_only: ClassVar[bool] = False
    """Whether the event is refused to a tenant's token."""

    id: Id = Field(description="A unique id. A change that is sent again with it applies once.")
    type: str
    v: Annotated[Literal[1], BeforeValidator(_not_boolean)] = Field(
        default=1, description="The version of the wire contract."
    )
    reply_to: Id | None = Field(
        default=None, description="It names the Redis list that gets the reply, if one is wanted."
    )
    owner: Id | None = Field(
        default=None,
        description="Whose list of sessions the event is about. If the event's session has another"
        " owner, it is refused.",
    )
    tenant: TenantName | None = Field(
        default=None,
        description="Whose namespace the event is in. The API and the proxy set it from a tenant's"
        " token. Without it, it is the tenant named `default`.",
    )
    traceparent: Annotated[str, Field(max_length=512)] | None = Field(
        default=None, description="The W3C trace context of the span that sends the event."
    )


class SessionEvent(Event):
    session: Id = Field(description="The session's id, which the gateway chooses.")
    parent: Id | None = Field(default=None, description="The session that this one continues.")
    route: Route | None = Field(
        default=None, description="Where a renamer finds the session's thread."
    )
