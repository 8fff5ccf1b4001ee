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
        description="With no `session` or `owner`, it searches all of the tenant's sessions. It"
        " does not wait for them to be indexed: see `indexing` in the reply.",
    )
    all_tenants: StrictBool = Field(
        default=False,
        description="For operators: with `all_owners` and no `tenant`, it searches every tenant.",
    )
    like_recall: StrictBool = Field(
        default=False,
        description="Whether to search what the `session` recalls from, as `search_history` does."
        " With `recall_from: owner`, that includes its owner's other sessions.",
    )

    @model_validator(mode="after")
    def _has_scope(self) -> Self:
        if self.session is None and self.owner is None and not self.all_owners:
            raise ValueError("a search needs a session or an owner")
        return self
