"""The digest: a summary that needs no model, in a size that is given.

Each ask, reply and call becomes a note with several forms, from bare to full. The budget goes to
the most valuable forms first, and age lowers a form's value. Notes outlive the messages, so one
digest folds into the next without reading them again.
"""

from collections.abc import Sequence
from math import log2
from typing import Any, NamedTuple

from offturn.context.echoes import substance
from offturn.context.summarise.outline import (
    codes,
    identifiers,
    is_anything,
    is_exact,
    key_lines,
    outline,
)
from offturn.context.summarise.summariser import Source, Summariser, ref_of
from offturn.context.tokens.sizes import shorten, text_tokens
from offturn.history import blocks, tools
from offturn.history.exchanges import Exchanges
from offturn.jsonio import Json

# What each form is worth, from bare to full.
_ASK = (12.0, 7.0, 3.0)
_ACKNOWLEDGEMENT = (4.0, 2.0, 1.0)
_REPLY = (3.5, 1.0, 0.0)
_CALL = (11.0, 10.5, 9.0, 5.0)
_FIRST_CALL = (12.0, 12.0, 12.0, 9.0)
_OPENING_BONUS = 10.0

# Forms worth less than this are comforts, which do not get the last of the budget.
_NEEDED = 7.0
_COMFORT_SHARE = 0.7

_BRIEF = 30
_NAMES = 200
_MEMORY = 12
_SMALLEST_NOTE = 8
_READ = 20_000
_PARSED = 200_000

Forms = Sequence[tuple[float, str]]
"""Each form's worth and text, from bare to full."""


class Note(NamedTuple):
    at: int
    """Where in the history it belongs."""
    forms: Forms


