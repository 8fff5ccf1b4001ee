"""An overlay says how a stored message is served. The message itself never changes.

These classes are stored records whose fields are their keys: add fields with defaults, and never
rename one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from offturn.jsonio import Json
from offturn.messages import Format


class Reduction(StrEnum):
    """The ways in which a tool result is made smaller."""

    SHRUNK = "shrunk"
    """A shrinker wrote a shorter form. Media in the result stays."""
    TRUNCATED = "truncated"
    """It was too large for the window, so only an excerpt is served."""
    SET_ASIDE = "set_aside"
    """It cost more to keep than to fetch again, so only a note is served."""


@dataclass(frozen=True, kw_only=True)
class ResultOverlay:
    """The text that is served in place of one tool result."""

    text: str
    reduction: Reduction = Reduction.SHRUNK
    note: str = ""
    """Follows the text, and says what was left out of the arguments of the result's call."""
    echo: str = ""
    """The reminder of the ask that follows the text."""
    points_to: tuple[str, ...] = ()
    """The refs of the earlier results that the text relies on."""
    tokens_before: int = 0
    tokens_after: int = 0
    shrunk: str = ""
    """The shrunk form that a truncated text was taken from, kept for truncating it further."""
    checksum: str = ""
    """A hash of the original text, by which a repeat is recognised without loading it."""

    @property
    def shows_all(self) -> bool:
        """Whether it stands for the whole result by itself, so that a pointer may name it."""
        return self.reduction is Reduction.SHRUNK and not self.points_to


class Source(NamedTuple):
    """Where a quoted passage stands."""

    session: str
    """It is empty for the session that quotes it."""
    position: int
    result: int
    start: int
    stop: int


@dataclass(frozen=True, kw_only=True)
class Recalled:
    """Earlier messages that are quoted in front of an ask."""

    text: str = ""
    refs: tuple[str, ...] = ()
    sources: tuple[Source, ...] = ()
    """The text is read from these and never stored, so that it goes when they are erased."""
    revisions: tuple[int, ...] = ()
    """The revisions of the other quoted sessions when the text was read."""


@dataclass(frozen=True, kw_only=True)
class Overlay:
    """What differs between a stored message and the message that a provider gets."""

    rules: str | None = None
    """A fingerprint of the settings under which the results were shrunk."""
    basis: str | None = None
    """The hash of the context that the message's signed thinking follows, or "" if unknown."""
    results: Mapping[int, ResultOverlay] = field(default_factory=dict)
    """What replaces the message's results, by their index."""
    arguments: Mapping[int, Json] = field(default_factory=dict)
    """What replaces the arguments of the message's calls, by their index."""
    recalled: Recalled | None = None
    volatile: str = ""
    """The gateway's text of the moment, such as the time, which follows the message."""
    media: Mapping[int, str] = field(default_factory=dict)
    """The notes that replace the message's images and files, by their index."""
    format: Format | None = None
    """The format that the sender named, where the message alone does not show it."""
    tokens_before: int = 0
    """The size of the message as it was sent. Overlays of version 1 do not have it."""
    changed_after: int = field(default=0, compare=False)
    """How many contexts had been served when the overlay was last stored."""

    @property
    def reduces(self) -> bool:
        """Whether any part of the message is replaced by something smaller."""
        return bool(self.results or self.arguments or self.media)

    @property
    def stored(self) -> "Overlay":
        """The overlay as it is stored, which is without the text that it quotes."""
        if not (self.recalled and self.recalled.sources):
            return self
        return replace(self, recalled=replace(self.recalled, text="", revisions=()))

    def __bool__(self) -> bool:
        return self != _UNCHANGED


_UNCHANGED = Overlay()
