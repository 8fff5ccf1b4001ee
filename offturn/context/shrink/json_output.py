"""Output that is one JSON value: data, or other output in an envelope.

An envelope, such as `{"output": "…", "exit_code": 1}` or an MCP result, is shown with a number in
place of each long string. The strings follow, without escapes and each shrunk by its own kind.
"""

from collections.abc import Iterator
from typing import Any

from offturn.context.shrink.command_output import shrink_command_output
from offturn.context.shrink.json_form import compact, may_be_edited, parse
from offturn.context.shrink.limits import NO_LIMITS, Limits
from offturn.context.shrink.shrunk import Shrunk

_LONG_STRING = 200
# A value with more long strings or more members than this is data, not an envelope.
_MAX_STRINGS = 4
_MAX_MEMBERS = 20
_MAX_DEPTH = 5


def shrink_json(text: str, limits: Limits = NO_LIMITS) -> Shrunk | None:
    body = text.removeprefix("\ufeff").strip()
    if limits.shows_file or not body.startswith(("{", "[", '"')):
        return None
    try:
        value = parse(body)
        if may_be_edited(text, value) and not limits.is_command:
            return None
        if type(value) is str:
            inner = _shrink_string(value, limits)
            return inner and Shrunk(inner.text, "envelope", inner.lossless)
        return _open_envelope(value, limits) or Shrunk(compact(value), "json", lossless=True)
    except (ValueError, RecursionError):
        return None


def _shrink_string(text: str, limits: Limits) -> Shrunk | None:
    # A lone surrogate must stay an escape, since providers refuse it raw.
    if text != text.encode(errors="replace").decode():
        return None
    return shrink_json(text, limits) or shrink_command_output(text, limits)


def _open_envelope(value: Any, limits: Limits) -> Shrunk | None:
    """The value followed by its long strings, or None if none shrinks. This changes `value`."""
    places = list(_long_strings(value, 0))
    if len(places) > _MAX_STRINGS:
        return None
    sections: list[str] = []
    lossless = True
    for holder, key in places:
        if inner := _shrink_string(holder[key], limits):
            name = f"text {len(sections) + 1}"
            holder[key] = f"<{name} below>"
            sections.append(f"<{name}>\n{inner.text.rstrip()}\n</{name}>")
            lossless &= inner.lossless
    if not sections:
        return None
    return Shrunk("\n".join([compact(value), *sections]), "envelope", lossless)


def _long_strings(value: Any, depth: int) -> Iterator[tuple[Any, str | int]]:
    """The object or list that holds each long string, and the string's key in it."""
    if depth < _MAX_DEPTH and isinstance(value, dict | list) and len(value) <= _MAX_MEMBERS:
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            if type(member) is str and len(member) >= _LONG_STRING:
                yield value, key
            yield from _long_strings(member, depth + 1)
