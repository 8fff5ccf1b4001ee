"""Titles, context compression and undo for chat sessions."""

from typing import TYPE_CHECKING

from offturn.errors import OffturnError

__all__ = [
    "AsyncClient",
    "AsyncSubscription",
    "Client",
    "Context",
    "OffturnError",
    "Subscription",
    "UndoneHistory",
    "retrieval_tools",
]

if TYPE_CHECKING:
    from offturn.client import (
        AsyncClient,
        AsyncSubscription,
        Client,
        Context,
        Subscription,
        UndoneHistory,
        retrieval_tools,
    )
else:

    def __getattr__(name):
        # The client loads on first use, so the pure rules and the command start without Redis.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from offturn import client

        return getattr(client, name)

    def __dir__():
        return sorted({*globals(), *__all__})
