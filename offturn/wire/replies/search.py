"""The reply to a search."""

from offturn.wire.replies.base import Reply
from offturn.wire.updates import Model


class Hit(Model):
    """A message, or a tool result, that matches a search."""

    session: str
    """The session that holds it."""
    ref: str
    """The name by which `original` fetches all of it."""
    role: str
    """Its role, such as `user` or `assistant`. A tool result has `tool` in every format."""
    at: float | None
    """When it was sent, in seconds since 1970. This is null if it was stored without a time."""
    text: str
    """Its text. A long one gives its best passage, with `…` where text is left out."""
    speaker: str | None = None
    """Who wrote it: the message's `name` or `meta.author`, or both with a comma between."""
    title: str | None = None
    """The title of its session."""
    tenant: str | None = None
    """The tenant of its session. This is null for the default tenant."""


class SearchResults(Reply):
    hits: list[Hit]
    """The matches, with the best first."""
    indexing: bool = False
    """Whether some of the sessions searched are not indexed yet, so that hits may be missing."""
