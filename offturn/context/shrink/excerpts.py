"""Cuts an excerpt, as the last resort for output that is too large for the window."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice

from offturn.context.shrink.lines import counted, how_to_fetch
from offturn.context.shrink.select import split_lines
from offturn.context.tokens.text import count_tokens
from offturn.messages.prose import UNSPACED
from offturn.tool_names import FETCH_TOOL

_GAP_TOKENS = 14  # About what the note between two kept stretches costs.
_MAX_TERMS = 24
_MAX_HITS = 500
_TROUBLE = ("error", "fail", "fatal", "exception", "panic")
# Scripts without spaces are searched by overlapping pairs of characters.
_TERM = re.compile(rf"(?=([{UNSPACED}]{{2}}))|([^\W{UNSPACED}]{{3,64}})")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "the and for are was were what why how when where which who this that these those with "
        "from does did can could would should you your please have has about there any all not",
    )
)


def excerpt(
    text: str,
    *,
    ref: str | None,
    max_tokens: int,
    ask: str = "",
    is_original: bool = True,
    retrieval_tool: str | None = FETCH_TOOL,
) -> str:
    """Returns the head, the tail and the lines that bear on `ask`, in at most `max_tokens`.

    Text that fits is returned as it is. If nothing fits, a one-line notice is all that is left.
    Gaps give the lines to fetch, unless the text is already shrunk and its lines are not the
    original's: pass `is_original=False` then. `retrieval_tool` is the name under which the model
    has the tool that fetches originals, or None if it has none.
    """
    if count_tokens(text) <= max_tokens:
        return text
    pieces = _Pieces(text, width=min(400, max(40, max_tokens // 2)))
    source = how_to_fetch(ref, retrieval_tool) if ref and retrieval_tool else ""
    fetch = f" Lines or a search: {source}" if source else ""
    size = f": {counted(pieces.line_of[-1], 'line')}, {len(text)} characters"
    notice = f"[Too large to show whole{size if is_original else ''}.{fetch}]"
    relevant = pieces.bearing_on(ask)
    budget = max_tokens - count_tokens(notice) - _GAP_TOKENS
    while budget > 0 and (kept := pieces.choose(relevant, budget)):
        result = "\n".join([*pieces.render(kept, is_original), notice])
        excess = count_tokens(result) - max_tokens
        if excess <= 0:
            return result
        budget -= max(excess, budget // 10)
    return f"[Left out: {source or 'too large'}]"


class _Pieces:
    """The text as lines, with long lines cut up so that a part of one can be kept."""

    def __init__(self, text: str, width: int) -> None:
        self.texts: list[str] = []
        self.line_of: list[int] = []
        for number, line in enumerate(split_lines(text), 1):
            parts = [line] if len(line) <= width else list(_cut(line, width))
            self.texts += parts
            self.line_of += [number] * len(parts)

    def bearing_on(self, ask: str) -> list[int]:
        """Ranks the pieces by the words that they share with the ask. Rare words count most."""
        words = (pair or word for pair, word in _TERM.findall(ask[:4000].lower()))
        terms = sorted(dict.fromkeys(w for w in words if w not in _FILLER), key=len, reverse=True)
        weights = dict.fromkeys(_TROUBLE, 0.2) | dict.fromkeys(terms[:_MAX_TERMS], 1.0)
        lowered = [piece.lower() + "\n" for piece in self.texts]
        ends, text = list(accumulate(map(len, lowered))), "".join(lowered)

        def holders(term: str) -> Iterator[int]:
            at = text.find(term)
            while at >= 0:
                index = bisect_right(ends, at)
                yield index
                at = text.find(term, ends[index])

        scores: dict[int, float] = defaultdict(float)
        for term, weight in weights.items():
            hits = list(islice(holders(term), _MAX_HITS))
            for index in hits:
                scores[index] += weight / len(hits)
        return sorted(scores, key=lambda index: (-scores[index], index))

    def choose(self, relevant: list[int], budget: int) -> set[int]:
        kept: set[int] = set()
        everything = range(len(self.texts))

        def keep(indexes: Iterable[int], allowance: int) -> int:
            spent = 0
            for index in indexes:
                if index in kept or index not in everything:
                    continue
                apart = 0 < index < everything[-1] and not {index - 1, index + 1} & kept
                cost = count_tokens(self.texts[index] + "\n") + _GAP_TOKENS * apart
                if spent + cost > allowance:
                    break
                kept.add(index)
                spent += cost
            return spent

        left = budget - keep((i + step for i in relevant for step in (0, 1, -1)), budget // 2)
        left -= keep(everything, left // 2)
        left -= keep(reversed(everything), left)
        keep(everything, left)
        return kept

    def render(self, kept: set[int], numbered: bool) -> Iterator[str]:
        line, previous = "", -1
        for index in [*sorted(kept), len(self.texts)]:
            adjacent = index == previous + 1
            same_line = index in kept and self.line_of[index] == self.line_of[previous]
            if previous >= 0 and not (adjacent and same_line):
                yield line
                line = ""
            if not adjacent:
                yield self._gap(previous + 1, index - 1, numbered)
            if index in kept:
                line += self.texts[index]
            previous = index

    def _gap(self, start: int, end: int, numbered: bool) -> str:
        first, last = self.line_of[start], self.line_of[end]
        if first == last:
            size = sum(map(len, self.texts[start : end + 1]))
            return f"[… {size} characters{f' of line {first}' if numbered else ''} …]"
        return f"[… lines {first}-{last} …]" if numbered else f"[… {last - first + 1} lines …]"


def _cut(line: str, width: int) -> Iterator[str]:
    """Yields pieces of at most `width` characters, cut after a space or comma where it can."""
    start = 0
    while start < len(line):
        end = start + width
        if end < len(line):
            end = max(line.rfind(mark, end - width // 2, end) for mark in " ,") + 1 or end
        yield line[start:end]
        start = end
