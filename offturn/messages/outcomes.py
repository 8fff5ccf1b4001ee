"""Reads from a tool's output whether the call failed or was refused, and how a command ended."""

import re

from offturn.messages.parts import Result, parse_json

_EDGE_CHARACTERS = 6000
_VERDICT_CHARACTERS = 160
_OPENING_CHARACTERS = 200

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
_PERSON = "user|human|operator|benutzer|nutzer|utilisateur|usuario|usuário|utente|пользовател"
_REFUSAL = (
    "rejected|denied|declined|refused|aborted|cancell?ed|interrupted|dismissed|skipped|blocked"
    "|not (?:approved?|allow(?:ed)?|permit(?:ted)?|confirm(?:ed)?)|abgelehnt|verweigert|abgebrochen"
    "|refusé|rejeté|annulé|rechaz\\w+|deneg\\w+|cancel[aoó]\\w*|rejeit\\w+|recus\\w+|rifiutat\\w"
    "|отклон\\w+|отмен\\w+|отказ\\w+|запре\\w+"
)
_REFUSED = re.compile(
    rf"\b(?:{_PERSON})\w*(?: [\w']+){{0,5}} (?:{_REFUSAL}|doesn't want|does not want)\b"
    rf"|\b(?:{_REFUSAL}) (?:by|vom|par|por|pelo|dall|пользовател)[\w' ]{{0,6}}(?:{_PERSON}|ем\b)"
    r"|^\W*permission (?:for this|to use) .{0,80}\bdenied"
    r"|用[户戶].{0,6}(?:拒绝|拒絕|取消)|ユーザー.{0,16}(?:拒否|キャンセル)|사용자.{0,16}(?:거부|취소)"
)
_NAMES_CALL = re.compile(
    r"\b(?:tool|call|edit|write|patch|command|permission|execution|operation|action|change|error"
    r"|proceed|request interrupted|aufruf|änderung|appel|opération|modification|llamada|edición"
    r"|operaci[oó]n|chamada|operação|operazione|вызов|операци|действи|изменени)"
    r"|操作|调用|工具|编辑|ツール|編集|실행|도구"
)
_CLAUSE_END = re.compile(r"(?: this| that| it)?[ 了]*+(?!\w)| (?:with|and|because)\b")
_DONE = re.compile(r'^\W*successfully|"success": ?true')
# A word counts only by itself, and not as a part of a path.
_NOT_DONE = re.compile(
    rf"(?<![\w/.-])(?:{_REFUSAL}|failed|error|fehler|fehlgeschlagen|échec|ошибка|не удалось|cannot"
    r"|can't|could ?n[o']t|unable|not found|no (?:such|match\w*|changes)|read-only|must read"
    r"|(?:is|are) disabled|(?:approved|allowed|applied)\W+false"
    r"|does ?n[o']t (?:exist|match)|not (?:been )?(?:read|applied|executed|written|performed|made))"
    r"(?![\w/-]|\.\w|\W+(?:null|none|false)\b)|失败|失敗|拒绝|拒否|未找到|실패"
)
_ONLY_INTRODUCES = re.compile(
    r"\] Result:\s*$|^\{\s*$"
)  # Cline's heading, or a JSON object's brace.
_NUMBERED = re.compile(r"\d+[\t:→|]")
_FRAME = re.compile(
    r"Script completed|Wall time.*|Output:|OBSERVATION:|Chunk ID: .*|Original token count: .*"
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


def was_refused(result: Result | str) -> bool:
    """Returns true if the output opens by saying that a person refused or stopped the call."""
    line = _opening(result if isinstance(result, str) else result.text)
    if not (found := _REFUSED.search(line)):
        return False
    # "User cancelled the order" is data. A refusal names the call, or is all that a clause says.
    stands_alone = found.start() < len("[the user") and bool(_CLAUSE_END.match(line, found.end()))
    return stands_alone or bool(_NAMES_CALL.search(line))


def has_failed(result: Result) -> bool:
    """Returns true if the result is marked as an error, or says so where a tool would."""
    text = result.text
    if result.failed or _OPENS_WITH_ERROR.match(text) or was_refused(text):
        return True
    value = parse_json(text) if len(text) < _EDGE_CHARACTERS else None
    if isinstance(value, dict) and (value.get("error") or value.get("success") is False):
        return True
    return bool(_exit_status(text))


def change_failed(result: Result) -> bool:
    """Returns true if an edit or a write did not happen. Many tools say so only in plain words."""
    line = _opening(result.text)
    return has_failed(result) or bool(_NOT_DONE.search(line) and not _DONE.search(line))


def command_failed(result: Result) -> bool:
    """Returns true if a command or its tests failed, though a pipe may have hidden the status."""
    return has_failed(result) or any(map(_SOME_FAILED.search, _totals(_lines(result.text))))


def counts_tests(output: str) -> bool:
    return bool(_totals(_lines(output)))


def verdict(output: str) -> str:
    """Returns a command's exit status, and its test totals, first error or outer lines."""
    status = _exit_status(output)
    lines = [line for line in _lines(output) if not _EXIT_STATUS.fullmatch(line)]
    lines = [line for line in lines if not _FRAME.fullmatch(line)]
    errors = [line for line in lines if _ERROR_LINE.search(line)]
    chosen = _totals(lines) or errors[:1] or list(dict.fromkeys([*lines[:1], *lines[-1:]]))
    quoted = " … ".join(_clipped(line.strip("= ")) for line in chosen)
    if len(lines) > 1 and len(chosen) == 1:
        quoted = f"… {quoted}"
    return (
        ", ".join(filter(None, ("" if status is None else f"exit {status}", quoted))) or "no output"
    )


def _opening(text: str) -> str:
    """Returns the first line that says something, in lower case, unless it is a file's."""
    line, _, rest = text[:_OPENING_CHARACTERS].lstrip().partition("\n")
    if _ONLY_INTRODUCES.search(line):
        line = rest.lstrip().partition("\n")[0]
    return "" if _NUMBERED.match(line) else line.lower().replace("’", "'")


def _clipped(line: str) -> str:
    if len(line) <= _VERDICT_CHARACTERS:
        return line
    # Half an identifier would pass for a whole one.
    start = line[:_VERDICT_CHARACTERS]
    return (start.rpartition(" ")[0] or start) + "…"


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
