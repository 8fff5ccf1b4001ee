"""What commands print. One output may mix several kinds, so each step rewrites what it knows."""

from collections.abc import Callable
from dataclasses import dataclass

from offturn.context.shrink.json_form import compact_json_within
from offturn.context.shrink.listings import drop_install_steps, group_long_listing, group_paths
from offturn.context.shrink.logs import summarise_log
from offturn.context.shrink.shrunk import NO_LIMITS, Limits, Shrunk
from offturn.context.shrink.source import (
    around_hunks,
    group_search_hits,
    shorten_diff_headers,
    unpad_line_numbers,
)
from offturn.context.shrink.terminal import as_shown, count_same_lines
from offturn.context.shrink.test_runs import drop_setup_trace, shorten_test_run


@dataclass(frozen=True)
class _Step:
    kind: str
    rewrite: Callable[[str], str]
    leaves_out: str = ""
    keeps_line_ends: bool = False


_STEPS = (
    _Step("tests", drop_setup_trace, "the shell's trace of the setup"),
    _Step("tests", shorten_test_run, "passing tests, repeated failure text"),
    _Step("log", summarise_log, "repeats of each log message"),
    _Step("install", drop_install_steps, "download and build steps"),
    _Step("json_in_text", compact_json_within),
    _Step("source", unpad_line_numbers, keeps_line_ends=True),
    _Step("search", group_search_hits, keeps_line_ends=True),
    _Step("diff", shorten_diff_headers, "blob hashes", keeps_line_ends=True),
    _Step("listing", group_paths),
    _Step("listing", group_long_listing),
    _Step("lines", count_same_lines, keeps_line_ends=True),
)
_NOTE_CHARACTERS = 80  # A step that loses something must at least pay for saying so.


def shrink_command_output(text: str, limits: Limits = NO_LIMITS) -> Shrunk | None:
    shown = text if limits.lossless or limits.is_file else as_shown(text)
    saved = {"terminal": len(text) - len(shown)}
    left_out = ["terminal codes and redraws"] if shown != text else []
    stretches, are_hunks = zip(*around_hunks(shown.removeprefix("\ufeff")), strict=True)
    for step in _STEPS:
        if (limits.lossless and step.leaves_out) or (limits.is_file and step.kind != "source"):
            continue
        if limits.shows_file and step.kind == "json_in_text":
            continue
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
