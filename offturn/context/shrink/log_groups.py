"""Sorts a log's entries into distinct messages."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from operator import ne

from offturn.context.shrink.log_entries import (
    CALENDAR_WORD,
    LogEntry,
    Severity,
    severity,
    split_at_level,
    status,
)

_DIGITS = re.compile(r"[0-9]+")
_MASKED_NAME = re.compile(r"(?<![\w.#-])[\w.-]*+#[\w.#-]*")
_MASKED_ID = re.compile(r"(?<![\w#])(?=[a-fA-F-]{0,16}+#)[a-fA-Fx#-]{4,80}+(?!\w)")
_ENTRIES_PER_MESSAGE = 25  # With fewer, the messages are too finely told apart to be read.
_FEW_MESSAGES = 20
_CANDIDATES = 24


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
    """In order of first appearance. Errors that differ in more than numbers and ids stay apart."""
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
