"""The title that a session gets at once, with no model."""

from offturn.titles._greetings import is_greeting
from offturn.titles._lines import Worth, judged_lines
from offturn.titles._phrases import sets_a_role, to_the_point
from offturn.titles._text import shorten

__all__ = ["derive_title", "is_greeting"]

_LENGTH = 48


def derive_title(ask: str) -> str:
    """A title of 1 to 48 characters from the first meaningful line, with credentials hidden."""
    best: tuple[int, str] = (-1, "Untitled")
    for worth, line in judged_lines(ask):
        # A line that fits stays as it was written.
        if worth is Worth.PROSE and len(line) > _LENGTH:
            point = to_the_point(line)
            worth, line = (worth, point) if point else (Worth.FILLER, line)
        if worth is Worth.PROSE and sets_a_role(line):
            worth = Worth.FILLER
        if line and worth > best[0]:
            best = worth, line
        if worth is Worth.PROSE:
            break
    return shorten(best[1], _LENGTH, ending="…")
