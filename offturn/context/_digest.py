"""The digest: a summary that needs no model, in a size that is given.

Each ask, reply and call becomes a note with several forms, from bare to full. The budget goes to
the most valuable forms first, and age lowers a form's value. Notes outlive the messages, so one
digest folds into the next without reading them again.
"""

from collections.abc import Iterator, Sequence
from math import log2
from typing import Any, NamedTuple

from offturn._json import Json
from offturn.context import _outline
from offturn.context._echo import substance
from offturn.context._outline import identifiers, key_lines, outline
from offturn.context._size import shorten, text_tokens
from offturn.context._summary import Source, Summariser, ref_of
from offturn.history import blocks, tools
from offturn.history.exchanges import Exchanges

# What each form is worth, from bare to full.
_ASK = (11.0, 6.0, 3.0)
_ACKNOWLEDGEMENT = (4.0, 2.0, 1.0)
_REPLY = (3.5, 1.0, 0.0)
_CALL = (12.0, 10.0, 6.0, 3.0)
_OPENING_BONUS = 8.0
_AGE_WEIGHT = 0.8

_SMALLEST_NOTE = 8
_READ = 20_000
_PARSED = 200_000


class Note(NamedTuple):
    at: int
    """Where in the history it belongs."""
    forms: Sequence[tuple[float, str]]
    """Each form's worth and text, from bare to full."""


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
    """Notes on as many of the latest messages as could fit, and on the `opening` ask."""
    exchanges = Exchanges(messages)
    most = min(600, max(60, budget // 2))
    recent = len(messages) - max(50, budget // _SMALLEST_NOTE)
    notes = []
    for index, message in enumerate(messages):
        if index < recent and not opening:
            continue
        own = tools.without_results(message)
        if own and (text := blocks.readable(own.get("content")).strip()):
            is_ask = message["role"] == "user"
            if is_ask or index >= recent:
                bonus = _OPENING_BONUS if is_ask and opening and substance(text) else 0
                notes.append(Note(index, _said(message["role"], ids[index], text, most, bonus)))
                opening = opening and not bonus
        if index < recent:
            continue
        for number, call in enumerate(exchanges.calls[index]):
            if (index, number) not in exchanges.answer_to:
                notes.append(Note(index, _called(ids[index], call, None, most)))
        for number, result in enumerate(exchanges.results[index]):
            ref, asked = ref_of(ids[index], message, number), exchanges.call_for((index, number))
            notes.append(Note(index, _called(ref, asked, result, most)))
    return notes


def is_opening(note: Note) -> bool:
    return note.forms[0][0] > max(_ASK + _CALL)


def fit(notes: Sequence[Note], budget: int) -> tuple[str, list[Note]]:
    """The digest's text, and the notes that are in it, without the forms that found no room."""
    steps = sorted(
        (-(worth - _AGE_WEIGHT * log2(len(notes) - at)), at, level)
        for at, note in enumerate(notes)
        for level, (worth, _) in enumerate(note.forms)
    )
    chosen: dict[int, tuple[int, int]] = {}
    for _, at, level in steps:
        size = text_tokens(notes[at].forms[level][1]) + 2
        before_level, before = chosen.get(at, (-1, 0))
        if level > before_level and size - before <= budget:
            budget -= size - before
            chosen[at] = level, size
    kept = [Note(notes[at].at, notes[at].forms[: chosen[at][0] + 1]) for at in sorted(chosen)]
    return "\n".join(note.forms[-1][1] for note in kept), kept


def _said(role: str, id: str, text: str, most: int, bonus: float) -> list[tuple[float, str]]:
    worths = _REPLY if role != "user" else _ASK if substance(text) else _ACKNOWLEDGEMENT
    text = " ".join(text[:_READ].split())
    named = identifiers(text)
    if worths is _ACKNOWLEDGEMENT and named:
        worths = _ASK  # "Sure, it is order 88213."
    forms = []
    for size in (24, min(70, most), most):
        head = shorten(text, size)
        rest = shorten(", ".join(word for word in named if word not in head), size)
        forms.append(f"[{id}] {role}: {head}" + (f" (also names {rest})" if rest else ""))
    return _distinct([worth + bonus for worth in worths], forms)


def _called(
    ref: str, call: tools.Call | None, result: tools.Result | None, most: int
) -> list[tuple[float, str]]:
    arguments = call.parsed() if call else {}
    heads = [
        f"[{ref}] {call.name if call else 'tool'}"
        f"({shorten(outline(arguments, _outline.is_anything), size)})"
        + " failed"
        * bool(result and result.failed)
        for size in (40, 40, 60, max(60, most // 3))
    ]
    if result is None:
        return _distinct(_CALL, [f"{head} got no result" for head in heads])
    text = blocks.readable(result.content)
    value = tools.parse_json(text) if len(text) <= _PARSED else None
    if isinstance(value, dict | list) and value:
        values = [shorten(form, most) for form in _outlines(value, arguments)]
    else:
        values = key_lines(text, 30, min(90, most), most)
    tails = ["", *(form and f" → {form}" for form in values)]
    return _distinct(_CALL, [head + tail for head, tail in zip(heads, tails, strict=True)])


def _outlines(value: Any, arguments: Json) -> Iterator[str]:
    if isinstance(value, dict):
        value = {key: inner for key, inner in value.items() if arguments.get(key) != inner}
    forms = [outline(value, keep) for keep in (_outline.is_code, _outline.is_exact)]
    whole = outline(value, _outline.is_anything)
    # A short result, such as a status or an error, is all worth keeping.
    yield from [whole] * 2 if text_tokens(whole) <= 30 else forms
    yield whole


def _distinct(worths: Sequence[float], forms: Sequence[str]) -> list[tuple[float, str]]:
    best = dict(zip(reversed(forms), reversed(worths), strict=True))
    return [(best[form], form) for form in dict.fromkeys(forms)]
