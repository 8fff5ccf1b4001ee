"""A cache that is bounded by the size of its values."""

import threading
import time
from collections import OrderedDict
from typing import Generic, TypeVar

V = TypeVar("V")


class SizedCache(Generic[V]):
    """Drops what was stored longest ago to stay within `max_bytes`. Threads may share it."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes, self._bytes = max_bytes, 0
        self._items: OrderedDict[str, tuple[V, int, float]] = OrderedDict()
        """Each value with its size and the time at which it was stored, the oldest first."""
        self._lock = threading.Lock()

    def get(self, key: str) -> V | None:
        item = self._items.get(key)
        return None if item is None else item[0]

    def put(self, key: str, value: V, *, size: int) -> None:
        """Stores the value, unless it is larger than the whole cache."""
        with self._lock:
            self._remove(key)
            if size > self.max_bytes:
                return
            self._items[key] = value, size, time.monotonic()
            self._bytes += size
            while self._bytes > self.max_bytes:
                self._remove(next(iter(self._items)))

    def discard(self, key: str) -> None:
        with self._lock:
            self._remove(key)

    def drop_older_than(self, seconds: float) -> None:
        with self._lock:
            before = time.monotonic() - seconds
            while self._items and next(iter(self._items.values()))[2] <= before:
                self._remove(next(iter(self._items)))

    def clear(self) -> None:
        with self._lock:
            self._items.clear()
            self._bytes = 0

    def _remove(self, key: str) -> None:
        if item := self._items.pop(key, None):
            self._bytes -= item[1]
