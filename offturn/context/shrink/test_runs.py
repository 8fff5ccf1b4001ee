"""Test-runner output: every failing test, each distinct failure once, and the totals."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from offturn.context.shrink.go_test import drop_go_passes
from offturn.context.shrink.pytest_runs import drop_pytest_passes
from offturn.context.shrink.runs import Failures
from offturn.context.shrink.tap import drop_tap_passes
from offturn.context.shrink.wording import FEW_PASSES, counted


@dataclass(frozen=True)
class _Runner:
    """`sign` shows that it ran. A failure goes from its `title` to the next, or to `end`."""

    sign: re.Pattern[str]
    drop_passes: Callable[[list[str]], list[str]]
    title: re.Pattern[str] | None = None
    end: re.Pattern[str] | None = None


_NEARBY_LINES = 25
_is_unittest_name = re.compile(r"\w+ \([\w.]+\)").fullmatch


def _drop_matching(passed: re.Pattern[str], lines: list[str]) -> list[str]:
    passes = [at for at, line in enumerate(lines) if passed.match(line)]
    if len(passes) <= FEW_PASSES:
        return lines
    # unittest puts the name of a test that has a docstring on a line of its own.
    gone = {*passes, *(at - 1 for at in passes if at and _is_unittest_name(lines[at - 1]))}
    # Passes that lie far apart belong to different runs, and each run gets its own count.
    counts: Counter[int] = Counter()
    first = passes[0]
    for before, at in pairwise([first, *passes]):
        first = at if at - before > _NEARBY_LINES else first
        counts[first] += 1
    return [
        f"[{counted(counts[at], 'line')} of passing tests]" if at in counts else line
        for at, line in enumerate(lines)
        if at in counts or at not in gone
    ]


def _passes(pattern: str) -> Callable[[list[str]], list[str]]:
    return partial(_drop_matching, re.compile(pattern))


_drop_ticks = _passes(r" *+(?:[✓√✔]|PASS) ")

_RUNNERS = (
    _Runner(  # pytest
        re.compile(
            r"\n(?:=+ (?:test session starts|short test summary info|FAILURES|ERRORS) =+\n"
            r"|[^\s:]++::.{1,300} PASSED +\[ *\d+%\]\n|FAILED [^\s:]++::)"
        ),
        drop_pytest_passes,
        re.compile(r"_+ (?!_ )(.+) _+$"),
        re.compile(r"=+ .* =+$"),
    ),
    _Runner(  # unittest
        re.compile(r"\n(?:Ran \d+ tests? in |test\w* \([\w.]+\) \.\.\. ok\n)"),
        _passes(r".* \.\.\. ok$"),
        re.compile(r"(?:FAIL|ERROR): (.+)"),
        re.compile(r"={70}$|Ran \d+ tests? in "),
    ),
    _Runner(  # cargo test and nextest
        re.compile(r"\n(?:running \d+ tests\n|test result: | +Starting \d+ tests across )"),
        _passes(r"test .* \.\.\. ok$| +PASS \["),
        re.compile(r"---- (.+) stdout ----$"),
        re.compile(r"failures:$|test result: "),
    ),
    _Runner(  # jest
        re.compile(r"\nTests: +\d"),
        _drop_ticks,
        re.compile(r"  ● (.+)"),
        re.compile(r" ?(?:PASS|FAIL) |Test Suites: |Summary of all failing tests"),
    ),
    _Runner(  # vitest
        re.compile(r"\n ++Tests  +\d"),
        _drop_ticks,
        re.compile(r" FAIL  (.+)"),
        re.compile(r"⎯| Test Files "),
    ),
    _Runner(  # mocha
        re.compile(r"\n ++\d+ passing "),
        _drop_ticks,
        re.compile(r"  (\d+\) .+)"),
        re.compile(r"\S| ++\d+ passing "),
    ),
    _Runner(  # node --test
        re.compile(r"\nℹ tests \d"),
        _drop_ticks,
        re.compile(r" *+✖ (.+)"),
        re.compile(r"\S| *+[✔▶﹣] "),
    ),
    _Runner(  # TAP
        re.compile(r"\nTAP version \d"),
        drop_tap_passes,
        re.compile(r" *+not ok (\d.*)"),
        re.compile(r"\S| *+(?:ok \d|# Subtest: |1\.\.\d)"),
    ),
    _Runner(re.compile(r"\n(?:=== RUN   |--- (?:PASS|FAIL): )"), drop_go_passes),
)
_ANY_SIGN = re.compile(
    r"\n(?:" + "|".join(runner.sign.pattern.removeprefix(r"\n") for runner in _RUNNERS) + ")"
)

# One command as `set -x` prints it. A quoted argument may span lines.
_TRACED = re.compile(r"^(\++) (?:[^'\\\n]++|\\.|'[^']{0,8000}+'){0,200}+$\n?", re.MULTILINE)
_MIN_NESTED_TRACE = 10


def is_test_run(text: str) -> bool:
    return _run_start(text) is not None


def shorten_test_run(text: str) -> str:
    if not is_test_run(text):
        return text
    lines, padded = text.split("\n"), "\n" + text
    for runner in _RUNNERS:
        if runner.sign.search(padded):
            lines = _fold_failures(runner, runner.drop_passes(lines))
    return "\n".join(lines)


def drop_setup_trace(text: str) -> str:
    """Before a test run, a shell trace keeps only the script's own commands, each once."""
    start = _run_start(text) if text.count("\n++") >= _MIN_NESTED_TRACE else None
    if start is None:
        return text
    seen: set[str] = set()

    def shorten(command: re.Match[str]) -> str:
        first, _, rest = command[0].partition("\n")
        if len(command[1]) > 1 or first in seen:
            return ""
        seen.add(first)
        return f"{first} …\n" if rest else command[0]

    return _TRACED.sub(shorten, text[:start]) + text[start:]


def _run_start(text: str) -> int | None:
    sign = _ANY_SIGN.search("\n" + text)
    # A run inside a fence or a string is part of a document or of source code.
    if not sign or any(text.count(quote, 0, sign.start()) % 2 for quote in ("```", '"""')):
        return None
    return sign.start()


def _fold_failures(runner: _Runner, lines: list[str]) -> list[str]:
    if not runner.title or not runner.end:
        return lines
    failures = Failures()
    out: list[str] = []
    title: str | None = None
    body: list[str] = []
    for line in lines:
        heading = runner.title.match(line)
        if title is not None and (heading or runner.end.match(line)):
            out += failures.fold(title, body)
            title, body = None, []
        (out if title is None else body).append(line)
        if heading:
            title = heading[1]
    return out if title is None else out + failures.fold(title, body)
