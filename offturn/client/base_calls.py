"""What all of the typed calls share."""

from collections.abc import Mapping
from typing import Any, TypeVar

from offturn.client.exchange import Exchange
from offturn.client.held_contexts import HeldContexts
from offturn.client.outages import Preparer
from offturn.client.syncing import Syncer
from offturn.jsonio import Json
from offturn.wire import replies

R = TypeVar("R", bound=replies.Reply)
Id = str | int
Route = Mapping[str, Any]


class BaseCalls:
    """Sends any event. The calls are written once, as coroutines, for both clients."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._forget_all()

    async def send(self, event: Mapping[str, Any], *, timeout: float | None = None) -> None:
        """Publishes any event of the wire contract without waiting. A missing `id` is filled in."""
        await self._exchange.send(event, timeout)

    async def ask(self, event: Mapping[str, Any], *, timeout: float | None = None) -> Json:
        """Publishes any event of the wire contract and returns its reply, or raises its error."""
        return await self._exchange.ask(event, timeout)

    def _forget_all(self) -> None:
        """Starts afresh the client's memory of histories and contexts."""
        self._contexts = HeldContexts()
        self._syncer = Syncer(self._exchange)
        self._preparer = Preparer(self._exchange, self._syncer, self._contexts)

    def _forget(self, session: Id) -> None:
        for memory in (self._contexts, self._syncer, self._preparer):
            memory.forget(session)

    async def _ask(
        self,
        reply: type[R],
        type: str,
        session: Id | None,
        timeout: float | None = None,
        /,
        **fields: Any,
    ) -> R:
        return reply.model_validate(
            await self.ask(new_event(type, session, **fields), timeout=timeout)
        )


def new_event(type: str, session: Id | None, **fields: Any) -> Json:
    """Builds an event from the arguments of a call."""
    given = {"type": type, "session": session, **fields}
    # What is left at its default stays out, so a repeat from any client has the same body.
    return {key: value for key, value in given.items() if value is not None and value is not False}


def session_fields(owner: Id | None, parent: Id | None, route: Route | None) -> Json:
    """Returns the fields that stay on a session once an event has carried them."""
    return {"owner": owner, "parent": parent, "route": None if route is None else dict(route)}
