"""The event that searches messages."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from offturn.wire.events.base import Event, Id, Limit


class SearchMessages(Event):
    """Searches the active messages of one `session`, or of all the `owner`'s sessions.

    Compacted messages are searched too. Without a `session`, any lane takes it.
    """

    changes = False
    type: Literal["search"] = "search"
    session: Id | None = Field(
        default=None,
        description="The session to search. If `owner` is given too, it must be that owner's.",
    )
    query: Annotated[str, Field(max_length=10_000)] = Field(
        description="The words to look for. It is plain text, in which nothing is an operator."
    )
    limit: Limit | None = Field(
        default=None, description="The most hits to return. The default is 10, and the cap is 100."
    )
    all_owners: StrictBool = Field(
        default=False,
        description="For operators: with no `session` or `owner`, it searches the 1,000 latest"
        " sessions and all others of their owners, as far as they have been indexed.",
    )

    @model_validator(mode="after")
    def _has_scope(self) -> Self:
        if self.session is None and self.owner is None and not self.all_owners:
            raise ValueError("a search needs a session or an owner")
        return self
