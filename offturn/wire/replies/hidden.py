"""What the service tells the proxy about a session's hidden rounds."""

from offturn.jsonio import Json
from offturn.wire.replies.base import Reply
from offturn.wire.updates import Model


class HiddenState(Model):
    """What the proxy must know of a session before it adds its tools to a request."""

    allowed: bool = True
    """It is false if the setting `retrieval` is."""
    is_new: bool = True
    """Whether no request of the session has been synced."""
    plain_tools: str | None = None
    """A hash of the session's tools, if `fetch_original` is not among them."""
    stamp: str = ""
    """It changes whenever the messages of the hidden rounds do, and is empty if there are none."""


class HiddenMessages(Reply):
    messages: list[Json]
    """The messages that are not undone, oldest first."""
    stamp: str
    """The `stamp` that they have."""
