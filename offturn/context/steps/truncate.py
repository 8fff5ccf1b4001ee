"""Cuts results and arguments down to a size, where the window leaves no other way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from offturn.context.entries import served
from offturn.context.shrink import excerpt
from offturn.context.steps.markers import Retrieval
from offturn.context.tokens.sizes import parts_tokens, text_tokens, value_tokens
from offturn.context.views import Reduction, ResultView
from offturn.context.window import Window
from offturn.jsonio import Json
from offturn.messages import Call, Opaque, Result, Text

SMALLEST_CAP = 40

_ECHO_TOKENS = 70
_DEEPEST = 20


@dataclass(frozen=True, kw_only=True)
class Cap:
    """Results and arguments of more than `above` tokens, after a position, go down to `to`."""

    above: int
    to: int
    after: int = 0


def truncate_result(
    result: Result, view: ResultView | None, ref: str, tokens: int, ask: str, retrieval: Retrieval
) -> ResultView:
    """Returns an excerpt of the result, with room left for an echo if the size allows one."""
    # The shrunk form says more in the same room, and is kept for a tighter cap later.
    shrunk = "" if view is None else view.text if view.shows_all else view.shrunk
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
    return ResultView(text=short, reduction=Reduction.TRUNCATED, shrunk=shrunk)


def truncate_arguments(call: Call, ref: str, tokens: int, retrieval: Retrieval) -> Json:
    """Returns the arguments with their longest strings cut down, so that they stay valid JSON."""
    arguments = call.parsed()
    sizes: list[int] = []
    _with_strings(arguments, lambda text: sizes.append(text_tokens(text)))
    excess = value_tokens(arguments) - tokens
    # Escapes make a string larger in JSON than it is by itself.
    most = int(0.8 * level(sizes, excess * sum(sizes) // value_tokens(arguments)))

    def cut(text: str) -> str:
        size, tool = max(SMALLEST_CAP, most), retrieval.tool
        return excerpt(text, ref=ref, max_tokens=size, is_original=False, retrieval_tool=tool)

    truncated: Json = _with_strings(arguments, cut)
    return truncated


def _with_strings(value: Any, change: Callable[[str], Any], depth: int = 0) -> Any:
    """Returns a JSON value of the same shape, with `change` applied to each of its strings."""
    if isinstance(value, dict) and depth < _DEEPEST:
        return {key: _with_strings(inner, change, depth + 1) for key, inner in value.items()}
    if isinstance(value, list) and depth < _DEEPEST:
        return [_with_strings(inner, change, depth + 1) for inner in value]
    return change(value) if isinstance(value, str) else value


def reducible(window: Window) -> list[int]:
    """Returns the size of each result and of each call's arguments."""
    sizes = []
    for message in served(each for each in window.entries if not window.is_pinned(each)):
        sizes += [parts_tokens(result.parts) for result in message.results]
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
