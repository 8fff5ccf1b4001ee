"""The typed client, blocking and for asyncio."""

from offturn.client.clients import AsyncClient, Client
from offturn.client.context import Context
from offturn.client.history import UndoneHistory
from offturn.client.outages import Prepared
from offturn.client.retrieval import retrieval_tool, retrieval_tools
from offturn.client.subscription import AsyncSubscription, Subscription

__all__ = [
    "AsyncClient",
    "AsyncSubscription",
    "Client",
    "Context",
    "Prepared",
    "Subscription",
    "UndoneHistory",
    "retrieval_tool",
    "retrieval_tools",
]
