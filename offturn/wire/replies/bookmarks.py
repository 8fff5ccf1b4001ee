"""The reply to a claim."""

from pydantic import Field

from offturn.wire.replies.base import Reply


class Claimed(Reply):
    session: str = Field(description="The session to sync the history to.")
    continued: bool = Field(description="Whether a bookmark matched the history.")
    source: str | None = Field(
        description="The session to fork first, if the history branches off one."
    )
    own_window: int | None = Field(description="The session's own `context_window`, if it has one.")
    default_window: int = Field(description="The deployment's `context_window`.")
