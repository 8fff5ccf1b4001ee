"""Gives one tool output to the shrinkers and decides whether the result is worth serving."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from offturn.context.shrink.command_output import shrink_command_output
from offturn.context.shrink.json_form import shrink_json
from offturn.context.shrink.repeats import point_to_runs, point_to_same
from offturn.context.shrink.shrunk import Shrinker, Shrunk
from offturn.context.shrink.wording import how_to_fetch
from offturn.context.tokens.text import count_tokens

SHRINKERS: tuple[Shrinker, ...] = (shrink_json, shrink_command_output)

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
) -> Shrunk | None:
    """A shorter form of one tool output, or None if it should stay as it is. Never raises.

    The first of `shrinkers` whose result is smaller wins. A lossy result ends with `ref`, by which
    the model fetches the original. `earlier` holds the original text of the outputs that are
    still in the context, by ref and oldest first; what repeats one of them becomes a pointer.
    """
    if len(text) < _MIN_CHARACTERS:
        return None
    shrunk = _first_smaller(text, ref, shrinkers)
    if earlier:

        def as_served(other: str) -> str:
            result = shrunk if other == text else _first_smaller(other, None, shrinkers)
            return result.text if result else other

        alone = shrunk or Shrunk(text, "", lossless=True)
        pointer = point_to_same(text, earlier, as_served) or point_to_runs(
            alone, earlier, as_served
        )
        if pointer is not alone and _is_smaller(pointer.text, alone.text):
            shrunk = pointer
    return shrunk and _with_ref(shrunk, ref)


def _first_smaller(text: str, ref: str | None, shrinkers: Sequence[Shrinker]) -> Shrunk | None:
    for shrinker in shrinkers:
        try:
            shrunk = shrinker(text)
            # Providers refuse an empty result.
            if shrunk and shrunk.text.strip() and _is_smaller(_with_ref(shrunk, ref).text, text):
                return shrunk
        except Exception as error:
            # The error's message may quote the output, which must stay out of logs.
            name = getattr(shrinker, "__qualname__", type(shrinker).__name__)
            _log.warning("shrinker %s raised %s and was skipped", name, type(error).__name__)
    return None


def _with_ref(shrunk: Shrunk, ref: str | None) -> Shrunk:
    if shrunk.lossless or ref is None:
        return shrunk
    return replace(shrunk, text=f"{shrunk.text}\n[Whole output: {how_to_fetch(ref)}]")


def _is_smaller(new: str, old: str) -> bool:
    return count_tokens(new) < (1 - _MIN_SAVING) * count_tokens(old)
