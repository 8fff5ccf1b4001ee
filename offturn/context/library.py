"""When and what to trim, for callers that hold a history themselves and run no service.

Each rule keeps the order, and keeps or drops a call together with its results. The instructions
that they keep are system messages, pinned messages, and the latest of each skill or rules file.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from offturn.context.settings import limit_of, threshold_of
from offturn.context.tokens.sizes import count_messages
from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.messages import Message, Pairing, parse
from offturn.messages.kinds import must_stay

_DEFAULT_TRIGGER = 100_000


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A history in two parts: the messages to summarise, and those to keep."""

    summarise: list[Json]
    keep: list[Json]


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Triggers as the service does: at a share of `context_window`, or above `trigger_tokens`.

    With both, the lower one decides. With neither, it triggers above 100,000 tokens.
    """

    trigger_tokens: int | None = None
    keep_last: int = 6
    context_window: int | None = None
    threshold_fraction: float = 0.9

    def __post_init__(self) -> None:
        if (self.trigger_tokens or 0) < 0 or self.keep_last < 0:
            raise Invalid("trigger_tokens and keep_last must not be negative.")
        if self.context_window is not None and self.context_window <= 0:
            raise Invalid("context_window must be greater than 0.")
        if not 0 < self.threshold_fraction <= 1:
            raise Invalid("threshold_fraction must be greater than 0 and at most 1.")

    @property
    def threshold(self) -> int:
        """The fewest tokens that trigger."""
        window, trigger = self.context_window, self.trigger_tokens
        if window is None:
            return 1 + (_DEFAULT_TRIGGER if trigger is None else trigger)
        limit, fraction = limit_of(window), self.threshold_fraction
        return threshold_of(window=window, limit=limit, fraction=fraction, trigger_tokens=trigger)

    def triggers(self, history: int | Sequence[Json]) -> bool:
        """Whether these messages, or this many tokens, call for a summary."""
        return (history if isinstance(history, int) else count_messages(history)) >= self.threshold

    def plan(self, messages: Sequence[Json]) -> Plan:
        """Keeps the instructions and the last `keep_last` others, and never splits a call."""
        parsed = [parse(message) for message in messages]
        old = set(range(start_of_last(parsed, self.keep_last))) - must_stay(parsed)
        return Plan(
            summarise=[each.raw for index, each in enumerate(parsed) if index in old],
            keep=[each.raw for index, each in enumerate(parsed) if index not in old],
        )


def keep_last(messages: Sequence[Json], n: int) -> list[Json]:
    """Returns the instructions and the last `n` others, and more if those need their call."""
    return keep_first_and_last(messages, first=0, last=n)


def keep_first_and_last(messages: Sequence[Json], *, first: int, last: int) -> list[Json]:
    """Returns the instructions, and the first and last others, rounded up to whole calls."""
    parsed = [parse(message) for message in messages]
    middle = range(end_of_first(parsed, first), start_of_last(parsed, last))
    dropped = set(middle) - must_stay(parsed)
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
