"""Holds the two built-in shrinkers: one for what commands print, and one for a JSON value.

A command's output may mix several kinds, so each step rewrites the lines that it knows.

A JSON value may be an envelope, such as `{"output": "…", "exit_code": 1}` or an MCP result. That is
shown with a number in place of each long string. The strings follow, without escapes and each
shrunk by its own kind.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from offturn.context.shrink.builds import drop_progress, join_satisfied_requirements
from offturn.context.shrink.ci_logs import read_ci_log, shorten_quiet_stretches
from offturn.context.shrink.compact_json import compact, compact_json_within, may_be_edited, parse
from offturn.context.shrink.html_pages import shrink_html
from offturn.context.shrink.interface import NO_LIMITS, Limits, Shrunk
from offturn.context.shrink.logs import summarise_log
from offturn.context.shrink.source import (
    around_hunks,
    group_search_hits,
    shorten_diff_headers,
    unpad_line_numbers,
)
from offturn.context.shrink.stack_traces import fold_stack_frames
from offturn.context.shrink.tables import group_long_listing, group_paths, unpad_tables
from offturn.context.shrink.terminal import as_shown, count_same_lines
from offturn.context.shrink.test_runs import drop_setup_trace, shorten_test_run

_LONG_STRING = 200
# A value with more long strings or more members than this is data, not an envelope.
_MAX_STRINGS = 4
_MAX_MEMBERS = 20
_MAX_DEPTH = 5


@dataclass(frozen=True)
class _Step:
    kind: str
    rewrite: Callable[[str], str]
    leaves_out: str = ""
    """What the model is told is missing. A step that leaves nothing out is lossless."""
    keeps_line_ends: bool = False


_TESTS_AND_BUILDS = (
    _Step("tests", drop_setup_trace, "the shell's trace of the setup"),
    _Step("tests", shorten_test_run, "passing tests, repeated failure text"),
    _Step("install", join_satisfied_requirements, "why each package is required"),
    _Step("install", drop_progress, "download and build steps"),
)
_LOG = _Step("log", summarise_log, "repeats of each log message")
_FRAMES = _Step("trace", fold_stack_frames, "repeated stack frames")
_SAME_LINES = _Step("lines", count_same_lines, keeps_line_ends=True)
_LINE_NUMBERS = _Step("source", unpad_line_numbers, keeps_line_ends=True)
_AROUND_FILES = (
    _LINE_NUMBERS,
    _Step("search", group_search_hits, keeps_line_ends=True),
    _Step("diff", shorten_diff_headers, "blob hashes", keeps_line_ends=True),
    _Step("listing", group_paths),
    _Step("listing", group_long_listing),
)
_DATA = (_Step("json_in_text", compact_json_within), _Step("table", unpad_tables))
# In a CI log, what is not dropped stays exact: any line may be the one that explains the failure.
_CI_STEPS = (
    *_TESTS_AND_BUILDS,
    _FRAMES,
    _SAME_LINES,
    _Step("ci", shorten_quiet_stretches, "the middle of long stretches that report no failure"),
)
_NOTE_CHARACTERS = 80  # A step that loses something must at least pay for saying so.


def shrink_command_output(text: str, limits: Limits = NO_LIMITS) -> Shrunk | None:
    if limits.is_file:
        return _rewrite(text, (_LINE_NUMBERS,), {}, [])
    steps: tuple[_Step, ...]
    if limits.shows_file:
        steps = (*_TESTS_AND_BUILDS, *_AROUND_FILES)
    else:
        steps = (*_TESTS_AND_BUILDS, _LOG, _FRAMES, *_AROUND_FILES, *_DATA, _SAME_LINES)
    if limits.lossless:
        return _rewrite(text, tuple(step for step in steps if not step.leaves_out), {}, [])
    if not limits.shows_file:
        if page := shrink_html(text):
            return page
        if log := read_ci_log(text):
            return _rewrite(log, _CI_STEPS, {"ci": len(text)}, ["times, and lines where marked"])
    shown = as_shown(text)
    left_out = ["terminal codes and redraws"] if shown != text else []
    return _rewrite(shown, steps, {"terminal": len(text) - len(shown)}, left_out)


def _rewrite(
    text: str, steps: tuple[_Step, ...], saved: dict[str, int], left_out: list[str]
) -> Shrunk | None:
    """Runs the steps, adding to the characters `saved` by each kind and to what is `left_out`."""
    stretches, are_hunks = zip(*around_hunks(text.removeprefix("\ufeff")), strict=True)
    for step in steps:
        after = tuple(
            stretch if is_hunk else _apply(step, stretch)
            for stretch, is_hunk in zip(stretches, are_hunks, strict=True)
        )
        gain = sum(map(len, stretches)) - sum(map(len, after))
        if gain > _NOTE_CHARACTERS * bool(step.leaves_out):
            stretches = after
            saved[step.kind] = saved.get(step.kind, 0) + gain
            left_out += filter(None, [step.leaves_out])
    if not any(saved.values()):
        return None
    result = "\n".join(stretches)
    if left_out:
        result = result.removesuffix("\n") + f"\n[Left out: {'; '.join(left_out)}]"
    return Shrunk(result, max(saved, key=saved.__getitem__), lossless=not left_out)


def _apply(step: _Step, text: str) -> str:
    plain = text if step.keeps_line_ends else text.replace("\r\n", "\n")
    rewritten = step.rewrite(plain)
    return text if rewritten == plain else rewritten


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
    """Returns the value and then its long strings, or None if none shrinks. It changes `value`."""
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
    """Yields the object or list that holds each long string, and the string's key in it."""
    if depth < _MAX_DEPTH and isinstance(value, dict | list) and len(value) <= _MAX_MEMBERS:
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            if type(member) is str and len(member) >= _LONG_STRING:
                yield value, key
            yield from _long_strings(member, depth + 1)
