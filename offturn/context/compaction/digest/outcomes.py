"""Reads from a tool's output whether the call failed, and which line says how it went."""

import re

from offturn.context.tokens.sizes import shorten
from offturn.messages import Result, parse_json

_EDGE_CHARACTERS = 6000
_VERDICT_TOKENS = 40

# Tools write these around a command's output, on a line of their own or as a field.
_EXIT_STATUS = re.compile(
    r"^\W{0,3}(?:(?:command|process) (?:exited|finished|failed) with )?"
    r"(?:exit[ _]?(?:code|status)|code|status|returncode)\W{1,3}(-?\d{1,3})\W{0,20}$"
    r'|"(?:exit_?code|returncode)": ?(-?\d{1,3})\b',
    re.IGNORECASE | re.MULTILINE,
)
_OPENS_WITH_ERROR = re.compile(
    r"\s*(?:<tool_use_error>|Traceback \(|(?:\w*error|exception|fatal|failed)\b ?[:!]"
    r"|could not |unable to |failed to )",
    re.IGNORECASE,
)
_TEST_TOTALS = re.compile(
    r"\b\d+ (?:passed|failed|passing|failing|errors?)\b|^(?:OK|FAILED|PASS|FAIL|ok)\b"
    r"|\bBUILD (?:SUCCESS|FAIL)|\bTests run: \d|^\W{0,2}(?:pass|fail) \d+$"
)
_SOME_FAILED = re.compile(
    r"\b[1-9]\d* (?:failed|failing|errors?)\b|^FAIL|BUILD FAIL|^\W{0,2}fail [1-9]"
    r"|\b(?:Failures|Errors): [1-9]"
)
_ERROR_LINE = re.compile(r"\b\w*(?:error|exception|fatal|panic)\b[ \w\[\]]{0,12}:", re.IGNORECASE)


def has_failed(result: Result) -> bool:
    """Whether the result is marked as an error, or says that it is one where a tool would."""
    text = result.text
    if result.failed or _OPENS_WITH_ERROR.match(text):
        return True
    value = parse_json(text) if len(text) < _EDGE_CHARACTERS else None
    if isinstance(value, dict) and (value.get("error") or value.get("success") is False):
        return True
    return bool(_exit_status(text))


def command_failed(result: Result) -> bool:
    """Also counts failing tests, whose exit status a pipe or the tool may have hidden."""
    return has_failed(result) or any(map(_SOME_FAILED.search, _totals(_lines(result.text))))


def counts_tests(output: str) -> bool:
    return bool(_totals(_lines(output)))


def verdict(output: str) -> str:
    """Gives a command's exit status, and its test totals, first error or outer lines."""
    status = _exit_status(output)
    lines = [line for line in _lines(output) if not _EXIT_STATUS.fullmatch(line)]
    errors = [line for line in lines if _ERROR_LINE.search(line)]
    chosen = _totals(lines) or errors[:1] or list(dict.fromkeys([*lines[:1], *lines[-1:]]))
    quoted = " … ".join(shorten(line.strip("= "), _VERDICT_TOKENS) for line in chosen)
    if len(lines) > 1 and len(chosen) == 1:
        quoted = f"… {quoted}"
    return (
        ", ".join(filter(None, ("" if status is None else f"exit {status}", quoted))) or "no output"
    )


def _exit_status(text: str) -> int | None:
    # Further inside, such a line is more likely to be part of a file or a log that was printed.
    for edge in (text[-200:], text[:200]):
        if found := _EXIT_STATUS.search(edge):
            status = int(found[1] or found[2])
            if "exit" in found[0].lower() or "return" in found[0].lower():
                return status
    return None


def _lines(text: str) -> list[str]:
    if len(text) > 2 * _EDGE_CHARACTERS:
        text = f"{text[:_EDGE_CHARACTERS]}\n{text[-_EDGE_CHARACTERS:]}"
    plain = re.sub(r"\x1b\[[\d;]*m", "", text)
    return [" ".join(line.split()) for line in plain.splitlines() if line.strip()]


def _totals(lines: list[str]) -> list[str]:
    """Returns the last lines that count tests. Some runners give passes and failures one each."""
    return [line for line in lines[-12:] if _TEST_TOTALS.search(line)][-2:]
