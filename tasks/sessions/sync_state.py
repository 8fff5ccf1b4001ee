"""What a session remembers between syncs. A session that was never synced has none of it."""

from typing import Self

import msgspec

from offturn.store.records import Unreadable
from offturn.store.session import Session


class SyncState(msgspec.Struct, frozen=True, kw_only=True):
    epoch: int = 0
    """The epoch of the last context that was served."""
    hashed: int = msgspec.field(default=0, name="count")
    """How many messages of that context have been hashed."""
    prefix_hash: str = msgspec.field(default="", name="key")
    """The prefix hash of those messages."""
    upto: int = 0
    """The last stored message that they stand for."""
    prompt_hash: str = msgspec.field(default="", name="prompt")
    """The prefix hash of the session's `system`, if that context had it as its first message."""
    lifts_prompt: bool = msgspec.field(default=False, name="lifts")
    """Whether a system message at the start of a history is taken as the session's `system`."""
    head: tuple[str, int] = ("", 0)
    """The latest prefix hash and its position, which spare the usual sync every query."""
    rewritten: bool = False
    """Whether messages were ever dropped or replaced while later ones stayed."""
    pinned: tuple[str, ...] = ()
    """The content hashes of the messages that a sync has pinned."""
    changing: tuple[int, ...] = ()
    """The positions of the opening messages that the caller rewrites, such as its own summary."""

    @classmethod
    def of(cls, session: Session) -> Self:
        try:
            return msgspec.convert(session.syncing, cls)
        except msgspec.ValidationError as error:
            raise Unreadable(f"What the session remembers of its syncs: {error}.") from None

    def save(self, session: Session, **changes: object) -> None:
        session.syncing = msgspec.to_builtins(msgspec.structs.replace(self, **changes))

    def without_context(self, **changes: object) -> Self:
        """Returns the state from which the next context is hashed from its start."""
        afresh = {"hashed": 0, "prefix_hash": "", "upto": 0}
        return msgspec.structs.replace(self, **afresh | changes)

    def without_head(self) -> Self:
        """Returns the state with which the next sync looks its history up in the store."""
        return msgspec.structs.replace(self, head=("", 0))
