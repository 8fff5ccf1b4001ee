"""The typed client, blocking and for asyncio."""

from offturn.client._clients import AsyncClient, Client
from offturn.client._context import Context
from offturn.client._history import UndoneHistory
from offturn.client._retrieval import retrieval_tool
from offturn.client._subscription import AsyncSubscription, Subscription

__all__ = [
    "AsyncClient",
    "AsyncSubscription",
    "Client",
    "Context",
    "Subscription",
    "UndoneHistory",
    "retrieval_tool",
]
