"""The events that report a billed call, and that ask what the calls came to."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from offturn.jsonio import Json
from offturn.wire.events.base import Count, Event, Id, Limit, SessionEvent, Timestamp

MOST_GROUPS = 100_000


class BillCall(SessionEvent):
    """Bills a model call that adds nothing to the session, such as a request for a title.

    It changes nothing else, and does not begin the session.
    """

    type: Literal["bill"] = "bill"
    usage: Json = Field(description="The provider's usage object for the call.")
    model: Id | None = Field(default=None, description="The model that was called.")
    context_id: Id | None = Field(
        default=None, description="The context that the request began with, if it had one."
    )
    later_usage: list[Json] = Field(
        default_factory=list, max_length=16, description="As in `turn`."
    )
    added_tokens: Count = Field(default=0, description="As in `turn`.")
    at: Timestamp | None = Field(
        default=None, description="When it happened, in seconds since 1970. Default: on arrival."
    )


class GetCosts(Event):
    """Reports what the model calls cost and what offturn saved, from the usage in turns.

    It covers one `session`, one `owner`, one `tenant`, or with none of them the whole deployment.
    """

    changes = False
    type: Literal["costs"] = "costs"
    session: Id | None = Field(default=None, description="The session to report on.")
    model: Id | None = Field(default=None, description="Only the calls of this model count.")
    since: Timestamp | None = Field(
        default=None, description="Only calls from this time on count, in seconds since 1970."
    )
    until: Timestamp | None = Field(default=None, description="Only calls before this time count.")
    by: Literal["tenant", "owner", "session", "model", "day"] | None = Field(
        default=None, description="The reply has `groups`, one for each of these. Days are UTC's."
    )
    limit: Annotated[Limit, Field(le=MOST_GROUPS)] | None = Field(
        default=None,
        description=f"Only this many of the dearest groups are given. Default: {MOST_GROUPS:,}.",
    )

    @model_validator(mode="after")
    def _period_runs_forwards(self) -> Self:
        if self.since is not None and self.until is not None and self.since > self.until:
            raise ValueError("since must not be later than until")
        return self
