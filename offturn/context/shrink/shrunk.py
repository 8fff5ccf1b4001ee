"""What a shrinker returns."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Shrunk:
    """A shorter form of one tool output.

    `lossless` is false when a reader could miss something, and the text then ends with how to
    fetch the original. `points_to` holds the refs of earlier outputs that the text relies on.
    """

    text: str
    kind: str
    lossless: bool
    points_to: tuple[str, ...] = ()


Shrinker = Callable[[str], Shrunk | None]
"""Takes one tool output and returns its shorter form, or None if it is of another kind."""
