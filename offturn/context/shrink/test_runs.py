"""Shortens test-runner output to every failing test, each distinct failure once, and the totals."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from offturn.context.shrink.lines import FEW_PASSES, Failures, counted, split_after

_NEARBY_LINES = 25
_is_unittest_name = re.compile(r"\w+ \([\w.]+\)").fullmatch

_OUTCOME = "PASSED|FAILED|ERROR|SKIPPED|XFAIL"
# A name runs to the first space, unless it has parameters, which may hold anything.
_NAME = r"[^\s:]++::[^\s\[]++(?:\[.*?\])?"
_PROGRESS = re.compile(
    rf"(?P<name>{_NAME})(?: <- \S+)? (?P<outcome>{_OUTCOME})(?P<why> \(.*\))? *+(?:\[[ \d%/]+\])?$"
)
_SUMMARY = re.compile(
    rf"(?P<worker>\[gw\d+\] (?:\[[ \d%/]+\] )?)?(?P<outcome>{_OUTCOME}) (?P<name>{_NAME})"
    r"(?P<why> - .*)? ?$"
)
# Without a terminal, pytest may print the marks of a whole run on one line.
_MARKS = re.compile(r"[.sxXFER]{200,}+(?= |$)")
_SECTION = re.compile(r"=+ (.*) =+$")
_TOTALS = re.compile(r"(?:=+ )?\d+ [a-z]+(?:, \d+ [a-z ]+?)* in \d+\.\d+ ?s")
_MAX_LINE = 2000
_MAX_COUNTS = 30
_FAILING = ("FAILED", "ERROR")

_GO_TURN = re.compile(r"=== (?:RUN|PAUSE|CONT|NAME) +(\S*)")
_GO_VERDICT = re.compile(r" *+--- (PASS|FAIL|SKIP): (\S+)")
_PACKAGE_END = re.compile(r"(?:ok|FAIL) *\t")
_NO_TESTS = re.compile(r"\? +\t.*\[no test files\]$")
# With parallel tests, these may follow the turn of a test that is not to blame.
_CRASH = ("panic: ", "fatal error: ", "WARNING: DATA RACE")

# A skipped or unfinished test is `ok` too, with a directive after its name.
_is_tap_pass = re.compile(r" *+ok \d+\b(?!.* # (?i:SKIP|TODO))").match
_is_tap_verdict = re.compile(r" *+(?:not )?ok \d").match


@dataclass(frozen=True)
class _Runner:
    """A test runner, recognised by `sign`. A failure runs from its `title` to the next or `end`."""

    sign: re.Pattern[str]
    drop_passes: Callable[[list[str]], list[str]]
    title: re.Pattern[str] | None = None
    end: re.Pattern[str] | None = None


@dataclass(frozen=True)
class _PytestResult:
    name: str
    outcome: str
    why: str
    in_summary: bool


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


def _drop_pytest_passes(lines: list[str]) -> list[str]:
    # A test may fail in one run and pass in the next.
    return [line for run in split_after(lines, _TOTALS) for line in _shorten_pytest(run)]


def _shorten_pytest(lines: list[str]) -> list[str]:
    results = [_result(line) for line in lines]
    known = [result for result in results if result]
    names = {result.name for result in known}
    quiet = {result.name: result for result in reversed(known) if result.outcome not in _FAILING}
    keep_quiet = len(quiet) <= FEW_PASSES
    summary: dict[str, list[_PytestResult]] = {}
    for failure in known:
        if failure.in_summary and failure.outcome in _FAILING:
            summary.setdefault(failure.name, []).append(failure)

    out: list[str] = []
    section, why = "", ""
    for line, result in zip(lines, results, strict=True):
        if heading := _SECTION.match(line):
            section = heading[1]
        if result is None:
            # xdist announces each test on a line of its own, after a blank one.
            announced = section == "test session starts" and line.rstrip() in names
            if not (announced or (section == "PASSES" and not keep_quiet)):
                out.append(_briefly(line))
        elif result.outcome not in _FAILING:
            if keep_quiet:
                out.append(line)
            elif quiet:
                out += _counts(list(quiet.values())[::-1])
                quiet = {}
        elif result.name not in summary:
            out.append(f"{result.outcome} {result.name}")
        elif result is summary[result.name][0]:
            same = result.why == why and len(why) > 30
            also = "".join(f" (also {r.outcome}{r.why})" for r in summary[result.name][1:])
            out.append(
                f"{result.outcome} {result.name}{' - as above' if same else result.why}{also}"
            )
            why = result.why
    return out


def _briefly(line: str) -> str:
    if marks := _MARKS.match(line):
        counts = (f"{count} '{mark}'" for mark, count in Counter(marks[0]).items())
        return f"[Progress marks: {', '.join(counts)}]{line[marks.end() :]}"
    return "_ _ _" if line.startswith("_ _ _ _") else line


def _result(line: str) -> _PytestResult | None:
    if "::" not in line:
        return None
    if match := _SUMMARY.match(line):
        return _PytestResult(match["name"], match["outcome"], _why(match), not match["worker"])
    if len(line) < _MAX_LINE and (match := _PROGRESS.match(line)):
        return _PytestResult(match["name"], match["outcome"], _why(match), in_summary=False)
    return None


def _why(match: re.Match[str]) -> str:
    """Returns the reason after a test's name, unless the terminal cut it to a few letters."""
    why = match["why"] or ""
    return "" if why.endswith(("...", "...)")) and len(why) < 12 else why


