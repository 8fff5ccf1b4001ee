"""The typed client, blocking and for asyncio."""

from offturn.client.blocking import Client
from offturn.client.client import AsyncClient
from offturn.client.fallback import Prepared
from offturn.client.history import UndoneHistory
from offturn.client.sdk import Context
from offturn.client.subscription import AsyncSubscription, Subscription
from offturn.client.tools import retrieval_tools

__all__ = [
    "AsyncClient",
    "AsyncSubscription",
    "Client",
    "Context",
    "Prepared",
    "Subscription",
    "UndoneHistory",
    "retrieval_tools",
]
