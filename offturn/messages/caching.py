"""Keeps what has been worked out about an immutable value on the value itself."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class kept(Generic[T]):
    """Like `functools.cached_property`, without the lock that all instances share in Python 3.11.

    That lock made threads queue, and took a fifth of the time to render a context. Two threads may
    now both work out the same value, which is harmless.
    """

    def __init__(self, work: Callable[[Any], T]) -> None:
        self._work, self.__doc__ = work, work.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._work.__name__] = self._work(instance)
        return value