def _counts(results: list[_PytestResult]) -> list[str]:
    """Counts passes by file and skips by reason, or only by outcome if there are too many."""
    counts = Counter(
        f"PASSED in {r.name.partition('::')[0]}" if r.outcome == "PASSED" else r.outcome + r.why
        for r in results
    )
    if len(counts) > _MAX_COUNTS:
        counts = Counter(result.outcome for result in results)
    return [f"[{count} {what}]" for what, count in counts.items()]


def _drop_go_passes(lines: list[str]) -> list[str]:
    if sum("--- PASS: " in line for line in lines) <= FEW_PASSES:
        return lines
    # Test names are unique only within a package.
    return [line for package in split_after(lines, _PACKAGE_END) for line in _shorten_go(package)]


def _shorten_go(lines: list[str]) -> list[str]:
    verdicts = [found.groups() for found in map(_GO_VERDICT.match, lines) if found]
    ended = {name for _, name in verdicts}
    # With -count, one name may both pass and fail.
    passed = ended - {name for outcome, name in verdicts if outcome != "PASS"}
    out: list[str] = []
    speaker = named = ""
    running = False
    for line in lines:
        if turn := _GO_TURN.match(line):
            speaker, running = turn[1], True
            if speaker not in ended and line.startswith("=== RUN"):  # It hung or crashed.
                out.append(line)
                named = speaker
        elif verdict := _GO_VERDICT.match(line):
            speaker, running = verdict[2], False
            if verdict[1] != "PASS":
                out.append(line)
                named = speaker
        elif not _NO_TESTS.match(line):
            if line.startswith(_CRASH) or not (running or line.startswith(" ")):
                speaker = ""
            if speaker not in passed:
                if speaker and speaker != named:
                    out.append(f"=== NAME  {speaker}")
                    named = speaker
                out.append(line)
    if passes := sum(outcome == "PASS" for outcome, _ in verdicts):
        out.insert(len(out) - bool(out and _PACKAGE_END.match(out[-1])), f"[{passes} passed]")
    return out


def _drop_tap_passes(lines: list[str]) -> list[str]:
    passes = sum(bool(_is_tap_pass(line)) for line in lines)
    if passes <= FEW_PASSES:
        return lines
    out: list[str] = []
    after_pass = in_details = counted = False
    for line in lines:
        if _is_tap_verdict(line):
            if out and out[-1].lstrip().startswith("# Subtest: "):
                out.pop()  # The verdict names the test again.
            after_pass, in_details = bool(_is_tap_pass(line)), False
            if not after_pass:
                out.append(line)
            elif not counted:
                out.append(f"[{passes} ok]")
                counted = True
        elif in_details or (after_pass and line.strip() == "---"):
            after_pass, in_details = False, line.strip() != "..."
        else:
            after_pass = False
            out.append(line)
    return out


_drop_ticks = _passes(r" *+(?:[✓√✔]|PASS) ")

_RUNNERS = (
    _Runner(  # pytest
        re.compile(
            r"\n(?:=+ (?:test session starts|short test summary info|FAILURES|ERRORS) =+\n"
            r"|[^\s:]++::.{1,300} PASSED +\[ *\d+%\]\n|FAILED [^\s:]++::)"
        ),
        _drop_pytest_passes,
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
        _drop_tap_passes,
        re.compile(r" *+not ok (\d.*)"),
        re.compile(r"\S| *+(?:ok \d|# Subtest: |1\.\.\d)"),
    ),
    _Runner(re.compile(r"\n(?:=== RUN   |--- (?:PASS|FAIL): )"), _drop_go_passes),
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
    """Keeps only the script's own commands, each once, of a shell trace before a test run."""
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
