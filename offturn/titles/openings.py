"""Finds asks that open with something other than their subject, or that have no subject at all."""

import re
from itertools import islice

from offturn.messages.blocks import element_at
from offturn.titles.greetings import is_greeting

# One short argument, as in "/model opus", sets an option and names no subject either.
_BARE_COMMAND = re.compile(r"[/!](?:[\w:.@-]{1,64}(?: +(?a:(?!\d)[\w.~/\[\]-]{1,32}))?)?")
_ASIDE = re.compile(
    # A line that is all in brackets, an empty element or a comment.
    r"(?:\[[^\[\]\n]{1,500}\]|<[A-Za-z][^<>\n]{0,500}/>|<!--[^<>]{0,500}-->)[^\S\n]*+(?:\n|\Z)"
    # A heading in brackets that has a date and a time, as a gateway or a logger writes.
    r"|\[[^\[\]\n]{0,200}\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\[\]\n]{0,40}\]"
)
_TAG_ON_NEW_LINE = re.compile(r"\n(?=<[A-Za-z][A-Za-z0-9]{0,63}[_-])")
_SPACE = re.compile(r"[\s\ufeff]*")
_MOST_BLOCKS = 50


def gives_stand_in(ask: str) -> bool:
    """Whether the ask is only a greeting, a command or markup, and so names no subject."""
    ask = _without_later_wrappers(ask)
    words = ask[_words_start(ask) :]
    return not words or is_greeting(words) or bool(_BARE_COMMAND.fullmatch(words))


def words_first(ask: str) -> str:
    """Moves leading elements and bracketed lines to the end, whoever wrote them.

    They are background to the words that follow, which say what the person wants. What a program
    added after the words is dropped.
    """
    ask = _without_later_wrappers(ask)
    start = _words_start(ask)
    return f"{ask[start:]}\n{ask[:start].rstrip()}" if 0 < start < len(ask) else ask


def _without_later_wrappers(ask: str) -> str:
    """Removes each element after the first line whose name says that a program wrote it."""
    kept, at = [], 0
    for line in islice(_TAG_ON_NEW_LINE.finditer(ask), _MOST_BLOCKS):
        if line.start() >= at and (element := element_at(ask, line.end())) and element.is_wrapper:
            kept.append(ask[at : line.start()].rstrip())
            at = element.end
    return "".join(kept) + ask[at:]


def _words_start(ask: str) -> int:
    start = 0
    for _ in range(_MOST_BLOCKS):
        at = _after_space(ask, start)
        if (element := element_at(ask, at)) and not element.holds_ask:
            start = _after_space(ask, element.end)
        elif aside := _ASIDE.match(ask, at):
            start = _after_space(ask, aside.end())
        else:
            break
    return start


def _after_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
