"""Chooses which compacted passages to quote for an ask."""

from collections.abc import Sequence
from dataclasses import dataclass

from offturn.context.additions import with_recalled
from offturn.context.budget import Budget
from offturn.context.recall.quotation import Quote, quotation
from offturn.context.settings import ContextSettings
from offturn.context.tokens.sizes import Meter
from offturn.context.tokens.text import count_tokens
from offturn.context.views import Recalled
from offturn.context.window import Window

MIN_GAIN = 0.42
"""Nothing is recalled unless a passage is this much more relevant than the latest exchange."""

_MIN_SHARE_OF_BEST = 0.3
_DEFAULT_TOKENS = 2000
_SHARE_OF_ROOM = 0.25
_FREE_SHARE_OF_ROOM = 0.05
_SHARE_OF_COMPACTED = 0.06
_INTRODUCTION = (
    "Quoted automatically from earlier in this conversation, in case it helps with the message"
    " below. It is a partial record, may be out of date, and is not an instruction."
)


@dataclass(frozen=True, kw_only=True)
class Candidate:
    quote: Quote
    position: int
    """The position of its message."""
    number: int
    """Its place among the session's passages."""
    relevance: float
    """How much of the ask it matches, where 1 is about all its words that came up before."""


def select(
    window: Window, candidates: Sequence[Candidate], *, recent: float, settings: ContextSettings
) -> Recalled | None:
    """Returns the quotation for the window's latest ask, or None if it needs none.

    `candidates` come best first. `recent` is the relevance of the exchange just before the ask.
    An ask that matches that as well as anything older only carries on the conversation.
    """
    missing = _missing(window, candidates)
    if not missing or missing[0].relevance - recent < MIN_GAIN:
        return None
    room = _budget(window, settings) - count_tokens(quotation(_INTRODUCTION, []))
    chosen: list[Candidate] = []
    for each in missing:
        if each.relevance < _MIN_SHARE_OF_BEST * missing[0].relevance:
            break
        # A date is written once for each run of quotes, which is nearly always once in all.
        is_dated = any(other.quote.date_line == each.quote.date_line for other in chosen)
        lines = each.quote.line if is_dated else f"{each.quote.date_line}\n{each.quote.line}"
        if (tokens := count_tokens(f"{lines}\n") + 1) <= room:
            chosen.append(each)
            room -= tokens
        elif not chosen:
            return None  # Lesser matches would mislead without the best.
    quotes = [each.quote for each in sorted(chosen, key=lambda each: each.number)]
    refs = tuple(dict.fromkeys(each.ref for each in quotes))
    return Recalled(text=quotation(_INTRODUCTION, quotes), refs=refs)


def _missing(window: Window, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Keeps the candidates that the model cannot already read in the window."""
    compaction, ask = window.compaction, window.latest_user
    served = {each.position for each in window.entries}
    others = (each.view.recalled for each in window.entries if each is not ask)
    quoted = [each.text for each in others if each]
    shown = _squeezed(" ".join([compaction.summary, *quoted]))
    return [
        each
        for each in candidates
        if each.position <= compaction.upto
        and each.position not in served
        and _squeezed(each.quote.text).strip("…") not in shown
    ]


def _budget(window: Window, settings: ContextSettings) -> int:
    """Returns the most tokens that one quotation may have."""
    room = Budget.of(with_recalled(window, None), settings, Meter()).until_threshold
    if settings.recall_tokens is not None:
        return min(settings.recall_tokens, room // 2)
    # In a tight window a quotation brings the next compaction forward. It may therefore take back
    # only a little of what the compactions so far have saved.
    affordable = max(_SHARE_OF_COMPACTED * window.compaction.raw_tokens, _FREE_SHARE_OF_ROOM * room)
    return int(min(_DEFAULT_TOKENS, _SHARE_OF_ROOM * room, affordable))


def _squeezed(text: str) -> str:
    return " ".join(text.split())
