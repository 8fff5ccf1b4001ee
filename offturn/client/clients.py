"""The two clients: the same calls over a blocking link and over an asyncio one."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from offturn.client.base_calls import Id
from offturn.client.calls import Calls
from offturn.client.exchange import Exchange
from offturn.client.link import Link, finish
from offturn.client.subscription import AsyncSubscription, Names, Subscription, subscribe

P = ParamSpec("P")
T = TypeVar("T")


class AsyncClient(Calls):
    """`Client` for asyncio. One instance serves any number of tasks on one event loop."""

    def __init__(
        self, url: str | None = None, *, prefix: str | None = None, timeout: float = 30.0
    ) -> None:
        super().__init__(Exchange(Link(url, prefix, blocking=False), timeout))

    async def subscribe(
        self,
        session: Id | None = None,
        *,
        types: Names = None,
        sources: Names = None,
        after_seq: int | None = None,
    ) -> AsyncSubscription:
        """Follows updates as `Client.subscribe` does."""
        return await subscribe(self._exchange, session, types, sources, after_seq)

    async def aclose(self) -> None:
        """Closes the connections."""
        await self._exchange.link.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _blocking(
    call: Callable[Concatenate[Calls, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    def method(self: "Client", /, *args: P.args, **options: P.kwargs) -> T:
        return finish(call(self._calls, *args, **options))

    functools.update_wrapper(method, call)
    return method


class Client:
    """A connection to offturn through its Redis. One instance serves any number of threads.

    With no `url` it uses OFFTURN_REDIS_URL, else the `offturn serve` that runs on this machine.
    `timeout` is the most seconds that a call may take. Each call accepts its own `timeout` too.
    """

    def __init__(
        self, url: str | None = None, *, prefix: str | None = None, timeout: float = 30.0
    ) -> None:
        self._exchange = Exchange(Link(url, prefix, blocking=True), timeout)
        self._calls = Calls(self._exchange)

    send = _blocking(Calls.send)
    ask = _blocking(Calls.ask)
    publish = _blocking(Calls.publish)
    turn = _blocking(Calls.turn)
    sync = _blocking(Calls.sync)
    context_for = _blocking(Calls.context_for)
    record_reply = _blocking(Calls.record_reply)
    configure = _blocking(Calls.configure)
    rename = _blocking(Calls.rename)
    suggest_title = _blocking(Calls.suggest_title)
    context = _blocking(Calls.context)
    inspect = _blocking(Calls.inspect)
    compact = _blocking(Calls.compact)
    rewind = _blocking(Calls.rewind)
    rewind_history = _blocking(Calls.rewind_history)
    original = _blocking(Calls.original)
    costs = _blocking(Calls.costs)
    search = _blocking(Calls.search)
    retrieve = _blocking(Calls.retrieve)
    fetch_original = _blocking(Calls.fetch_original)
    get = _blocking(Calls.get)
    export = _blocking(Calls.export)
    updates = _blocking(Calls.updates)
    sessions = _blocking(Calls.sessions)
    fork = _blocking(Calls.fork)
    delete_all = _blocking(Calls.delete_all)
    delete = _blocking(Calls.delete)

    def subscribe(
        self,
        session: Id | None = None,
        *,
        types: Names = None,
        sources: Names = None,
        after_seq: int | None = None,
    ) -> Subscription:
        """Follows the updates of one session, or of all, from now on or from after `after_seq`.

        `types` keeps only those types. `sources` keeps only titles from those sources, and with no
        `types` nothing but titles. The subscription is live when this returns.
        """
        return Subscription(finish(subscribe(self._exchange, session, types, sources, after_seq)))

    def close(self) -> None:
        """Closes the connections."""
        finish(self._exchange.link.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
