"""The title that a session gets at once, with no model."""

from offturn.titles.greetings import is_greeting
from offturn.titles.lines import Worth, judged_lines
from offturn.titles.phrases import is_preamble, to_the_point
from offturn.titles.text import shorten

__all__ = ["derive_title", "is_greeting"]

_LENGTH = 48
_SHORT_INTRODUCTION = 30


def derive_title(ask: str) -> str:
    """A title of 1 to 48 characters from the first meaningful line, with credentials hidden."""
    best, title, unfinished = Worth.NOTHING, "", False
    for worth, line in judged_lines(ask):
        if unfinished and worth > Worth.LABEL:
            title, unfinished = f"{title} {line}", False
        if best < Worth.PROSE:
            worth, line = _sharpen(line) if worth is Worth.PROSE else (worth, line)
            if worth > best or not title:
                best, title = worth, line
                # "Continue the story:" is told from its like only by what follows.
                introduces = line.endswith((":", "：")) and len(line) <= _SHORT_INTRODUCTION
                unfinished = introduces and worth >= Worth.FILLER
        if best is Worth.PROSE and not unfinished:
            break
    return shorten(title or "Untitled", _LENGTH, ending="…")


def _sharpen(line: str) -> tuple[Worth, str]:
    point = to_the_point(line) if len(line) > _LENGTH else line  # What fits stays as written.
    return Worth.PROSE if point and not is_preamble(point) else Worth.FILLER, point or line
