"""When to summarise and what, for callers that hold a history and run no service."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor

from offturn.context.budget import Budget
from offturn.context.tokens.sizes import count_messages
from offturn.context.trim import start_of_last
from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.messages import parse


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A history in two parts: the messages to summarise, and those to keep."""

    summarise: list[Json]
    keep: list[Json]


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Triggers at a share of `context_window` or, without a window, above `trigger_tokens`."""

    trigger_tokens: int = 100_000
    keep_last: int = 6
    context_window: int | None = None
    threshold_fraction: float = 0.9

    def __post_init__(self) -> None:
        if self.trigger_tokens < 0 or self.keep_last < 0:
            raise Invalid("trigger_tokens and keep_last must not be negative.")
        if self.context_window is not None and self.context_window <= 0:
            raise Invalid("context_window must be greater than 0.")
        if not 0 < self.threshold_fraction <= 1:
            raise Invalid("threshold_fraction must be greater than 0 and at most 1.")

    @property
    def threshold(self) -> int:
        """The fewest tokens that trigger."""
        if self.context_window is None:
            return self.trigger_tokens + 1
        return floor(self.context_window * self.threshold_fraction)

    def triggers(self, history: int | Sequence[Json]) -> bool:
        """Whether these messages, or this many tokens, call for a summary."""
        budget = Budget(limit=self.context_window or self.threshold, threshold=self.threshold)
        return budget.is_due(history if isinstance(history, int) else count_messages(history))

    def plan(self, messages: Sequence[Json]) -> Plan:
        """Keeps system messages and the last `keep_last` others, and never splits a call."""
        parsed = [parse(message) for message in messages]
        start = start_of_last(parsed, self.keep_last)
        return Plan(
            summarise=[each.raw for each in parsed[:start] if not each.is_system],
            keep=[*(each.raw for each in parsed[:start] if each.is_system), *messages[start:]],
        )
