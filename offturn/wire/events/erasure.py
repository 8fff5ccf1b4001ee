"""The event that removes chosen messages for good."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from offturn.wire.events.base import Id, SessionEvent


class Erase(SessionEvent):
    """Removes the text of some messages for good, with all that was made from it.

    Each keeps its place and its id, and reads `[erased]`. The session goes on.
    """

    type: Literal["erase"] = "erase"
    message_ids: Annotated[list[Id], Field(min_length=1, max_length=50_000)] | None = Field(
        default=None, description="The messages, undone ones too, by our ids or their `meta.id`."
    )
    author: Id | None = Field(
        default=None, description="Erases every message with this `name` or `meta.author`."
    )

    @model_validator(mode="after")
    def _one_selection(self) -> Self:
        if (self.message_ids is None) == (self.author is None):
            raise ValueError("give either message_ids or author")
        return self
