"""Removes what only a terminal needs: colour codes, spinners and redrawn progress bars."""

import re
from itertools import groupby

from offturn.context.shrink.lines import reports_failure

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-B]|[78=>])"
)
_TO_FIRST_COLUMN = re.compile(r"\x1b\[[01]?G")
_BACKSPACES = re.compile(r"(\x08+)")
_REDRAW = re.compile(r"\r(?![\r\n]|\Z)")
_PROGRESS = re.compile(
    r"\d ?%|\d/\d|[kMG]i?B/s|[━█▏▎▍▌▋▊▉\u2800-\u28ff]|[#=]{3}>?[ .-]*\]|^\W?\s*$"
)
_MIN_SAME_LINES = 20


def as_shown(text: str) -> str:
    """Returns the text that a terminal would be left showing."""
    if "\x1b" in text:
        text = _ESCAPE.sub("", _TO_FIRST_COLUMN.sub("\r", text))
    if "\x08" in text or _REDRAW.search(text):
        text = "\n".join(_last_frame(_rub_out(line)) for line in text.split("\n"))
    return text


def _rub_out(line: str) -> str:
    if "\x08" not in line:
        return line
    shown: list[str] = []
    for part in _BACKSPACES.split(line):
        if part.startswith("\x08"):
            del shown[-len(part) :]
        else:
            shown += part
    return "".join(shown)


def _last_frame(line: str) -> str:
    # Only frames that look like progress go: a carriage return may also be a file's line end.
    *frames, last = _REDRAW.split(line)
    if not any(_PROGRESS.search(frame) for frame in frames if len(frame) > 8):
        return line.lstrip("\r") or line
    if not last.strip():
        last = frames.pop()
    return "\n".join([*filter(_is_worth_keeping, frames), last])


def _is_worth_keeping(frame: str) -> bool:
    return not _PROGRESS.search(frame) or reports_failure(frame) or "warn" in frame.lower()


def count_same_lines(text: str) -> str:
    """Gives a message that is printed over and over once, but leaves rows of data alone."""
    out: list[str] = []
    for line, run in groupby(text.split("\n")):
        same = list(run)
        if len(same) >= _MIN_SAME_LINES and _is_message(line):
            same = [line, f"[The line above, {len(same)} times in all]"]
        out += same
    return "\n".join(out)


def _is_message(line: str) -> bool:
    return line[:1].strip() != "" and not line.rstrip().endswith((",", ";", ")"))
