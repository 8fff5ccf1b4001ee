"""Makes redis-py's blocking connections keep to the deadline of the call that uses them.

The driver has one timeout for each socket and none for a command. These classes shorten each of
its waits (for a free connection, to connect, to send, to read) to the time that the call has left.
"""

import queue
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

_DEADLINE: ContextVar[float | None] = ContextVar("deadline", default=None)
_SHORTEST_WAIT = 0.001  # A timeout of 0 would make the socket non-blocking.


@contextmanager
def until(deadline: float | None) -> Iterator[None]:
    """Applies a deadline, on the clock of `time.monotonic`, to the commands inside the block."""
    token = _DEADLINE.set(deadline)
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def pool_options(connection_class: type) -> dict[str, Any]:
    """Returns the arguments that make a `BlockingConnectionPool` keep to deadlines."""
    return {"connection_class": _timed(connection_class), "queue_class": _TimedQueue}


def _shortened(timeout: float | None) -> float | None:
    if (deadline := _DEADLINE.get()) is None:
        return timeout
    left = max(_SHORTEST_WAIT, deadline - time.monotonic())
    return left if timeout is None else min(left, timeout)


class _TimedQueue(queue.LifoQueue[Any]):
    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        return super().get(block, _shortened(timeout))


@cache
def _timed(connection_class: Any) -> type:
    class TimedConnection(connection_class):  # type: ignore[misc]
        socket_timeout: float | None
        socket_connect_timeout: float | None
        _timed_socket: socket.socket | None = None

        # This is the method that each of the driver's own connection classes implements. It is the
        # only way to the socket that all of its versions have.
        def _connect(self) -> socket.socket:
            usual = self.socket_connect_timeout, self.socket_timeout
            self.socket_connect_timeout, self.socket_timeout = map(_shortened, usual)
            try:
                opened: socket.socket = super()._connect()
            finally:
                self.socket_connect_timeout, self.socket_timeout = usual
            self._timed_socket = opened
            return opened

        def send_packed_command(self, *args: Any, **options: Any) -> Any:
            self._limit_wait()
            return super().send_packed_command(*args, **options)

        def read_response(self, *args: Any, **options: Any) -> Any:
            self._limit_wait()
            return super().read_response(*args, **options)

        def _limit_wait(self) -> None:
            if self._timed_socket is not None and self._timed_socket.fileno() >= 0:
                self._timed_socket.settimeout(_shortened(self.socket_timeout))

    return TimedConnection
