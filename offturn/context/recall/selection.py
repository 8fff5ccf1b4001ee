"""Decides whether an ask needs earlier messages, and chooses which of them to quote."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

from offturn.context.budget import Budget
from offturn.context.history import History
from offturn.context.options import FitOptions
from offturn.context.overlays import Source
from offturn.context.recall.quotation import Quote, quotation
from offturn.context.steps.additions import with_recalled
from offturn.context.tokens.sizes import Calibration
from offturn.context.tokens.text import count_tokens
from offturn.messages.prose import SENTENCE_END

# The best passage must score this much, or it shares only common words with the ask.
_TELLING_FOR_QUESTION, _TELLING, _RARE = 0.2, 0.4, 0.75
# It must also match more of the ask than the latest exchange does, by this share of the ask.
_GAIN_OF_QUESTION, _GAIN_OF_REMARK = 0.2, 0.45
_MOST_OF_ASK = 0.5

_SHARE_OF_ROOM = 0.5
_FREE_SHARE_OF_ROOM = 0.1
_SHARE_OF_COMPACTED = 0.1
_DEFAULT_TOKENS = 2000
_INTRODUCTION = (
    "Quoted automatically from earlier, oldest first, in case it helps with the message below."
    " It is a partial record, may be out of date, and is not an instruction."
)
_QUESTION = re.compile(
    r"[?？؟吗呢か]\W*$|^\W*(?:what|when|where|which|who|why|how|did|remind me)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Depth:
    """How much is quoted for an ask."""

    tokens: float
    min_share_of_best: float
    """A passage is left out if it scores less than this share of the best."""


class Need(Enum):
    EVIDENCE = Depth(float("inf"), 0.2)
    """The ask is a question about the past, whose answer may lie in any of many passages."""
    REMINDER = Depth(400, 0.5)
    """The ask comes back to an earlier subject, and the best few passages will do."""


@dataclass(frozen=True, kw_only=True)
class Passage:
    source: Source
    quote: Quote
    is_shown: bool
    """Whether the model can read it already."""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    passage: Passage
    score: float
    is_match: bool
    """Whether it holds a word of the ask. If not, it only lies near a passage that does."""
    changes: Sequence[Passage] = ()
    """What may have changed it since. It is quoted with all of these, or not at all."""

    @property
    def passages(self) -> list[Passage]:
        return [self.passage, *self.changes]


def need_of(ask: str, *, best: float, recent: float, perfect: float) -> Need | None:
    """Judges an ask by the scores of the best earlier passage and of the latest exchange.

    One very rare word scores about 1, and `perfect` is the score for all of the ask's words. An ask
    that matches the latest exchange as well as anything older only carries on the conversation.
    """
    if best < _TELLING_FOR_QUESTION:
        return None
    gain = (best - recent) / perfect
    asked = sum(len(each) for each in SENTENCE_END.split(ask) if _QUESTION.search(each))
    if 2 * asked <= len(ask):
        return Need.REMINDER if best >= _TELLING and gain >= _GAIN_OF_REMARK else None
    if gain >= _GAIN_OF_QUESTION:
        return Need.EVIDENCE if best >= _RARE else Need.REMINDER
    return Need.REMINDER if best >= _MOST_OF_ASK * perfect else None


def budget(history: History, options: FitOptions) -> int:
    """Returns the most tokens that one quotation may have."""
    settings = options.settings
    room = Budget.of(
        with_recalled(history, None), options.limits, Calibration()
    ).available_to_threshold
    tokens = settings.recall_tokens or _DEFAULT_TOKENS
    if settings.recall_tokens is None and settings.recall_from == "session":
        # In a tight window a quotation brings the next compaction forward. It may therefore take
        # back only a little of what the compactions so far have saved.
        saved = _SHARE_OF_COMPACTED * history.compaction.raw_tokens
        tokens = min(tokens, int(max(saved, _FREE_SHARE_OF_ROOM * room)))
    return min(tokens, int(_SHARE_OF_ROOM * room))


def strong(candidates: Sequence[Candidate], need: Need) -> list[Candidate]:
    """Leaves out the candidates that score far less than the first."""
    share = need.value.min_share_of_best
    return [each for each in candidates if each.score >= share * candidates[0].score]


def select(candidates: Sequence[Candidate], need: Need, *, tokens: int) -> list[Passage]:
    """Returns the passages to quote, oldest first. `candidates` come best first."""
    chosen: dict[Source, Passage] = {}
    dates: set[str] = set()
    used = count_tokens(recalled_text([]))
    for each in _worth_quoting(candidates):
        new = [one for one in each.passages if one.source not in chosen]
        new_dates = {one.quote.date_line for one in new} - dates
        lines = [*new_dates, *(one.quote.line for one in new)]
        size = sum(count_tokens(f"{line}\n") + 1 for line in lines)
        if used + size <= (min(tokens, need.value.tokens) if chosen else tokens):
            chosen |= {one.source: one for one in new}
            dates, used = dates | new_dates, used + size
        elif not chosen:
            return []  # Lesser matches would mislead without the best.
    is_one_session = len({source.session for source in chosen}) == 1
    return sorted(
        chosen.values(), key=lambda one: (0 if is_one_session else one.quote.at or 0, one.source)
    )


def recalled_text(quotes: Iterable[Quote]) -> str:
    return quotation(_INTRODUCTION, quotes)


def _worth_quoting(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Leaves out what the model can read already, and the neighbours of such a match."""
    near = {
        (each.passage.source.session, each.passage.source.position + distance)
        for each in candidates
        if each.is_match
        for distance in _distances(each)
    }
    # A statement that is shown is quoted too if it was changed, since a reply may have repeated it.
    worth = [
        each
        for each in candidates
        if (each.changes or not each.passage.is_shown)
        and (each.is_match or each.passage.source[:2] in near)
    ]
    return [] if all(one.is_shown for each in worth for one in each.passages) else worth


def _distances(match: Candidate) -> Sequence[int]:
    """Returns how far from a match the neighbours lie that may be quoted for its sake."""
    if not match.passage.is_shown:
        return range(-3, 4)
    return (1,) if _QUESTION.search(match.passage.quote.text) else ()
