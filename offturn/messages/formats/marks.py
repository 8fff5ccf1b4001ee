"""Cache marks, which say where a provider should cache a prefix and mean nothing to a model."""

from offturn.jsonio import Json
from offturn.messages.formats.common import without

_MARKS = ("cache_control", "prompt_cache_breakpoint")


def unmarked(raw: Json) -> Json:
    """Returns the message without `meta` and cache marks, or itself if it has neither."""
    return _without_marks(without(raw, "meta") if "meta" in raw else raw)


def _without_marks(holder: Json) -> Json:
    bare = without(holder, *_MARKS)
    for name in ("content", "tool_calls", "source", "output"):
        if isinstance(inner := bare.get(name), dict):
            bare[name] = _without_marks(inner)
        elif isinstance(inner, list):
            bare[name] = [_without_marks(x) if isinstance(x, dict) else x for x in inner]
    return holder if bare == holder else bare