class DigestSummariser(Summariser):
    """The user's asks, and each call with its arguments, its result's values and its ref."""

    name = "digest"

    def write(self, source: Source) -> str:
        budget = source.max_tokens
        earlier = [shorten(source.previous, budget // 2)] if source.previous else []
        budget -= sum(map(text_tokens, earlier)) + 2
        notes = take_notes(source.messages, source.ids, budget, opening=not earlier)
        return "\n".join([*earlier, fit(notes, budget)[0] or "Earlier messages are left out."])


def take_notes(
    messages: Sequence[Json], ids: Sequence[str], budget: int, *, opening: bool
) -> list[Note]:
    """Notes on as many of the latest messages and asks as could fit, and on the `opening` ask."""
    exchanges = Exchanges(messages)
    most, count = min(600, max(60, budget // 2)), max(50, budget // _SMALLEST_NOTE)
    recent = len(messages) - count
    texts = [blocks.readable((tools.without_results(m) or {}).get("content")) for m in messages]
    asks = [at for at, m in enumerate(messages) if m["role"] == "user" and texts[at].strip()]
    first = next((at for at in asks[:count] if opening and substance(texts[at])), None)
    noted = {first, *asks[-count:]}
    notes, called = [], _Calls(most)
    for index, message in enumerate(messages):
        if index in noted or (index >= recent and texts[index].strip()):
            bonus = _OPENING_BONUS * (index == first)
            notes.append(Note(index, _said(message["role"], ids[index], texts[index], most, bonus)))
        if index < recent:
            continue
        for number, call in enumerate(exchanges.calls[index]):
            if (index, number) not in exchanges.answer_to:
                notes.append(Note(index, called.forms(ids[index], call, None)))
        for number, result in enumerate(exchanges.results[index]):
            ref, asked = ref_of(ids[index], message, number), exchanges.call_for((index, number))
            notes.append(Note(index, called.forms(ref, asked, result)))
    return notes


def is_opening(note: Note) -> bool:
    return note.forms[0][0] >= _ASK[0] + _OPENING_BONUS


def fit(notes: Sequence[Note], budget: int) -> tuple[str, list[Note]]:
    """The digest's text, and the notes that are in it, without the forms that found no room."""
    steps = sorted(
        (_fading(len(notes) - at) - worth, at, level)
        for at, note in enumerate(notes)
        for level, (worth, _) in enumerate(note.forms)
    )
    chosen: dict[int, tuple[int, int]] = {}
    spare = round(budget * (1 - _COMFORT_SHARE))
    for _, at, level in steps:
        worth, text = notes[at].forms[level]
        size = text_tokens(text) + 1
        before_level, before = chosen.get(at, (-1, 0))
        if level > before_level and size - before <= budget - spare * (worth < _NEEDED):
            budget -= size - before
            chosen[at] = level, size
    kept = [Note(notes[at].at, notes[at].forms[: chosen[at][0] + 1]) for at in sorted(chosen)]
    return "\n".join(note.forms[-1][1] for note in kept), kept


def _fading(age: int) -> float:
    """In a long history, the values of recent calls come to outweigh the bare fact of old ones."""
    return 0.6 * log2(age) + min(5, age / 40)


def _said(role: str, id: str, text: str, most: int, bonus: float) -> Forms:
    worths = _REPLY if role != "user" else _ASK if substance(text) else _ACKNOWLEDGEMENT
    text = " ".join(text[:_READ].split())
    named = identifiers(text)
    if worths is _ACKNOWLEDGEMENT and named:
        worths = _ASK  # "Sure, it is order 88213."
    forms = []
    for size in (_BRIEF, min(70, most), most):
        head = shorten(text, size)
        forms.append(f"[{id}] {role}: {_naming(head, named, size)}")
    return _distinct([worth + bonus for worth in worths], forms)


def _naming(quote: str, named: Sequence[str], tokens: int) -> str:
    rest = shorten(", ".join(word for word in named[:_NAMES] if word not in quote), tokens)
    return f"{quote} (also names {rest})" if rest else quote


class _Calls:
    """Notes on calls, in order, so that each need not repeat what the ones before have told."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._count = 0
        self._told: dict[tuple[str, str], int] = {}

    def forms(self, ref: str, call: tools.Call | None, result: tools.Result | None) -> Forms:
        name, arguments = (call.name, call.parsed()) if call else ("tool", {})
        self._count += 1
        outcome = " got no result" if result is None else " failed" * result.failed
        whole = outline(arguments, is_anything)
        brief = whole if text_tokens(whole) <= _BRIEF else codes(arguments) or shorten(whole, 12)
        given = [shorten(brief, _BRIEF)] * 3 + [shorten(whole, max(60, self._most // 3))]
        worths: Sequence[float] = _CALL
        text = blocks.readable(result.content) if result else ""
        value = tools.parse_json(text) if len(text) <= _PARSED else None
        about = codes(arguments).partition(" ")[0]
        self._untold(arguments, about)
        if isinstance(value, dict | list) and value:
            value = self._untold(value, about) if isinstance(value, dict) else value
            values = self._outlines(value)
            if self._is_new("tool", name):
                # A tool's first result shows the fields that its arguments are likely to have.
                worths = _FIRST_CALL
        else:
            values = self._quotes(text)
        tails = ["", *(form and f" → {form}" for form in values)]
        pairs = zip(given, tails, strict=True)
        return _distinct(worths, [f"[{ref}] {name}({head}){outcome}{tail}" for head, tail in pairs])

    def _outlines(self, value: Any) -> list[str]:
        whole = outline(value, is_anything)
        # A short result, such as a status or an error, is all worth keeping.
        if text_tokens(whole) <= _BRIEF:
            return [whole] * 3
        return [
            shorten(form, self._most) for form in (codes(value), outline(value, is_exact), whole)
        ]

    def _quotes(self, text: str) -> list[str]:
        named = [word for word in identifiers(text[:_READ]) if self._is_new("name", word)]
        sizes = (_BRIEF, 2 * _BRIEF, self._most)
        quotes = zip(key_lines(text, *sizes), (_BRIEF, self._most // 3, self._most), strict=True)
        return [_naming(quote, named, size) for quote, size in quotes]

    def _untold(self, record: Json, about: str) -> Json:
        """The record less the fields that an earlier note has told of the same thing."""
        new = {}
        for key, value in record.items():
            subject, text = "" if codes(value) else about, outline({key: value}, is_anything)
            if not (about or codes(value)) or self._is_new(f"of {subject}", text):
                new[key] = value
        return new

    def _is_new(self, kind: str, text: str) -> bool:
        """A note from long before may find no room, so what it told is told again."""
        if self._count - self._told.get((kind, text), -_MEMORY) < _MEMORY:
            return False
        self._told[kind, text] = self._count
        return True


def _distinct(worths: Sequence[float], forms: Sequence[str]) -> Forms:
    best = dict(zip(reversed(forms), reversed(worths), strict=True))
    return [(best[form], form) for form in dict.fromkeys(forms)]
