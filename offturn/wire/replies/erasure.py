"""The reply to an erasure."""

from offturn.wire.replies.base import Reply


class MessagesErased(Reply):
    erased: int
    """How many of the session's messages were chosen, undone ones included."""
    revision: int
    """A number that rises whenever the messages or the system prompt change."""
