"""Makes redis-py's connections follow a failover, with Sentinel or behind a name that moves.

These are connection classes rather than pools, so they fit any pool: the client's, the worker's
and Celery's.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import redis
import redis.asyncio

_LONGEST_ASK_SECONDS = 1.0


_Address = tuple[str, int]


class Sentinels:
    """The Sentinels that know which server is the primary of one group.

    Any one of them may be down or out of date, so an answer counts only until it leads nowhere.
    """

    def __init__(self, addresses: Sequence[_Address], group: str, **options: Any) -> None:
        """The `options` are for connections to the Sentinels themselves."""
        self._addresses, self._group, self._options = list(addresses), group, options
        self.question = ("SENTINEL", "MASTER", group)

    def connections(self, kind: Any, timeout: float | None) -> Iterator[Any]:
        """Yields a connection to each Sentinel. One that is passed over is asked last next time."""
        addresses = self._addresses
        wait = min(_LONGEST_ASK_SECONDS, (timeout or float("inf")) / len(addresses))
        timeouts = {"socket_timeout": wait, "socket_connect_timeout": wait}
        for host, port in addresses:
            sentinel = kind(host=host, port=port, protocol=2, **timeouts, **self._options)
            yield sentinel
            self.ask_last(sentinel)

    def ask_last(self, sentinel: Any) -> None:
        self._addresses = sorted(self._addresses, key=(sentinel.host, sentinel.port).__eq__)

    def no_answer(self) -> redis.ConnectionError:
        return redis.ConnectionError(
            f"No Sentinel named the primary of {self._group!r}, or it is down: check that name,"
            " the Sentinels' addresses and sentinel_password"
        )


def _primary(answer: list[bytes]) -> _Address:
    """Returns the address in a Sentinel's answer, unless that Sentinel finds the server down."""
    state = dict(zip(answer[::2], answer[1::2], strict=True))
    if b"_down" in state[b"flags"]:
        raise redis.ConnectionError("The primary is down")
    return state[b"ip"].decode(), int(state[b"port"])


def following_failover(kind: Any, sentinels: Sentinels | None = None) -> type:
    """Returns a subclass of a connection class that reconnects when its server turns read-only.

    With `sentinels`, it asks them for the primary's address each time that it connects. It does
    so in `_connect`, the method that the driver leaves to each connection class.
    """

    class Blocking(kind):  # type: ignore[misc]
        def _connect(self) -> Any:
            if sentinels is None:
                return super()._connect()
            for sentinel in sentinels.connections(kind, self.socket_connect_timeout):
                self._sentinel = sentinel
                with suppress(redis.RedisError, OSError):
                    try:
                        sentinel.send_command(*sentinels.question)
                        self.host, self.port = _primary(sentinel.read_response())
                    finally:
                        sentinel.disconnect()
                    return super()._connect()
            raise sentinels.no_answer()

        def read_response(self, *args: Any, **options: Any) -> Any:
            try:
                return super().read_response(*args, **options)
            except redis.ResponseError as error:
                if not _is_read_only(error):
                    raise
            self.disconnect()
            if sentinels:
                sentinels.ask_last(self._sentinel)
            raise redis.ConnectionError("The server is a read-only replica")

    class Asyncio(kind):  # type: ignore[misc]
        async def _connect(self) -> Any:
            if sentinels is None:
                return await super()._connect()
            for sentinel in sentinels.connections(kind, self.socket_connect_timeout):
                self._sentinel = sentinel
                with suppress(redis.RedisError, OSError):
                    try:
                        await sentinel.send_command(*sentinels.question)
                        self.host, self.port = _primary(await sentinel.read_response())
                    finally:
                        await sentinel.disconnect()
                    return await super()._connect()
            raise sentinels.no_answer()

        async def read_response(self, *args: Any, **options: Any) -> Any:
            try:
                return await super().read_response(*args, **options)
            except redis.ResponseError as error:
                if not _is_read_only(error):
                    raise
            await self.disconnect()
            if sentinels:
                sentinels.ask_last(self._sentinel)
            raise redis.ConnectionError("The server is a read-only replica")

    return Asyncio if issubclass(kind, redis.asyncio.connection.AbstractConnection) else Blocking


def _is_read_only(error: redis.ResponseError) -> bool:
    # Redis 6 wraps an error inside a script in another.
    return isinstance(error, redis.ReadOnlyError) or "-READONLY " in str(error)
