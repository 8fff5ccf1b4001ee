"""How much of a model's window is free for history, and whether a compaction is due."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from offturn.context.history import History
from offturn.context.render.render import system_message
from offturn.context.settings import ContextSettings
from offturn.context.tokens.sizes import Calibration, message_tokens, tools_tokens
from offturn.errors import CannotFit
from offturn.messages import Format, Message
from offturn.messages.formats.conversion import convert

# These are shares of the room for history. A compaction breaks the cache, so it cuts deeply.
TAIL = 0.1
"""The latest messages that a compaction keeps whole."""
SUMMARY = 0.55
REQUESTED_TAIL = 0.5
"""The latest messages, where `keep_last` or a trim says how many to keep."""
FULL = 0.85
"""The tail and the summary together, when the last exchange is large."""
ROOMY = 0.7
"""Both together, when the tail is large only because `keep_last` asks for it."""
OVERSIZED = 0.8
"""A new result or argument above this share is truncated, down to the share `TRUNCATED`."""
TRUNCATED = 0.4
WORTHWHILE = 0.25
"""What a compaction must free, unless the limit forces it."""
DEEP = 0.5
"""What a digest must free close to the limit, where waiting a little saves a compaction."""

USEFUL_SUMMARY_TOKENS = 250

_AFTER_REFUSAL = 0.8


class Limits(NamedTuple):
    """The sizes at which a session's context is acted on, as the provider counts tokens."""

    limit: int
    """The most tokens that a context may have."""
    threshold: int
    """The fewest tokens at which a compaction is due."""
    price_step: int | None = None
    """The size above which the whole request costs more, if staying under it is worthwhile."""
    leave_to_client: bool = False
    """Whether the caller compacts by itself, so that we do so only above the limit."""

    def passes_price_step(self, tokens: int) -> bool:
        return self.price_step is not None and tokens > self.price_step


@dataclass(frozen=True, kw_only=True)
class Budget:
    """A context's limits and fixed parts in our own estimate, so that no rule reads usage."""

    limit: int
    threshold: int
    calibration: Calibration = field(default_factory=Calibration)
    system: int = 0
    tools: int = 0
    latest_user: int = 0

    @classmethod
    def of(
        cls,
        history: History,
        limits: Limits | ContextSettings,
        calibration: Calibration,
        refused: int = 0,
        format: Format | None = None,
    ) -> "Budget":
        """Returns the budget for a context in this format, which decides what an image costs."""
        prompt, user = system_message(history), history.latest_user
        system = message_tokens(prompt) if prompt else 0
        system += history.tally.system_tokens
        tools = tools_tokens(history.tools)
        latest_user = _served_tokens(user.user_content, format) if user and user.user_content else 0
        if system + tools + latest_user > calibration.to_estimate(limits.limit):
            calibration = calibration.optimistic()
        return cls(
            limit=calibration.to_estimate(limits.limit),
            threshold=calibration.to_estimate(limits.threshold),
            calibration=calibration,
            system=system,
            tools=tools,
            latest_user=latest_user,
        ).below(refused)

    def below(self, refused: int) -> "Budget":
        """Returns the budget once the provider has called a context of this size too long.

        That does not say by how much, so the limit goes down by a share, and again if it recurs.
        """
        limit = max(self.fixed, int(_AFTER_REFUSAL * refused))
        if not refused or limit >= self.limit:
            return self
        return replace(self, limit=limit, threshold=self.threshold * limit // self.limit)

    @property
    def fixed(self) -> int:
        """The size of what every context must hold."""
        return self.system + self.tools + self.latest_user

    @property
    def available_to_limit(self) -> int:
        """The room for history below the limit."""
        return self.limit - self.fixed

    @property
    def available_to_threshold(self) -> int:
        """The room for history below the threshold.

        It is at least a quarter of the threshold, or a large prompt would compact at every turn.
        """
        return min(self.available_to_limit, max(self.threshold - self.fixed, self.threshold // 4))

    @property
    def summary(self) -> int:
        """The most that a summary may take. Even a very low threshold lets it say something."""
        useful = min(USEFUL_SUMMARY_TOKENS, SUMMARY * self.available_to_limit)
        return int(max(SUMMARY * self.available_to_threshold, useful))

    def is_due(self, estimate: int) -> bool:
        """Whether a context of this size calls for a compaction. Nothing else decides that."""
        return estimate >= max(self.threshold, self.fixed + self.available_to_threshold)

    def is_over(self, estimate: int) -> bool:
        return estimate > self.limit

    def worthwhile(self, *, patient: bool = False) -> float:
        """Returns the tokens that a compaction must free to be worth the lost cache."""
        near = self.limit - self.threshold < WORTHWHILE * self.available_to_threshold
        return (DEEP if patient and near else WORTHWHILE) * self.available_to_threshold

    def refusal(self, limits: Limits) -> CannotFit | None:
        """Returns the error for a context whose fixed parts alone pass the limit."""
        if self.available_to_limit >= 0:
            return None
        unseen = "the rest" if self.tools else "the tool definitions"
        sizes = {
            "the system prompt": round(self.calibration.scale * self.system),
            "the tool definitions": round(self.calibration.scale * self.tools),
            "the latest user message": round(self.calibration.scale * self.latest_user),
            f"{unseen}, going by reported usage": round(self.calibration.unseen),
        }
        causes = sorted(sizes, key=sizes.__getitem__, reverse=True)
        named = "; ".join(f"{name}: {sizes[name]:,}" for name in causes if sizes[name] > 0)
        return CannotFit(
            f"A context may have {limits.limit:,} tokens, and must hold more. Tokens in {named}."
        )


def _served_tokens(message: Message, format: Format | None) -> int:
    served = convert(message, format).messages if format else (message,)
    return sum(map(message_tokens, served))
