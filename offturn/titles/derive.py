"""The title that a session gets at once, with no model."""

from offturn.titles.greetings import is_greeting
from offturn.titles.lines import Worth, judged_lines
from offturn.titles.openings import words_first
from offturn.titles.phrases import is_preamble, to_the_point
from offturn.titles.text import shorten

__all__ = ["derive_title", "is_greeting"]

_LENGTH = 48
_SHORT_INTRODUCTION = 30


def derive_title(ask: str) -> str:
    """Makes a title of 1 to 48 characters from the first meaningful line, and hides credentials."""
    best, title, unfinished = Worth.NOTHING, "", False
    for worth, line in judged_lines(words_first(ask)):
        if unfinished and worth > Worth.LABEL:
            title, unfinished = f"{title} {line}", False
        if best < Worth.PROSE:
            if worth is Worth.PROSE:
                worth, line = _without_lead_in(line)
            if worth > best or not title:
                best, title = worth, line
                # Many asks open with "Continue the story:", so the next line is added to it.
                introduces = line.endswith((":", "：")) and len(line) <= _SHORT_INTRODUCTION
                unfinished = introduces and worth >= Worth.FILLER
        if best is Worth.PROSE and not unfinished:
            break
    return shorten(title or "Untitled", _LENGTH, ending="…")


def _without_lead_in(line: str) -> tuple[Worth, str]:
    point = to_the_point(line) if len(line) > _LENGTH else line  # What fits stays as written.
    return Worth.PROSE if point and not is_preamble(point) else Worth.FILLER, point or line
