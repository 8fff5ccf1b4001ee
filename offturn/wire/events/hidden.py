"""The event by which the proxy reads a session's hidden rounds."""

from typing import Literal

from offturn.wire.events.base import SessionEvent


class GetHidden(SessionEvent):
    """Returns the messages of the replies for which the proxy answered calls of its own tools."""

    changes = False
    type: Literal["hidden"] = "hidden"
