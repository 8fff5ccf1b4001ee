"""When to summarise and what, for callers that hold a history and run no service."""

from collections.abc import Sequence
from dataclasses import dataclass

from offturn.context.settings import limit_of, threshold_of
from offturn.context.tokens.sizes import count_messages
from offturn.context.trim import start_of_last
from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.messages import parse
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
