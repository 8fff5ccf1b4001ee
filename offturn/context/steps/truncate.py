"""Cuts results and arguments down to a size, where the window leaves no other way."""

from collections.abc import Sequence
from dataclasses import dataclass

from offturn.context.entries import HistoryEntry, served
from offturn.context.history import History
from offturn.context.overlays import Reduction, ResultOverlay
from offturn.context.shrink import excerpt
from offturn.context.steps.markers import Retrieval
from offturn.context.tokens.sizes import parts_tokens, value_tokens
from offturn.jsonio import Json
from offturn.messages import Call, Opaque, Pairing, Result, Text, kinds
from offturn.messages.tool_calls import holds_file_text, info_of

SMALLEST_CAP = 40
LONG_TOKENS = 50
"""Anything shorter costs little more than the note that would replace it."""

_ECHO_TOKENS = 70


@dataclass(frozen=True, kw_only=True)
class Cap:
    """Results and arguments of more than `above` tokens, after a position, go down to `to`."""

    above: int
    to: int
    after: int = 0


def truncate_result(
    result: Result,
    overlay: ResultOverlay | None,
    ref: str,
    tokens: int,
    ask: str,
    retrieval: Retrieval,
) -> ResultOverlay:
    """Returns an excerpt of the result, with room left for an echo if the size allows one."""
    # The shrunk form says more in the same room, and is kept for a tighter cap later.
    shrunk = "" if overlay is None else overlay.text if overlay.shows_all else overlay.shrunk
    # Search results and text documents are blocks of their own, and have words worth keeping.
    others = [part for part in result.parts if not isinstance(part, Text)]
    words = [part.text for part in others if isinstance(part, Opaque) and part.text]
    notes = [retrieval.note("Media left out", ref)] if len(words) < len(others) else []
    short = excerpt(
        "\n".join(filter(None, (shrunk or result.text, *words, *notes))),
        ref=ref,
        max_tokens=tokens - _ECHO_TOKENS if tokens > 4 * _ECHO_TOKENS else tokens,
        ask=ask,
        is_original=not (shrunk or words),
        retrieval_tool=retrieval.tool,
    )
    return ResultOverlay(text=short, reduction=Reduction.TRUNCATED, shrunk=shrunk)


def without_long_arguments(call: Call) -> Json:
    """Returns the call's arguments without the long ones. Those are removed whole, and never cut.

    An edit loses all of its text at once, since one with only its old text would be a deletion.
    """
    arguments = call.parsed()
    info = info_of(call)
    if info.changes and not info.command:
        text = {name: value for name, value in arguments.items() if holds_file_text(name)}
        if value_tokens(text) >= LONG_TOKENS:
            arguments = {name: value for name, value in arguments.items() if name not in text}
    return {name: value for name, value in arguments.items() if value_tokens(value) < LONG_TOKENS}


def goes_last(entry: HistoryEntry, call: Call | None, result: Result) -> bool:
    """Returns true if a result is pinned or more than output, so that output gives way first."""
    return entry.message.is_pinned or bool(kinds.result_passages(call, result))


def reducible(history: History) -> list[int]:
    """Returns the size of each result and of each call's arguments that a cap would cut."""
    entries = [each for each in history.entries if not history.is_pinned(each)]
    pairing, sizes = Pairing(served(entries)), []
    for index, (entry, message) in enumerate(zip(entries, pairing.messages, strict=True)):
        for number, result in enumerate(message.results):
            if not goes_last(entry, pairing.call_for((index, number)), result):
                sizes.append(parts_tokens(result.parts))
        sizes += [value_tokens(c.arguments) for c in message.calls if not c.has_fixed_arguments]
    return sizes


def level(sizes: Sequence[int], excess: int) -> int:
    """Returns the highest cap on each size that takes `excess` off their sum."""
    ordered, total = [*sorted(sizes, reverse=True), 0], 0
    for count, size in enumerate(ordered[:-1], 1):
        total += size
        if total - count * ordered[count] >= excess:
            return (total - excess) // count
    return 0
