"""The events that ask for a context, or for what it leaves out."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    StrictBool,
    model_validator,
)

from offturn.wire.events.base import (
    Count,
    Format,
    Id,
    Limit,
    Search,
    SessionEvent,
    Timestamp,
)

_FORMAT = "The provider's format to answer in. By default, the session's."
_AT = (
    "When the model is to be called, in seconds since 1970; by default, now. It tells whether the"
    " provider's cache is still warm."
)


class AboutModel(SessionEvent):
    """What an event may say of the chat model and the requests to it. It stays on the session."""

    model: Id | None = Field(
        default=None,
        description="The chat model's name. It gives the defaults for the window, prices and cache."
        " Naming another model clears `context_window`, `cache_seconds`, `max_tokens` and"
        " `client_compacts`.",
    )
    context_window: Annotated[Count, Field(le=10**9)] | None = Field(
        default=None,
        description="A window to use in place of the model's and the deployment's, or 0 for none."
        " The session's own setting outranks it.",
    )
    cache_seconds: Annotated[float, Field(ge=0, lt=1e9, strict=True)] | None = Field(
        default=None, description="The lifetime that the request asks of the prompt cache."
    )
    max_tokens: Count | None = Field(
        default=None,
        description="The request's limit on the answer. That much is kept free, where the provider"
        " counts it against the window.",
    )
    client_compacts: StrictBool | None = Field(
        default=None,
        description="The caller compacts its own history. We then compact only if a setting asks"
        " for it or the request would not fit.",
    )


class GetContext(AboutModel):
    """Builds the messages for the next model call."""

    changes = False
    type: Literal["context"] = "context"
    format: Format | None = Field(default=None, description=_FORMAT)
    at: Timestamp | None = Field(default=None, description=_AT)
    volatile: Annotated[str, Field(max_length=4000)] | None = Field(
        default=None,
        description="Text that changes from turn to turn, such as the time. It is served after the"
        " newest message and stays there, so the cache holds. A text is not repeated.",
    )
    holds: Annotated[str, Field(max_length=200)] | None = Field(
        default=None,
        description="The `fingerprint` of a context that the caller has kept. If the new one begins"
        " with it, the reply has only the rest.",
    )
    reuse: StrictBool = Field(
        default=False,
        description="If the new context does not begin with the one that the caller `holds`, the"
        " reply may list the messages that both have under `reused`, in place of sending them.",
    )
    read_only: StrictBool = Field(
        default=False,
        description="The reply is the last served context and the messages stored since, for a side"
        " request that should share its cache. Nothing is compacted, set aside or recorded.",
    )
    upto: Id | None = Field(
        default=None, description="A `read_only` context ends with the message that has this id."
    )

    @model_validator(mode="after")
    def _upto_only_reads(self) -> Self:
        if self.upto and not self.read_only:
            raise ValueError("upto needs read_only")
        return self


class Inspect(SessionEvent):
    """Shows the next context and how it came about, without counting it as served."""

    changes = False
    type: Literal["inspect"] = "inspect"
    format: Format | None = Field(default=None, description=_FORMAT)
    at: Timestamp | None = Field(default=None, description=_AT)
    message_id: Id | None = Field(
        default=None,
        description="An answer, by our id or its `meta.id`. The context that it was written from is"
        " shown in place of the next one, followed by what the proxy fetched for it.",
    )
    allow_unfit: StrictBool = Field(
        default=False,
        description="A context that cannot fit is shown with its `refusal`, instead of refused.",
    )


class Compact(SessionEvent):
    """Compacts now, whatever the threshold."""

    type: Literal["compact"] = "compact"
    focus: Annotated[str, Field(max_length=2000)] | None = Field(
        default=None, description="What the summary should take most care to keep."
    )


class GetOriginal(SessionEvent):
    """Fetches what a `ref` names: whole, by line range or by search."""

    changes = False
    type: Literal["original"] = "original"
    ref: Id = Field(description="A message, such as `m12`, or one of its results, such as `m12.1`.")
    lines: tuple[Limit, Limit] | None = Field(
        default=None, description="The first and the last line, counted from 1."
    )
    search: Annotated[Search, Field(min_length=1)] | None = Field(
        default=None, description="Only the lines that match this text are returned."
    )

    @model_validator(mode="after")
    def _one_selection(self) -> Self:
        if self.lines and self.search:
            raise ValueError("give lines or search, not both")
        if self.lines and self.lines[0] > self.lines[1]:
            raise ValueError("lines must be [first, last], with first no greater than last")
        return self
