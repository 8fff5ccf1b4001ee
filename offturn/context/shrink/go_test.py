"""`go test -v` without the tests that passed, or what they printed."""

import re

from offturn.context.shrink.runs import split_after
from offturn.context.shrink.wording import FEW_PASSES

_TURN = re.compile(r"=== (?:RUN|PAUSE|CONT|NAME) +(\S*)")
_VERDICT = re.compile(r" *+--- (PASS|FAIL|SKIP): (\S+)")
_PACKAGE_END = re.compile(r"(?:ok|FAIL) *\t")
_NO_TESTS = re.compile(r"\? +\t.*\[no test files\]$")
# With parallel tests, these may follow the turn of a test that is not to blame.
_CRASH = ("panic: ", "fatal error: ", "WARNING: DATA RACE")


def drop_go_passes(lines: list[str]) -> list[str]:
    if sum("--- PASS: " in line for line in lines) <= FEW_PASSES:
        return lines
    # Test names are unique only within a package.
    return [line for package in split_after(lines, _PACKAGE_END) for line in _shorten(package)]


def _shorten(lines: list[str]) -> list[str]:
    verdicts = [found.groups() for found in map(_VERDICT.match, lines) if found]
    ended = {name for _, name in verdicts}
    # With -count, one name may both pass and fail.
    passed = ended - {name for outcome, name in verdicts if outcome != "PASS"}
    out: list[str] = []
    speaker = named = ""
    running = False
    for line in lines:
        if turn := _TURN.match(line):
            speaker, running = turn[1], True
            if speaker not in ended and line.startswith("=== RUN"):  # It hung or crashed.
                out.append(line)
                named = speaker
        elif verdict := _VERDICT.match(line):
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
