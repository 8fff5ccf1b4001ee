"""The reply to a claim."""

from offturn.wire.replies.base import Reply
from offturn.wire.replies.hidden import HiddenState


class Claimed(Reply):
    session: str
    """The request's session. A side request is billed to it, even if it does not exist."""
    owner: str
    """The session's stored owner, which stays when the caller's credential changes."""
    exists: bool = True
    """It is false only for a side request whose session was not found."""
    side: bool = False
    """Whether the request is a side request, and must not be stored."""
    continued: bool = False
    """Whether the request is known to be part of a conversation, and not a lone one."""
    source: str | None = None
    """The session that a new one branches off."""
    hidden: HiddenState = HiddenState()
    """What decides whether the request gets our tools, and which hidden rounds it has."""
