"""Makes redis-py's connections follow a failover, with Sentinel or behind a name that moves.

These are connection classes rather than pools, so they fit any pool: the client's, the worker's
and Celery's.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import redis
import redis.asyncio

_LONGEST_ASK_SECONDS = 1.0


class Sentinels:
    """The Sentinels that know which server is the primary of one group."""

    def __init__(self, addresses: Sequence[tuple[str, int]], group: str, **options: Any) -> None:
        """The `options` are for connections to the Sentinels themselves."""
        self._addresses, self._group, self._options = deque(addresses), group, options
        self._question = ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", group)

    def primary(self, kind: Any, timeout: float | None) -> tuple[str, int]:
        for sentinel in self._connections(kind, timeout):
            try:
                with suppress(redis.ConnectionError, redis.TimeoutError):
                    sentinel.send_command(*self._question)
                    if found := sentinel.read_response():
                        return found[0].decode(), int(found[1])
            finally:
                sentinel.disconnect()
        raise self._no_answer()

    async def primary_async(self, kind: Any, timeout: float | None) -> tuple[str, int]:
        for sentinel in self._connections(kind, timeout):
            try:
                with suppress(redis.ConnectionError, redis.TimeoutError):
                    await sentinel.send_command(*self._question)
                    if found := await sentinel.read_response():
                        return found[0].decode(), int(found[1])
            finally:
                await sentinel.disconnect()
        raise self._no_answer()

    def _connections(self, kind: Any, timeout: float | None) -> Iterator[Any]:
        """Yields a connection to each Sentinel. One that is passed over is asked last next time."""
        addresses = list(self._addresses)
        wait = min(_LONGEST_ASK_SECONDS, (timeout or float("inf")) / len(addresses))
        timeouts = {"socket_timeout": wait, "socket_connect_timeout": wait}
        for host, port in addresses:
            yield kind(host=host, port=port, protocol=2, **timeouts, **self._options)
            self._addresses.rotate(-1)

    def _no_answer(self) -> redis.ConnectionError:
        return redis.ConnectionError(
            f"No Sentinel named the primary of {self._group!r}: check that name, the Sentinels'"
            " addresses and sentinel_password"
        )


def following_failover(kind: Any, sentinels: Sentinels | None = None) -> type:
    """Returns a subclass of a connection class that reconnects when its server turns read-only.

    With `sentinels`, it asks them for the primary's address each time that it connects. It does
    so in `_connect`, the method that the driver leaves to each connection class.
    """

    class Blocking(kind):  # type: ignore[misc]
        def _connect(self) -> Any:
            if sentinels:
                self.host, self.port = sentinels.primary(kind, self.socket_connect_timeout)
            return super()._connect()

        def read_response(self, *args: Any, **options: Any) -> Any:
            try:
                return super().read_response(*args, **options)
            except redis.ResponseError as error:
                if not _is_read_only(error):
                    raise
            self.disconnect()
            raise redis.ConnectionError("The server is a read-only replica")

    class Asyncio(kind):  # type: ignore[misc]
        async def _connect(self) -> Any:
            if sentinels:
                wait = self.socket_connect_timeout
                self.host, self.port = await sentinels.primary_async(kind, wait)
            return await super()._connect()

        async def read_response(self, *args: Any, **options: Any) -> Any:
            try:
                return await super().read_response(*args, **options)
            except redis.ResponseError as error:
                if not _is_read_only(error):
                    raise
            await self.disconnect()
            raise redis.ConnectionError("The server is a read-only replica")

    return Asyncio if issubclass(kind, redis.asyncio.connection.AbstractConnection) else Blocking


def _is_read_only(error: redis.ResponseError) -> bool:
    # Redis 6 wraps an error inside a script in another.
    return isinstance(error, redis.ReadOnlyError) or "-READONLY " in str(error)
