"""Shortens CI logs to what the steps printed, without the time before every line.

When a step failed, the steps that passed keep only their title, their last lines and whatever
reports a failure.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from offturn.context.shrink.builds import is_maven_build
from offturn.context.shrink.lines import clip, gap, reports_failure
from offturn.context.shrink.log_entries import has_level
from offturn.context.shrink.terminal import as_shown
from offturn.context.shrink.test_runs import is_test_run

# `gh run view --log` puts the job and the step before the time, and GitLab the stream after it.
_PREFIX = re.compile(
    r"(?:(?P<job>[^\t\n]{1,200}+\t[^\t\n]{1,200}+)\t)?\ufeff?\[?"
    r"(?P<time>(?:\d{4}-\d\d-\d\d[T ])?(?P<clock>\d\d:\d\d:\d\d)(?P<fraction>\.\d{1,9})?Z?)"
    r"\]?(?: \d\d[OE][+ ]| |$)"
)
_MIN_LINES = 10
_SAMPLE = 200
_RUNNER_MARKS = ("##[", "[Pipeline] ", "section_start:")
_STEP_STARTS = ("##[group]Run ", "##[section]Starting: ", "Post job cleanup.")
_ERROR_MARK = "##[error]"
_is_prose = re.compile(r"[A-Za-z]{2}").search
_is_passing_test = re.compile(r"\bPASS(?:ED)?\b|^\s*[✓√✔]|\.\.\. ok$").search
_DIGITS = re.compile(r"\d+")

_PAUSE_SECONDS = 60
_SHORT_STEP = 8
_FIRST_LINES_OF_LOG = 30  # They give the runner, its image and the job's permissions.
_LAST_LINES_OF_STEP = 3
_BEFORE_FAILURE, _AFTER_FAILURE = 1, 4
_WIDTH_IN_PASSED_STEP = 400
_LONG_STRETCH, _ENDS_OF_STRETCH = 400, 100


@dataclass(slots=True)
class _Line:
    number: int
    text: str
    job: str = ""
    """The job and step that begin here, if the log names them."""
    pause: int = 0
    """The seconds since the line before."""


def read_ci_log(text: str) -> str | None:
    """Returns the log without its prefixes and most of its passed steps, or None if it is none."""
    head = text.split("\n", _SAMPLE)[:_SAMPLE]
    if sum(bool(_PREFIX.match(row)) for row in head) < max(_MIN_LINES, len(head) // 2):
        return None
    # GitHub's command line writes the escape character as ^[.
    rows = [row.removesuffix("\r") for row in text.replace("^[[", "\x1b[").split("\n")]
    prefixes = [_PREFIX.match(row) for row in rows]
    lines = list(_beneath(rows, prefixes))
    stamped = [prefix for prefix in prefixes if prefix]
    if not _is_from_runner([line.text for line in lines], stamped[0]):
        return None
    out = [f"[Each line began with its time, from {stamped[0]['time']} to {stamped[-1]['time']}]"]
    has_failed = any(line.text.startswith(_ERROR_MARK) for line in lines)
    steps = list(_steps(lines))
    seen: set[str] = set()
    for step in steps:
        passed = has_failed and not any(line.text.startswith(_ERROR_MARK) for line in step)
        out += _briefly(step, seen) if passed and len(step) > _SHORT_STEP else _in_full(step)
    return "\n".join(out)


def _beneath(rows: list[str], prefixes: list[re.Match[str] | None]) -> Iterator[_Line]:
    job, then = None, None
    for number, (row, prefix) in enumerate(zip(rows, prefixes, strict=True), 1):
        line = _Line(number, as_shown(row[prefix.end() :] if prefix else row))
        if prefix:
            hours, minutes, seconds = map(int, prefix["clock"].split(":"))
            now = 3600 * hours + 60 * minutes + seconds
            if prefix["job"] != job:
                line.job = (prefix["job"] or "").replace("\t", ": ")
            elif then is not None:
                # The clock may pass midnight, and parallel writers may set it back a little.
                line.pause = (now - then + 43_200) % 86_400 - 43_200
            job, then = prefix["job"], now
        yield line


def _is_from_runner(texts: list[str], first: re.Match[str]) -> bool:
    """Returns true if a runner put the times there, and not a logger or the data."""
    whole = "\n".join(texts)
    if any(text.startswith(_RUNNER_MARKS) for text in texts) or is_maven_build(whole):
        return True
    sample = texts[:: len(texts) // _SAMPLE + 1]
    if sum(map(has_level, sample)) > 0.3 * len(sample):
        return False
    # The runners of GitHub and Azure give a time seven decimal places.
    has_runners_time = len(first["fraction"] or "") == 8 and first["time"].endswith("Z")
    is_prose = sum(bool(_is_prose(text)) for text in sample) > len(sample) / 2
    return (has_runners_time and is_prose) or is_test_run(whole)


def _steps(lines: list[_Line]) -> Iterator[list[_Line]]:
    starts = [at for at, line in enumerate(lines) if line.job or line.text.startswith(_STEP_STARTS)]
    for start, end in pairwise(dict.fromkeys([0, *starts, len(lines)])):
        yield lines[start:end]


def _in_full(step: list[_Line]) -> Iterator[str]:
    for line in step:
        if line.job:
            yield f"[{line.job}]"
        if line.pause >= _PAUSE_SECONDS:
            yield f"[{line.pause} s later]"
        yield line.text


def _briefly(step: list[_Line], seen: set[str]) -> Iterator[str]:
    """Shortens a step that passed. `seen` holds the failure reports that earlier ones showed."""
    kept = {*range(_FIRST_LINES_OF_LOG if step[0].number == 1 else 1)}
    kept |= {*range(len(step) - _LAST_LINES_OF_STEP, len(step))}
    for at, line in enumerate(step):
        if line.text.startswith("##[warning]"):
            kept.add(at)
        elif (
            line.text not in seen and reports_failure(line.text) and not _is_passing_test(line.text)
        ):
            # What surrounds a report is shown only the first time that one like it comes.
            pattern = _DIGITS.sub("#", line.text)
            kept |= {at} if pattern in seen else {*range(at - _BEFORE_FAILURE, at + _AFTER_FAILURE)}
            seen |= {line.text, pattern}
    if step[0].job:
        yield f"[{step[0].job}]"
    for is_kept, run in groupby(enumerate(step), key=lambda pair: pair[0] in kept):
        lines = [line for _, line in run]
        if is_kept or len(lines) == 1:
            yield from (clip(line.text, _WIDTH_IN_PASSED_STEP) for line in lines)
        else:
            yield f"[… lines {lines[0].number}-{lines[-1].number} …]"


def shorten_quiet_stretches(text: str) -> str:
    """Keeps only the ends of hundreds of lines in a row that report nothing and start no step."""
    out: list[str] = []
    for is_notable, run in groupby(text.split("\n"), key=_is_notable):
        lines = list(run)
        if not is_notable and len(lines) > _LONG_STRETCH:
            inside = slice(_ENDS_OF_STRETCH, -_ENDS_OF_STRETCH)
            lines[inside] = [gap(len(lines[inside]))]
        out += lines
    return "\n".join(out)


def _is_notable(line: str) -> bool:
    return line.startswith(_RUNNER_MARKS) or reports_failure(line)
