"""What commands print. One output may mix several kinds, so each step rewrites what it knows."""

from collections.abc import Callable
from dataclasses import dataclass

from offturn.context.shrink.builds import drop_progress, join_satisfied_requirements
from offturn.context.shrink.ci_logs import read_ci_log, shorten_quiet_stretches
from offturn.context.shrink.html_pages import shrink_html
from offturn.context.shrink.json_form import compact_json_within
from offturn.context.shrink.limits import NO_LIMITS, Limits
from offturn.context.shrink.listings import group_long_listing, group_paths
from offturn.context.shrink.logs import summarise_log
from offturn.context.shrink.shrunk import Shrunk
from offturn.context.shrink.source import (
    around_hunks,
    group_search_hits,
    shorten_diff_headers,
    unpad_line_numbers,
)
from offturn.context.shrink.stack_traces import fold_stack_frames
from offturn.context.shrink.tables import unpad_tables
from offturn.context.shrink.terminal import as_shown, count_same_lines
from offturn.context.shrink.test_runs import drop_setup_trace, shorten_test_run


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
