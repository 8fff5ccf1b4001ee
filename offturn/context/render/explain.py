"""Explains for `inspect` how a context differs from the transcript, and what it lacks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from offturn.context.entries import HistoryEntry
from offturn.context.history import History
from offturn.context.overlays import Reduction
from offturn.context.render.layout import Body, Layout
from offturn.context.render.rendered import Rendered
from offturn.jsonio import Json
from offturn.messages import parse
from offturn.messages.arrangement import Arrangement, Placed

_REASONS = {
    Reduction.SHRUNK: "The result is served in a shorter form.",
    Reduction.TRUNCATED: "The result is too large for the window, so only an excerpt is served.",
    Reduction.SET_ASIDE: "The result cost more to keep than to fetch again, so a note is served.",
}
_ARGUMENTS = "The arguments of a call are served in a shorter form."
_MEDIA = "An image or a file is replaced by a note."
_REASONING = "Its signed reasoning is not valid in this context, so it is left out."
_ORPHAN = "The result answers no open call, and a provider would refuse it."
_COMPACTED = "The result was compacted. Only the user's own words in this message stay."
_UNSENDABLE = "The message is empty, or a provider would refuse it in this place."


class _Shown(NamedTuple):
    """What a context has of a history, by the indexes of its entries."""

    messages: set[int]
    results: set[tuple[int, int]]


def marks_of(placed: Placed, pieces: Body, entries: Sequence[HistoryEntry]) -> Iterator[Json]:
    """Yields a message's marks. `pieces` are the converted messages that it was arranged from."""
    for piece, number in placed.results:
        index = pieces[piece][0]
        # Conversion may have split the entry's results over several messages.
        while piece and pieces[piece - 1][0] == index:
            piece, number = piece - 1, number + len(pieces[piece - 1][1].results)
        if overlay := entries[index].overlay.results.get(number):
            ref = entries[index].ref(number)
            sizes = {"tokens_before": overlay.tokens_before, "tokens_after": overlay.tokens_after}
            yield {"kind": "shrunk", "ref": ref, **sizes}
            if overlay.echo:
                yield {"kind": "echo", "ref": ref}
    if placed.source is not None and placed.message.role == "user":
        recalled = entries[pieces[placed.source][0]].overlay.recalled
        yield from ({"kind": "recall", "ref": ref} for ref in (recalled.refs if recalled else ()))


def what_is_lost(history: History, rendered: Rendered) -> Json:
    """Returns the fields of an inspection that say what became of each stored message."""
    upto = history.compaction.upto
    summaries = {mark["index"] for mark in rendered.marks if mark["kind"] == "summary"}
    return {
        "message_ids": [
            f"m{position}" if position and index not in summaries else None
            for index, position in enumerate(rendered.positions)
        ],
        "compacted_upto": f"m{upto}" if upto else None,
        "kept_ids": [entry.id for entry in history.covered],
        "losses": list(_losses(history, rendered)),
    }


def _losses(history: History, rendered: Rendered) -> Iterator[Json]:
    shown = _shown(history, rendered)
    served = zip(rendered.positions, map(parse, rendered.messages), strict=True)
    with_reasoning = {position for position, message in served if message.has_signed_reasoning}
    for index, entry in enumerate(history.entries):
        for number, result in enumerate(entry.results):
            if (index, number) in shown.results or result.call_id in history.compaction.open_calls:
                yield from _reduction(entry, number)
            else:
                reason = _COMPACTED if history.is_pinned(entry) else _ORPHAN
                yield _loss("dropped", entry.ref(number), reason)
        if index not in shown.messages and not entry.results:
            yield _loss("dropped", entry.id, _UNSENDABLE)
            continue
        if entry.overlay.arguments:
            yield _loss("arguments", entry.id, _ARGUMENTS)
        if entry.overlay.media:
            yield _loss("media", entry.id, _MEDIA)
        if entry.message.has_signed_reasoning and entry.position not in with_reasoning:
            yield _loss("reasoning", entry.id, _REASONING)
    for what, id in dict.fromkeys(rendered.losses):
        yield _loss("unconverted", id, f"In this format, {what}.")


def _shown(history: History, rendered: Rendered) -> _Shown:
    layout = Layout(history, rendered.checkpoint.format)
    body = list(layout.body(0, ""))
    in_front = (*layout.hoisted(), *layout.provider_summaries(), *layout.leading_ask())
    displaced = {entry.position for entry in layout.displaced()}
    shown = _Shown({index for index, _ in in_front}, set())
    shown.messages.update(i for i, each in enumerate(history.covered) if each.position in displaced)
    messages, open_calls = [message for _, message in body], history.compaction.open_calls
    for placed in Arrangement(messages, layout.new_call_ids(), open_calls=open_calls):
        if placed.source is not None:
            shown.messages.add(body[placed.source][0])
        shown.results.update((body[at][0], number) for at, number in placed.results)
    return shown


def _reduction(entry: HistoryEntry, number: int) -> Iterator[Json]:
    if overlay := entry.overlay.results.get(number):
        sizes = {"tokens_before": overlay.tokens_before, "tokens_after": overlay.tokens_after}
        yield _loss(overlay.reduction.value, entry.ref(number), _REASONS[overlay.reduction]) | sizes


def _loss(kind: str, ref: str, reason: str) -> Json:
    return {"kind": kind, "ref": ref, "reason": reason}
