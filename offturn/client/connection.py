"""The client's connection to Redis, which is its only I/O.

Everything above this module is written once, as coroutines. Over a blocking connection they never
suspend, so `finish` runs them to their end with no event loop.
"""

import asyncio
import inspect
import os
import queue
import threading
import time
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import redis
import redis.asyncio

from offturn.discovery import locate
from offturn.errors import Unavailable
from offturn.keys import DEFAULT_PREFIX, Keys
from offturn.redis_url import redis_options

T = TypeVar("T")

CONNECTIONS = 64
BLOCK = 1.0
"""The longest blocking read, in seconds. It stays well inside the socket's timeout."""
_SOCKET_TIMEOUT = 5.0
_SHORTEST_WAIT = 0.001  # A timeout of 0 would make the socket non-blocking.
_CLOSE_ENOUGH = 0.02
_DEADLINE: ContextVar[float | None] = ContextVar("deadline", default=None)
"""When the blocking command that this thread runs must end, on the clock of `time.monotonic`."""


def finish(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that uses only a blocking connection, and returns its result."""
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("a blocking connection never suspends")


class Background:
    """Work beside the calls: in a thread for a blocking connection, and else in a task."""

    def __init__(self, work: Coroutine[Any, Any, None], *, blocking: bool) -> None:
        self._thread: threading.Thread | None = None
        self._task: asyncio.Task[None] | None = None
        if blocking:
            self._thread = threading.Thread(target=finish, args=(work,), daemon=True)
            self._thread.start()
        else:
            self._task = asyncio.create_task(work)

    @property
    def is_running(self) -> bool:
        return (
            not self._task.done() if self._task else bool(self._thread and self._thread.is_alive())
        )

    async def stop(self) -> None:
        """Cancels a task. A thread ends by itself once it finds the connection closed."""
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])


class Connection:
    """A pool of connections with one interface for the blocking driver and the asyncio one."""

    def __init__(self, url: str | None, prefix: str | None, *, blocking: bool) -> None:
        if url is None:
            address = locate()
            url, prefix = address.redis_url, prefix or address.prefix
        self.keys = Keys(prefix or os.environ.get("OFFTURN_PREFIX") or DEFAULT_PREFIX)
        self.closed = False
        self._blocking = blocking
        self._background: list[Background] = []
        self._driver: Any = redis if blocking else redis.asyncio
        given = redis_options(url, self._driver)
        self._place = given.get("path") or (
            f"{given.get('host', 'localhost')}:{given.get('port', 6379)}"
        )
        self._options = {
            "socket_connect_timeout": _SOCKET_TIMEOUT,
            "max_connections": CONNECTIONS,
            **given,
            "socket_timeout": max(_SOCKET_TIMEOUT, given.get("socket_timeout", 0)),
            **_anonymous(),
        }
        self.connections: int = self._options["max_connections"]
        self.redis = self.connect()

    def connect(self) -> Any:
        """Returns a Redis client with a new pool, which queues for a connection when it is full."""
        options = {"timeout": None, **self._options}
        if self._blocking:
            timed = _timed(options.get("connection_class") or redis.Connection)
            options |= {"connection_class": timed, "queue_class": _TimedQueue}
        return self._driver.Redis(connection_pool=self._driver.BlockingConnectionPool(**options))

    async def call(
        self, command: Callable[..., Any], *args: Any, deadline: float | None = None, **options: Any
    ) -> Any:
        """Runs a command. It raises `Unavailable` on any fault, and at the `deadline` if given."""
        try:
            if self._blocking:
                token = _DEADLINE.set(deadline)
                try:
                    return command(*args, **options)
                finally:
                    _DEADLINE.reset(token)
            async with asyncio.timeout(None if deadline is None else deadline - time.monotonic()):
                result = command(*args, **options)
                return await result if inspect.isawaitable(result) else result
        except (redis.RedisError, OSError) as error:
            raise Unavailable(f"Redis at {self._place} {_cause(error)}.") from None

    async def execute(self, *words: bytes, deadline: float) -> Any:
        """Works like `call` for a command given as bytes, and returns Redis's reply as it is.

        Every event goes this way. It takes half the CPU of the driver's own commands.
        """
        packed = [b"*%d\r\n" % len(words), *(b"$%d\r\n%b\r\n" % (len(x), x) for x in words)]
        run = _execute_blocking if self._blocking else _execute_async
        return await self.call(run, self.redis.connection_pool, b"".join(packed), deadline=deadline)

    async def sleep(self, seconds: float) -> None:
        if self._blocking:
            time.sleep(seconds)
        else:
            await asyncio.sleep(seconds)

    def start(self, work: Coroutine[Any, Any, None]) -> Background:
        """Runs work in the background until it ends or the connection is closed."""
        started = Background(work, blocking=self._blocking)
        self._background = [*(each for each in self._background if each.is_running), started]
        return started

    async def release(self, resource: Any) -> None:
        """Closes a client from `connect`, or a subscription made with one."""
        if isinstance(resource, self._driver.Redis):
            await self.call(resource.connection_pool.disconnect)
        else:
            await self.call(resource.close if self._blocking else resource.aclose)

    async def close(self) -> None:
        self.closed = True
        for each in self._background:
            await each.stop()
        await self.release(self.redis)


def _execute_blocking(pool: Any, packed: bytes) -> Any:
    connection = pool.get_connection()
    try:
        connection.send_packed_command([packed])
        return connection.read_response()
    finally:
        pool.release(connection)


async def _execute_async(pool: Any, packed: bytes) -> Any:
    connection = await pool.get_connection()
    try:
        await connection.send_packed_command([packed])
        return await connection.read_response()
    finally:
        await pool.release(connection)


def _cause(error: Exception) -> str:
    if isinstance(error, redis.AuthenticationError):
        return "refused the user name or password in the URL"
    if isinstance(error, redis.TimeoutError | TimeoutError):
        return "did not answer in time"
    said = " ".join(str(error).split()).rstrip(".")[:200]
    if isinstance(error, redis.ResponseError):
        return f"refused a command: {said}"
    return f"cannot be reached: {said}"


def _shortened(timeout: Any) -> Any:
    if (deadline := _DEADLINE.get()) is None:
        return timeout
    left = max(_SHORTEST_WAIT, deadline - time.monotonic())
    return left if timeout is None else min(left, timeout)


class _TimedQueue(queue.LifoQueue[Any]):
    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        return super().get(block, _shortened(timeout))


@cache
def _timed(connection_class: Any) -> type:
    """Returns a connection class that keeps to the deadline of the call that uses it.

    The blocking driver has one timeout for each socket and none for a command. So each of its
    waits (to connect, to send, to read) is shortened to the time that the call has left.
    """

    class TimedConnection(connection_class):  # type: ignore[misc]
        socket_timeout: float

        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            self._usual_timeouts = options["socket_connect_timeout"], options["socket_timeout"]

        def connect(self) -> None:
            self._limit_waits()
            super().connect()

        def send_packed_command(self, *args: Any, **options: Any) -> Any:
            self._limit_waits()
            return super().send_packed_command(*args, **options)

        def read_response(self, *args: Any, **options: Any) -> Any:
            self._limit_waits()
            return super().read_response(*args, **options)

        def _limit_waits(self) -> None:
            to_connect, to_read = self._usual_timeouts
            wait = _shortened(to_read)
            # Setting a timeout is a system call, which a small difference is not worth.
            if abs(wait - self.socket_timeout) > _CLOSE_ENOUGH * wait or not self._sock:
                self.socket_connect_timeout, self.socket_timeout = _shortened(to_connect), wait
                self.update_current_socket_timeout(wait)

    return TimedConnection


def _anonymous() -> dict[str, None]:
    """Returns the options that save the round trips in which the driver gives its name.

    redis-py 7.0, which the slim client allows, has other names for them.
    """
    known = inspect.signature(redis.connection.AbstractConnection).parameters
    return dict.fromkeys(["driver_info"] if "driver_info" in known else ["lib_name", "lib_version"])
