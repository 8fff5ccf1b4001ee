"""Trimming. Each strategy keeps the order, and keeps or drops a call with its results."""

from collections.abc import Callable, Sequence

from offturn.context.tokens.sizes import count_messages
from offturn.errors import Invalid
from offturn.history.exchanges import Exchanges
from offturn.history.messages import is_system
from offturn.jsonio import Json


def keep_last(messages: Sequence[Json], n: int) -> list[Json]:
    """System messages and the last `n` others, and more if those need their call."""
    return keep_first_and_last(messages, first=0, last=n)


def keep_first_and_last(messages: Sequence[Json], *, first: int, last: int) -> list[Json]:
    """System messages, the first `first` and the last `last` others, rounded up to whole calls."""
    start, end = end_of_first(messages, first), start_of_last(messages, last)
    return [m for index, m in enumerate(messages) if is_system(m) or not start <= index < end]


def keep_within(
    messages: Sequence[Json],
    max_tokens: int,
    *,
    count: Callable[[Sequence[Json]], int] = count_messages,
) -> list[Json]:
    """Drops the oldest messages until `max_tokens` holds, system messages last."""
    _check(max_tokens)
    sizes = [count([message]) for message in messages]
    total, dropped = sum(sizes), set()
    boundaries = set(Exchanges(messages).boundaries())
    for index in sorted(range(len(messages)), key=lambda index: is_system(messages[index])):
        splits = index not in boundaries and not is_system(messages[index])
        if total <= max_tokens and not splits:
            break
        dropped.add(index)
        total -= sizes[index]
    return [message for index, message in enumerate(messages) if index not in dropped]


def start_of_last(messages: Sequence[Json], n: int) -> int:
    """The index at which the last `n` messages begin, not counting system messages."""
    _check(n)
    others = _others(messages)
    start = len(messages) if n == 0 else others[-n] if n < len(others) else 0
    return max(index for index in Exchanges(messages).boundaries() if index <= start)


def end_of_first(messages: Sequence[Json], n: int) -> int:
    _check(n)
    end = max(_others(messages)[:n], default=-1) + 1
    return min(index for index in Exchanges(messages).boundaries() if index >= end)


def _others(messages: Sequence[Json]) -> list[int]:
    return [index for index, message in enumerate(messages) if not is_system(message)]


def _check(amount: int) -> None:
    if amount < 0:
        raise Invalid(f"The amount to keep must not be negative; it is {amount}.")
