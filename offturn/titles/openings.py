"""Finds asks that open with something other than their subject, or that have no subject at all."""

import re

from offturn.messages.blocks import element_at
from offturn.titles.greetings import is_greeting

# One short argument, as in "/model opus", sets an option and names no subject either.
_BARE_COMMAND = re.compile(r"[/!](?:[\w:.@-]{1,64}(?: +[A-Za-z][A-Za-z0-9.-]{0,31})?)?")
_BRACKETED_LINE = re.compile(r"\[[^\[\]\n]{1,500}\][^\S\n]*+(?:\n|\Z)")
_SPACE = re.compile(r"[\s\ufeff]*")
_MOST_BLOCKS = 50


def gives_stand_in(ask: str) -> bool:
    """Whether the ask is only a greeting, a command or markup, and so names no subject."""
    return is_greeting(ask) or bool(_BARE_COMMAND.fullmatch(ask)) or _words_start(ask) == len(ask)


def words_first(ask: str) -> str:
    """Moves leading elements and bracketed lines to the end, whoever wrote them.

    They are background to the words that follow, which say what the person wants.
    """
    start = _words_start(ask)
    return f"{ask[start:]}\n{ask[:start].rstrip()}" if 0 < start < len(ask) else ask


def _words_start(ask: str) -> int:
    start = 0
    for _ in range(_MOST_BLOCKS):
        at = _after_space(ask, start)
        if (element := element_at(ask, at)) and not element.holds_ask:
            start = _after_space(ask, element.end)
        elif line := _BRACKETED_LINE.match(ask, at):
            start = _after_space(ask, line.end())
        else:
            break
    return start


def _after_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
