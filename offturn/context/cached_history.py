"""A copy of a session's history that a worker keeps, so that a step costs only what is new."""

from typing import NamedTuple

from offturn.context.history import Compaction, History
from offturn.context.render.rendered import Rendered

Changes = tuple[tuple[int, int], ...]
"""A log, oldest first. Each change is a random stamp and the first position that it may affect."""

_ENTRY_BYTES = 2500
"""What the objects of one entry take in memory, beside its text."""


class CachedHistory(NamedTuple):
    history: History = History()
    ready: Compaction | None = None
    """The summary that waits to come into use."""
    rendered: Rendered | None = None
    """The last context that was made of it, from which the next one goes on."""
    served: Rendered | None = None
    """The last context that was served, which its caller may still hold."""

    changes: Changes = ()
    """The session's log of changes when this copy was last known to be right."""
    upto: int = 0
    """The copy has nothing of the messages after this position."""
    prompt_hashes: tuple[str | None, str | None] = (None, None)
    """The hashes of its system prompt and its tools."""
    prompt_characters: int = 0

    @property
    def memory(self) -> int:
        """About how many bytes it takes."""
        history = self.history
        text = history.tally.characters + self.prompt_characters + len(history.compaction.summary)
        count = len(history.entries) + 4
        if self.served and self.served is not self.rendered:
            text, count = max(text, self.served.size), max(count, len(self.served.messages))
        return text + _ENTRY_BYTES * count
