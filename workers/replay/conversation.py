"""What reading a file gives: its conversations, and a count of what was skipped."""

from collections import Counter
from dataclasses import dataclass, field

from offturn.jsonio import Json


@dataclass
class Conversation:
    name: str
    messages: list[Json] = field(default_factory=list)
    times: list[float | None] = field(default_factory=list)
    """When each message was sent, in seconds since 1970, where the file says."""
    system: str | list[Json] | None = None
    model: str | None = None
    """The model that wrote the last reply, where the file says."""
    cache_seconds: float | None = None
    """The lifetime of the cache that the client asked for, where the file says."""
    client_compacts: bool = False
    """Whether the program that wrote the file compacts its history by itself."""

    def add(self, message: Json, at: float | None) -> None:
        self.messages.append(message)
        self.times.append(at)


@dataclass
class Reading:
    conversations: list[Conversation] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    """How much of the file will not be played, by a plural noun for each kind."""
    problems: list[str] = field(default_factory=list)
    """Why each file that could not be read at all was left out."""

    def keep(self, conversation: Conversation) -> None:
        """Adds a conversation, or counts it as skipped if it has nothing to play."""
        if conversation.messages:
            self.conversations.append(conversation)
        else:
            self.skipped["empty conversations"] += 1
