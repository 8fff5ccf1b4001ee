"""Gives one tool output to the shrinkers and decides whether the result is worth serving."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from offturn.context.shrink.built_in import shrink_command_output, shrink_json
from offturn.context.shrink.interface import Limits, Shrinker, Shrunk, limits_for
from offturn.context.shrink.lines import how_to_fetch
from offturn.context.shrink.repeats import point_to_runs, point_to_same
from offturn.context.tokens.text import count_tokens
from offturn.messages.tool_calls import CallInfo
from offturn.tool_names import FETCH_TOOL, retrieval_tool_name

_BUILT_IN = (shrink_json, shrink_command_output)
SHRINKERS: tuple[Shrinker, ...] = _BUILT_IN

_MIN_CHARACTERS = 200
# Tokens are estimated, so a smaller saving may be none at all.
_MIN_SAVING = 0.03

_log = logging.getLogger(__name__)


def shrink(
    text: str,
    *,
    ref: str | None = None,
    earlier: Mapping[str, str] | None = None,
    shrinkers: Sequence[Shrinker] = SHRINKERS,
    call: CallInfo | None = None,
    lossless: bool = False,
    retrieval_tool: str | None = FETCH_TOOL,
) -> Shrunk | None:
    """Returns a shorter form of one tool output, or None to leave it as it is. It never raises.

    The first of `shrinkers` whose result is smaller wins. `earlier` holds the original text of the
    outputs that are still in the context, by ref and oldest first; what repeats one of them
    becomes a pointer. `call` is what `describe_call` says of the call that gave the output: a file
    that it reads keeps its text, and so does whatever our own retrieval tools return.

    With `lossless`, nothing is left out. Otherwise a lossy result ends with `ref` and the name of
    the `retrieval_tool` by which the model fetches the original, unless either is None.
    """
    if len(text) < _MIN_CHARACTERS or (call and retrieval_tool_name(call.tool)):
        return None
    limits = limits_for(call, lossless=lossless)
    footer = ""
    if ref and retrieval_tool:
        footer = f"\n[Whole output: {how_to_fetch(ref, retrieval_tool)}]"
    shrunk = _first_smaller(text, footer, shrinkers, limits)
    if earlier:

        def as_served(other: str) -> str:
            result = shrunk if other == text else _first_smaller(other, "", shrinkers, limits)
            return result.text if result else other

        shrunk = _pointer(text, shrunk, earlier, as_served, limits) or shrunk
    return shrunk and _with_footer(shrunk, footer)


def _pointer(
    text: str,
    shrunk: Shrunk | None,
    earlier: Mapping[str, str],
    as_served: Callable[[str], str],
    limits: Limits,
) -> Shrunk | None:
    alone = shrunk or Shrunk(text, "", lossless=True)
    pointer = point_to_same(text, earlier, as_served)
    if not limits.shows_file:
        pointer = pointer or point_to_runs(alone, earlier, as_served)
    elif pointer and _first_smaller(text, "", _BUILT_IN, Limits(limits.lossless)) != shrunk:
        # The same text may have come earlier as data, in a form that an edit cannot quote.
        return None
    return pointer if pointer and _is_smaller(pointer.text, alone.text) else None


def _first_smaller(
    text: str, footer: str, shrinkers: Sequence[Shrinker], limits: Limits
) -> Shrunk | None:
    for shrinker in shrinkers:
        try:
            built_in = next((each for each in _BUILT_IN if each is shrinker), None)
            shrunk = built_in(text, limits) if built_in else shrinker(text)
            # Providers refuse an empty result.
            if not shrunk or not shrunk.text.strip() or (limits.lossless and not shrunk.lossless):
                continue
            if _is_smaller(_with_footer(shrunk, footer).text, text):
                return shrunk
        except Exception as error:
            # The error's message may quote the output, which must stay out of logs.
            name = getattr(shrinker, "__qualname__", type(shrinker).__name__)
            _log.warning("shrinker %s raised %s and was skipped", name, type(error).__name__)
    return None


def _with_footer(shrunk: Shrunk, footer: str) -> Shrunk:
    return shrunk if shrunk.lossless else replace(shrunk, text=shrunk.text + footer)


def _is_smaller(new: str, old: str) -> bool:
    return new != old and count_tokens(new) < (1 - _MIN_SAVING) * count_tokens(old)
