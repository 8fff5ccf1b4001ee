"""How much of a window is free for history, and how a compaction shares it out."""

from dataclasses import dataclass

from offturn.context.render import system_message
from offturn.context.tokens.sizes import Meter, message_tokens
from offturn.context.window import Window
from offturn.errors import CannotFit
from offturn.settings import SessionSettings

# Shares of the room. A compaction breaks the cache, so it cuts deeply and is seldom needed.
TAIL = 0.1
SUMMARY = 0.53
REQUESTED_TAIL = 0.5
"""For a tail whose length was set by `keep_last`, or for all that a trim keeps."""
FULL = 0.85
"""For tail and summary together, when the last exchange is large."""
ROOMY = 0.7
"""For both together, when the tail is large only because `keep_last` asks for it."""
OVERSIZED = 0.8
CUT_DOWN = 0.4
WORTHWHILE = 0.25
"""What a compaction must free unless the window forces it."""
DEEP = 0.5
"""The same for a digest close to the limit, where a little patience saves a compaction."""

USEFUL_SUMMARY = 250


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Sizes in our own estimate, so that no other rule needs to know of reported usage."""

    meter: Meter
    limit: int
    threshold: int
    system: int
    latest_user: int

    @classmethod
    def of(cls, window: Window, settings: SessionSettings, meter: Meter) -> "Budget":
        prompt, user = system_message(window), window.latest_user
        system = message_tokens(prompt) if prompt else 0
        system += sum(each.tokens for each in window.entries if each.is_system)
        latest_user = message_tokens(user.user_content) if user and user.user_content else 0
        if system + latest_user > meter.capacity(settings.limit):
            meter = meter.hopeful()
        return cls(
            meter=meter,
            limit=meter.capacity(settings.limit),
            threshold=meter.capacity(settings.threshold),
            system=system,
            latest_user=latest_user,
        )

    @property
    def fixed(self) -> int:
        return self.system + self.latest_user

    @property
    def until_limit(self) -> int:
        """The room below the limit."""
        return self.limit - self.fixed

    @property
    def until_threshold(self) -> int:
        """The room below the threshold. A prompt that fills that does not compact every turn."""
        return min(self.until_limit, max(self.threshold - self.fixed, self.threshold // 4))

    @property
    def summary(self) -> int:
        """A very low threshold still leaves a summary enough to say something."""
        return int(
            max(SUMMARY * self.until_threshold, min(USEFUL_SUMMARY, SUMMARY * self.until_limit))
        )

    def is_due(self, estimate: int) -> bool:
        return estimate >= max(self.threshold, self.fixed + self.until_threshold)

    def worthwhile(self, *, patient: bool = False) -> float:
        near = self.limit - self.threshold < WORTHWHILE * self.until_threshold
        return (DEEP if patient and near else WORTHWHILE) * self.until_threshold

    def refusal(self, settings: SessionSettings) -> CannotFit | None:
        if self.until_limit >= 0:
            return None
        sizes = {
            "the system prompt": round(self.meter.scale * self.system),
            "the latest user message": round(self.meter.scale * self.latest_user),
            "the tool definitions, going by reported usage": round(self.meter.unseen),
        }
        causes = sorted(sizes, key=sizes.__getitem__, reverse=True)
        named = "; ".join(f"{name}: {sizes[name]:,}" for name in causes if sizes[name] > 0)
        return CannotFit(
            f"A context may have {settings.limit:,} tokens, and must hold more. Tokens in {named}."
        )
