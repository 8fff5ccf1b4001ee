"""pytest's lines for single tests: failures are named once, the rest are counted."""

import re
from collections import Counter
from dataclasses import dataclass

from offturn.context.shrink.runs import split_after
from offturn.context.shrink.wording import FEW_PASSES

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


@dataclass(frozen=True)
class _Result:
    name: str
    outcome: str
    why: str
    in_summary: bool


def drop_pytest_passes(lines: list[str]) -> list[str]:
    # A test may fail in one run and pass in the next.
    return [line for run in split_after(lines, _TOTALS) for line in _shorten(run)]


def _shorten(lines: list[str]) -> list[str]:
    results = [_result(line) for line in lines]
    known = [result for result in results if result]
    names = {result.name for result in known}
    quiet = {result.name: result for result in reversed(known) if result.outcome not in _FAILING}
    keep_quiet = len(quiet) <= FEW_PASSES
    summary: dict[str, list[_Result]] = {}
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


def _result(line: str) -> _Result | None:
    if "::" not in line:
        return None
    if match := _SUMMARY.match(line):
        return _Result(match["name"], match["outcome"], _why(match), not match["worker"])
    if len(line) < _MAX_LINE and (match := _PROGRESS.match(line)):
        return _Result(match["name"], match["outcome"], _why(match), in_summary=False)
    return None


def _why(match: re.Match[str]) -> str:
    """A reason that the terminal's width cut down to a few letters says nothing."""
    why = match["why"] or ""
    return "" if why.endswith(("...", "...)")) and len(why) < 12 else why


def _counts(results: list[_Result]) -> list[str]:
    """Passes by file and skips by reason, or just by outcome when there are too many of those."""
    counts = Counter(
        f"PASSED in {r.name.partition('::')[0]}" if r.outcome == "PASSED" else r.outcome + r.why
        for r in results
    )
    if len(counts) > _MAX_COUNTS:
        counts = Counter(result.outcome for result in results)
    return [f"[{count} {what}]" for what, count in counts.items()]
