"""The blocking client, which runs the asyncio client's calls over a blocking connection."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from offturn.client.client import CACHE_BYTES, AsyncClient, new_transport
from offturn.client.connection import Connection, finish
from offturn.client.options import Id
from offturn.client.subscription import Names, Subscription
from offturn.sized_cache import SizedCache

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    call: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    def method(self: "Client", /, *args: P.args, **options: P.kwargs) -> T:
        return finish(call(self._inner, *args, **options))

    functools.update_wrapper(method, call)
    return method


class Client:
    """A connection to offturn through its Redis. One instance serves any number of threads.

    With no `url` it uses OFFTURN_REDIS_URL, else the `offturn serve` that runs on this machine.
    `timeout` is the most seconds that a call may take. Each call accepts its own `timeout` too.
    `tenant`, by default OFFTURN_TENANT, is whose sessions it works on. `cache_bytes` bounds what it
    remembers of histories and contexts.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        prefix: str | None = None,
        timeout: float = 30.0,
        tenant: str | None = None,
        cache_bytes: int = CACHE_BYTES,
    ) -> None:
        transport = new_transport(Connection(url, prefix, blocking=True), timeout, tenant)
        self._inner = AsyncClient.over(transport, SizedCache(cache_bytes))

    def for_tenant(self, tenant: str | None) -> Self:
        """Returns a client for that tenant, which shares this one's connections and cache."""
        client = type(self).__new__(type(self))
        client._inner = self._inner.for_tenant(tenant)
        return client

    def forget(self, session: Id | None = None) -> None:
        """Drops what this client remembers of a session, or of all. The service is not asked."""
        self._inner.forget(session)

    publish = _blocking(AsyncClient.publish)
    turn = _blocking(AsyncClient.turn)
    context = _blocking(AsyncClient.context)
    sync = _blocking(AsyncClient.sync)
    context_for = _blocking(AsyncClient.context_for)
    record_reply = _blocking(AsyncClient.record_reply)
    retrieve = _blocking(AsyncClient.retrieve)
    configure = _blocking(AsyncClient.configure)
    rename = _blocking(AsyncClient.rename)
    suggest_title = _blocking(AsyncClient.suggest_title)
    compact = _blocking(AsyncClient.compact)
    rewind = _blocking(AsyncClient.rewind)
    rewind_history = _blocking(AsyncClient.rewind_history)
    edit = _blocking(AsyncClient.edit)
    fork = _blocking(AsyncClient.fork)
    erase = _blocking(AsyncClient.erase)
    delete = _blocking(AsyncClient.delete)
    delete_all = _blocking(AsyncClient.delete_all)
    get = _blocking(AsyncClient.get)
    export = _blocking(AsyncClient.export)
    inspect = _blocking(AsyncClient.inspect)
    original = _blocking(AsyncClient.original)
    search = _blocking(AsyncClient.search)
    sessions = _blocking(AsyncClient.sessions)
    costs = _blocking(AsyncClient.costs)
    updates = _blocking(AsyncClient.updates)
    send = _blocking(AsyncClient.send)
    ask = _blocking(AsyncClient.ask)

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
        opening = self._inner.subscribe(session, types=types, sources=sources, after_seq=after_seq)
        return Subscription(finish(opening))

    def close(self) -> None:
        """Closes the connections."""
        finish(self._inner.aclose())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
