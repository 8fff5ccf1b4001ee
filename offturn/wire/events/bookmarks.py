"""The events by which a caller that has only a history finds the session that holds it."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from offturn.wire.events.base import Id, SessionEvent

Key = Annotated[str, Field(pattern="^[0-9a-f]{16,64}$")]


class Claim(SessionEvent):
    """Finds the session that a history continues, or names a new one, for one model call.

    A new session is named `session` if that name is free, and else gets a suffix.
    """

    type: Literal["claim"] = "claim"
    key: Key = Field(description="This becomes the session's only open bookmark.")
    latest: list[Key] = Field(
        default_factory=list,
        max_length=1000,
        description="Bookmarks that the history goes on from, best first. Only open ones count.",
    )
    earlier: list[Key] = Field(
        default_factory=list,
        max_length=1000,
        description="Bookmarks to try after those. A closed one means that the history branches"
        " off its session.",
    )
    rewinds: StrictBool = Field(
        default=False, description="A history that branches off a session stays in that session."
    )


class Bookmark(SessionEvent):
    """Says how the next history of a claimed session may end. `session` is as in the claim."""

    type: Literal["bookmark"] = "bookmark"
    claimed: Id = Field(description="The session that the claim gave.")
    keys: list[Key] = Field(
        min_length=1,
        max_length=8,
        description="The bookmarks to add. They are open until the session is next claimed.",
    )
