"""Trims a history. Each strategy keeps the order, and keeps or drops a call with its results.

Instructions are system messages, pinned messages, and the latest of each skill or rules file.
"""

from collections.abc import Callable, Sequence

from offturn.context.tokens.sizes import count_messages
from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.messages import Message, Pairing, parse
from offturn.messages.kinds import must_stay


def keep_last(messages: Sequence[Json], n: int) -> list[Json]:
    """Returns the instructions and the last `n` others, and more if those need their call."""
    return keep_first_and_last(messages, first=0, last=n)


def keep_first_and_last(messages: Sequence[Json], *, first: int, last: int) -> list[Json]:
    """Returns the instructions, and the first and last others, rounded up to whole calls."""
    parsed = [parse(message) for message in messages]
    dropped = set(range(end_of_first(parsed, first), start_of_last(parsed, last))) - must_stay(
        parsed
    )
    return [message.raw for index, message in enumerate(parsed) if index not in dropped]


def keep_within(
    messages: Sequence[Json],
    max_tokens: int,
    *,
    count: Callable[[Sequence[Json]], int] = count_messages,
) -> list[Json]:
    """Drops the oldest messages until the rest are within `max_tokens`, instructions last."""
    _check(max_tokens)
    parsed = [parse(message) for message in messages]
    sizes = [count([message]) for message in messages]
    total, dropped = sum(sizes), set()
    boundaries = set(Pairing(parsed).boundaries())
    staying = must_stay(parsed)
    for index in sorted(range(len(parsed)), key=lambda i: (i in staying, parsed[i].is_system)):
        splits = index not in boundaries and not parsed[index].is_system
        if total <= max_tokens and not splits:
            break
        dropped.add(index)
        total -= sizes[index]
    return [message for index, message in enumerate(messages) if index not in dropped]


def start_of_last(messages: Sequence[Message], n: int) -> int:
    """Returns the index at which the last `n` messages begin, not counting system messages."""
    _check(n)
    others = _others(messages)
    start = len(messages) if n == 0 else others[-n] if n < len(others) else 0
    return max(index for index in Pairing(messages).boundaries() if index <= start)


def end_of_first(messages: Sequence[Message], n: int) -> int:
    """Returns the index after the first `n` messages, not counting system messages."""
    _check(n)
    end = max(_others(messages)[:n], default=-1) + 1
    return min(index for index in Pairing(messages).boundaries() if index >= end)


def _others(messages: Sequence[Message]) -> list[int]:
    return [index for index, message in enumerate(messages) if not message.is_system]


def _check(amount: int) -> None:
    if amount < 0:
        raise Invalid(f"The amount to keep must not be negative; it is {amount}.")
