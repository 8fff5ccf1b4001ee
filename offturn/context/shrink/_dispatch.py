"""Gives one tool output to the shrinkers and decides whether the result is worth serving."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from offturn.context.shrink._json_form import shrink_json
from offturn.context.shrink._shrunk import Shrinker, Shrunk
from offturn.context.shrink._wording import how_to_fetch
from offturn.context.tokens import count_tokens

SHRINKERS: tuple[Shrinker, ...] = (shrink_json,)

_MIN_CHARACTERS = 200

_log = logging.getLogger(__name__)


def shrink(
    text: str,
    *,
    ref: str | None = None,
    earlier: Mapping[str, str] | None = None,
    shrinkers: Sequence[Shrinker] = SHRINKERS,
) -> Shrunk | None:
    if len(text) < _MIN_CHARACTERS:
        return None
    for shrinker in shrinkers:
        try:
            shrunk = shrinker(text)
            if shrunk and not shrunk.lossless and ref:
                shrunk = replace(shrunk, text=f"{shrunk.text}\n[{how_to_fetch(ref)}]")
            if shrunk and count_tokens(shrunk.text) < count_tokens(text):
                return shrunk
        except Exception as error:
            _log.warning("a shrinker raised %s", type(error).__name__)
    return None
