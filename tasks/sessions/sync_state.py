"""What a session remembers between syncs. A session that was never synced has none of it."""

from dataclasses import dataclass
from typing import Self

from offturn.store.records import optional
from offturn.store.session import Session


@dataclass(frozen=True, kw_only=True)
class SyncState:
    epoch: int = 0
    """The epoch of the last context that was served."""
    hashed: int = 0
    """How many messages of that context have been hashed."""
    key: str = ""
    """The key of those messages."""
    upto: int = 0
    """The last stored message that they stand for."""
    prompt_key: str = ""
    """The key of the session's `system`, if that context had it as its first message."""
    lifts_prompt: bool = False
    """Whether a system message at the start of a history is taken as the session's `system`."""

    @classmethod
    def of(cls, session: Session) -> Self:
        stored = session.syncing
        return cls(
            epoch=optional(stored, "epoch", int, 0),
            hashed=optional(stored, "count", int, 0),
            key=optional(stored, "key", str, ""),
            upto=optional(stored, "upto", int, 0),
            prompt_key=optional(stored, "prompt", str, ""),
            lifts_prompt=optional(stored, "lifts", bool, False),
        )

    def save(self, session: Session) -> None:
        session.syncing = {
            "epoch": self.epoch,
            "count": self.hashed,
            "key": self.key,
            "upto": self.upto,
            "prompt": self.prompt_key,
            "lifts": self.lifts_prompt,
        }

    def without_context(self) -> Self:
        """Returns the state from which the next context is hashed from its start."""
        return type(self)(prompt_key=self.prompt_key, lifts_prompt=self.lifts_prompt)
