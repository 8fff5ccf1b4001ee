"""When to summarise, and what."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor

from offturn.context.tokens.sizes import count_messages
from offturn.context.trim import start_of_last
from offturn.errors import Invalid
from offturn.history.messages import is_system
from offturn.jsonio import Json


@dataclass(frozen=True, kw_only=True)
class Plan:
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
        return (history if isinstance(history, int) else count_messages(history)) >= self.threshold

    def plan(self, messages: Sequence[Json]) -> Plan:
        """Keeps system messages and the last `keep_last` others, and never splits a call."""
        start = start_of_last(messages, self.keep_last)
        return Plan(
            summarise=[message for message in messages[:start] if not is_system(message)],
            keep=[*filter(is_system, messages[:start]), *messages[start:]],
        )
