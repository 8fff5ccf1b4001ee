"""Reads server logs of the common formats into entries, and groups those by their message."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from operator import ne

_MIN_ENTRIES = 100  # A shorter log is cheap enough to read whole, numbers and all.
_SAMPLE = 200
_HEAD = 160  # A line's time and level stand within this many characters, unless it is JSON.

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
CALENDAR_WORD = re.compile(rf"\b(?:{_MONTH}|{_DAY})\b")
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?"
# Only loggers put a colon before the milliseconds, and some pad none of the numbers.
_LOGGERS_CLOCK = re.compile(r"(?:\d{8}-|\d{4}-\d\d-\d\d )\d\d?:\d\d?:\d\d?:\d{1,3}\b")
_STAMP = re.compile(
    rf"(?<![\w.])(?:{_LOGGERS_CLOCK.pattern}|"
    rf"(?:\d{{2,4}}[-/.]\d\d(?:[-/.]\d\d)?[T ]|\d\d[/ ]{_MONTH}[/ ]\d{{4}}[: ]"
    rf"|(?:{_DAY} )?{_MONTH} [ \d]?\d |[IWEF]\d{{4}} )?{_CLOCK}"
    r"|\d{4}-\d\d-\d\d-\d\d\.\d\d\.\d\d(?:\.\d+)?|^\d{6} \d{6}"
    r"|^1\d{9}(?:\.\d{3,9}|\d{3})?(?= \[?[A-Z]{4})"
    r"|(?:(?<=\"ts\":)|(?<=\"time\":)|(?<=\"timestamp\":)) ?\d{10,13}(?:\.\d+)?)"
)
_ERRORS = "ERROR|ERR|FATAL|CRITICAL|CRIT|SEVERE|PANIC|ALERT|EMERG"
_LEVELS = rf"{_ERRORS}|WARNING|WARN|NOTICE|INFO|DEBUG|TRACE|LOG"
# A level that is not in capitals counts after its key, or as the first field after the time.
_BEFORE_LEVEL = r"(?:(?:level|lvl|severity|levelname)\"?[=:] ?\"?|:\d\d[\d.,:Z+-]{0,16}[\t |]+\[?)"
_LEVEL = re.compile(
    rf"\b(?:{_LEVELS})\b"
    rf"|(?i:[\[:](?:{_LEVELS})\]|{_BEFORE_LEVEL}(?:{_LEVELS})\b)|\"level\": ?\d0\b"
)
_LEVEL_FIRST = re.compile(rf"\[(?:{_LEVELS})\] |(?:{_LEVELS}):")
_ERROR = re.compile(
    rf"\b(?:{_ERRORS})\b|^[EF]\d{{4}} |\d [EF] \S|\"level\": ?[56]0\b"
    rf"|(?i:(?:\[|\w:)(?:{_ERRORS})\]|{_BEFORE_LEVEL}(?:{_ERRORS})\b"
    r"|[: ] (?:error|fatal)[: ]|[| ](?:error|fatal): )"
)
_TROUBLE = re.compile(
    "warn|error|exception|fail|fatal|panic|denied|refused|invalid|timed out|timeout|unable|cannot"
    "|could not|killed|segfault|out of memory|corrupt"
)
_INDENTED = re.compile(r"Z?\]? [ \t]++(?!\d)")
_SYSLOG = re.compile(r" \S+ \S[^:]{0,60}: ")
_REDIS = re.compile(r"\d+:[MSCX] ")
_CONTAINER = re.compile(r"[a-z][\w.-]*+ ++\| \[?")
_REQUEST = re.compile(r'"([A-Z]{3,7}) ([^\s?"]*+)\S*+ HTTP/[\d.]+" (\d{3})\b')
_STATUS = re.compile(r"(?:status|[Cc]ode|[Ee]rrno|HTTP/\d\.\d|HTTP)\W{1,3}(\d{1,3})\b(?!\.\d)")
_is_prose = re.compile(r"\S*+ .*?[A-Za-z]{2} [A-Za-z]").match

_DIGITS = re.compile(r"[0-9]+")
_MASKED_NAME = re.compile(r"(?<![\w.#-])[\w.-]*+#[\w.#-]*")
_MASKED_ID = re.compile(r"(?<![\w#])(?=[a-fA-F-]{0,16}+#)[a-fA-Fx#-]{4,80}+(?!\w)")
_ENTRIES_PER_MESSAGE = 25  # With fewer, the messages are too finely told apart to be read.
_FEW_MESSAGES = 20
_CANDIDATES = 24


class Severity(IntEnum):
    ROUTINE = 0
    TROUBLE = 1
    ERROR = 2


@dataclass(slots=True)
class LogEntry:
    """One line of a log, and the lines that belong to it, such as a stack trace."""

    number: int
    line: str
    time: str
    message: str
    detail: list[str] = field(default_factory=list)


def read_log(lines: list[str]) -> tuple[list[str], list[LogEntry]] | None:
    """Returns the lines before the log and its entries, or None if this is not a log."""
    if len(lines) < _MIN_ENTRIES or not _is_log(lines):
        return None
    preamble: list[str] = []
    entries: list[LogEntry] = []
    for number, line in enumerate(lines):
        stamp = _stamp(line)
        if entries and stamp and _continues(line, stamp):
            entries[-1].detail.append(line[stamp.end() :].partition(" ")[2])
        elif stamp or _LEVEL_FIRST.match(line):
            time = stamp[0].strip() if stamp else ""
            entries.append(LogEntry(number, line, time, _message(line, stamp)))
        elif line.strip():
            (entries[-1].detail if entries else preamble).append(line)
    return (preamble, entries) if len(entries) >= _MIN_ENTRIES else None


def has_level(line: str) -> bool:
    return bool(_LEVEL.search(line, 0, 2 * _HEAD))


def has_time(line: str) -> bool:
    return bool(_stamp(line))


def _continues(line: str, stamp: re.Match[str]) -> bool:
    """Returns true if the line is indented after a time that a collector such as Docker added."""
    return stamp.start() <= 1 and bool(_INDENTED.match(line, stamp.end())) and not has_level(line)


def _stamp(line: str) -> re.Match[str] | None:
    if line.startswith("{"):
        return _STAMP.search(line)
    return None if line[:1] in " \t\"'" else _STAMP.search(line, 0, _HEAD)


def _message(line: str, stamp: re.Match[str] | None) -> str:
    if not stamp:
        return line
    before, after = line[: stamp.start()], line[stamp.end() :]
    if before.endswith(" [") and (request := _REQUEST.search(after, 0, 8 * _HEAD)):
        # In an access log, who asked and with which browser makes no new message.
        return f"{request[1]} {request[2]} HTTP {request[3]}"
    return before + after


def _is_log(lines: list[str]) -> bool:
    """Rows of data have times too, and their numbers are their content: a time is not enough."""
    flush_left = [line for line in lines if line[:1].strip()]
    # Neighbours are sampled together, as entries and their stack traces may take turns.
    starts = range(0, len(flush_left), max(5, 5 * len(flush_left) // _SAMPLE))
    sample = [line for start in starts for line in flush_left[start : start + 5]]
    return sum(map(_is_log_line, sample)) > 0.3 * len(sample)


def _is_log_line(line: str) -> bool:
    stamp = _stamp(line)
    if not stamp:
        return bool(_LEVEL_FIRST.match(line))
    if line.startswith("{"):
        return bool(_LEVEL.search(line))
    after = line[stamp.end() : 8 * _HEAD]
    if has_level(line) or _REQUEST.search(after) or _REDIS.match(line):
        return True
    if CALENDAR_WORD.match(stamp[0]) and _SYSLOG.match(after):
        return True
    if _LOGGERS_CLOCK.match(line):
        return True
    leads = stamp.start() <= 1 or bool(_CONTAINER.fullmatch(line, 0, stamp.start()))
    return leads and not re.match(r"\S* ?[,|\t]", after) and bool(_is_prose(after))


def split_at_level(text: str) -> tuple[str, str]:
    """Splits a line at its level, into where and when it was logged and what happened."""
    level = _LEVEL.search(text, 0, _HEAD)
    at = level.start() if level and not text.startswith("{") else 0
    return text[:at], text[at:]


def status(entry: LogEntry) -> str:
    """Returns any HTTP status, exit code or errno, since that changes what the message means."""
    found = _STATUS.search(entry.message)
    return found[1] if found else ""


def severity(entry: LogEntry) -> Severity:
    code = status(entry)
    if _ERROR.search(entry.line) or (len(code) == 3 and code[0] == "5"):
        return Severity.ERROR
    if _TROUBLE.search(entry.message.lower()) or (len(code) == 3 and code[0] == "4"):
        return Severity.TROUBLE
    return Severity.ROUTINE


@dataclass(slots=True)
class Group:
    """Entries that say the same thing. `pattern` is their message with what varies masked."""

    pattern: str
    severity: Severity
    status: str
    detail: str
    entries: list[LogEntry]


def words(message: str) -> list[str]:
    return message.replace('",', '" ').replace(',"', ' "').split()


def group_entries(entries: list[LogEntry]) -> list[Group]:
    """Groups entries by message. Errors that differ in more than numbers and ids stay apart."""
    readable = max(_FEW_MESSAGES, len(entries) // _ENTRIES_PER_MESSAGE)
    groups = _by_digits(entries)
    errors = [group for group in groups if group.severity is Severity.ERROR]
    # A line names its host and request first, and what failed last, so masking starts at the left.
    masks: list[Callable[[str], str]] = [_mask_origin]
    masks += [partial(_MASKED_ID.sub, "#", count=count) for count in (1, 1, 2, 0)]
    for mask in masks:
        if len(errors) > readable:
            errors = _merge(errors, mask)
    others = _merge(
        [group for group in groups if group.severity is not Severity.ERROR], _mask_names
    )
    if len(others) > readable // 2:
        others = _merge_similar(others)
    for group in errors + others:
        group.entries.sort(key=lambda entry: entry.number)
    return sorted(errors + others, key=lambda group: group.entries[0].number)


def _by_digits(entries: list[LogEntry]) -> list[Group]:
    alike: dict[tuple[str, str, str], list[LogEntry]] = {}
    for entry in entries:
        detail = _DIGITS.sub("#", "\n".join(entry.detail)) if entry.detail else ""
        # Google's format puts the level in front of the date, and pino's makes it a number.
        level = entry.line[:1] if entry.time[1:2].isdigit() and entry.time[0] in "EF" else ""
        level += entry.line[9:11] if entry.line.startswith('{"level":') else ""
        alike.setdefault((_DIGITS.sub("#", entry.message), detail, level), []).append(entry)
    groups = []
    for (pattern, detail, _), members in alike.items():
        by_status: dict[str, list[LogEntry]] = {"": members}
        if status(members[0]):
            by_status = {}
            for entry in members:
                by_status.setdefault(status(entry), []).append(entry)
        for code, same in by_status.items():
            groups.append(Group(pattern, severity(same[0]), code, detail, same))
    return groups


def _mask_names(text: str) -> str:
    """Masks every id, address and host name that has a digit in it."""
    return _MASKED_NAME.sub("#", CALENDAR_WORD.sub("#", text))


def _mask_origin(text: str) -> str:
    origin, rest = split_at_level(text)
    return _mask_names(origin) + rest


def _merge(groups: list[Group], mask: Callable[[str], str]) -> list[Group]:
    merged: dict[Hashable, Group] = {}
    for group in groups:
        group.pattern = " ".join(words(mask(group.pattern)))
        group.detail = _MASKED_ID.sub("#", group.detail)
        first = merged.setdefault(
            (group.pattern, group.severity, group.status, group.detail), group
        )
        if first is not group:
            first.entries += group.entries
    return list(merged.values())


def _merge_similar(groups: list[Group]) -> list[Group]:
    """Joins messages of one length that differ in few words, such as a user's name or a path."""
    buckets: dict[Hashable, list[tuple[list[str], Group]]] = {}
    merged = []
    for group in groups:
        own = group.pattern.split()
        bucket = buckets.setdefault((len(own), group.severity, group.status, group.detail), [])
        allowed = max(1, sum(word != "#" for word in own) // 4)
        for at, (other, first) in enumerate(bucket):
            if sum(map(ne, own, other)) <= allowed:
                first.entries += group.entries
                bucket.insert(0, bucket.pop(at))
                break
        else:
            # Comparing with the most recently matched messages only keeps the time linear.
            bucket[:] = [(own, group), *bucket[:_CANDIDATES]]
            merged.append(group)
    return merged
