"""A copy of a session's window that a worker keeps, so that a step costs only what is new."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from offturn.context.changes import Changes
from offturn.context.entries import WindowEntry
from offturn.context.render import Rendered
from offturn.context.window import Compaction, Window

_ENTRY_BYTES = 2500
"""What the objects of one entry take in memory, beside its text."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    window: Window = field(default_factory=Window)
    ready: Compaction | None = None
    """The summary that waits to come into use."""
    rendered: Rendered | None = None
    """The last context that was made of it, from which the next one goes on."""

    changes: Changes = ()
    """The session's log of changes when this copy was last known to be right."""
    upto: int = 0
    """The copy has nothing of the messages after this position."""
    prompt_hashes: tuple[str | None, str | None] = (None, None)
    """The hashes of its system prompt and its tools."""
    sizes: Mapping[int, int] = field(default_factory=dict)
    """The bytes of JSON that each entry holds, by its position."""

    @property
    def memory(self) -> int:
        """About how many bytes it takes."""
        return sum(self.sizes.values()) + _ENTRY_BYTES * (len(self.sizes) + 4)

    def extended(
        self, new: Sequence[tuple[WindowEntry, int]], *, upto: int, keep_last_user: bool
    ) -> "Snapshot":
        """Returns the copy with more entries at its end, each given with its size."""
        window = replace(self.window, entries=[*self.window.entries, *(entry for entry, _ in new)])
        if window.compaction.upto:
            window = window.under(window.compaction, keep_last_user=keep_last_user)
        sizes = {**self.sizes, **{entry.position: size for entry, size in new}}
        return replace(self, window=window, upto=upto, sizes=sizes)
