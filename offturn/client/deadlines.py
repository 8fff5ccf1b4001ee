"""Makes redis-py's blocking connections keep to the deadline of the call that uses them.

The driver has one timeout for each socket and none for a command. These classes shorten each of
its waits (for a free connection, to connect, to send, to read) to the time that the call has left.
"""

import queue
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
            self.socket_connect_timeout, self.socket_timeout = map(_shortened, self._usual_timeouts)
            if hasattr(self, "update_current_socket_timeout"):
                self.update_current_socket_timeout(self.socket_timeout)
            elif self._sock:  # Before version 7 the driver has no public way to an open socket.
                self._sock.settimeout(self.socket_timeout)

    return TimedConnection
