"""Takes notes on tool calls: look-ups, actions, changed files, commands and errors."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from offturn.context.compaction.digest.notes import Form, Kind, Note, Notes, forms, subject_of
from offturn.context.compaction.digest.outline import (
    codes,
    field_names,
    identifiers,
    is_anything,
    is_exact,
    is_exact_or_time,
    key_lines,
    outline,
)
from offturn.context.shrink.source import defined_names
from offturn.context.tokens.sizes import shorten, text_tokens
from offturn.jsonio import Json
from offturn.messages import Call, Result, kinds, outcomes, parse_json, readable
from offturn.messages.shell import Command, pipelines
from offturn.messages.tool_calls import CallInfo, describe_call, name_words
from offturn.tool_names import retrieval_tool_name

# These are the priorities of a call's four forms: alone, with its result's identifiers, with
# its exact values too, and with its whole result.
_PRIORITIES = {
    Kind.LOOKUP: (13.0, 13.0, 10.5, 5.0),
    Kind.ACTION: (16.0, 11.0, 10.0, 5.0),
    Kind.COMMAND: (12.0, 8.0, 6.0, 4.0),
    Kind.ERROR: (17.0, 10.0, 8.0, 4.0),
}
_FIRST_OF_ITS_TOOL = (14.0, 14.0, 12.0, 6.5)
_FOR_THE_OPEN_TASK = (13.0, 13.0, 11.0, 6.5)
# Files can be read again, and may have changed since. So it matters which ones the open task has
# read, and hardly at all which names are in them.
_OPEN_READING = (8.0, 3.0, 2.0, 1.0)
_PAST_READING = (4.0, 3.0, 2.0, 1.0)
_PLAN = (24.0, 22.0, 9.0)
_FILE_PRIORITY = 20.0

_FINISHED_ITEM = re.compile(r"(?i)\W*\[(?:x|completed?|done|finished|cancell?ed)\]")

_BRIEF_TOKENS = 30
_MOST_NAMES = 200
_REMEMBERED_CALLS = 12
_READ_CHARACTERS = 20_000
_PARSED_CHARACTERS = 200_000

# In doubt a call counts as an action, because forgetting an effect can make the model repeat it.
_READING_VERBS = frozenset(
    {"get", "list", "search", "find", "lookup", "read", "view", "show", "fetch", "query", "glob"}
    | {"grep", "ls", "describe", "calculate", "think", "scroll", "goto", "output"}
)
_READING_PROGRAMS = frozenset(
    {"grep", "rg", "ls", "find", "wc", "cat", "head", "tail", "sort", "uniq", "tree", "which"}
    | {"cd", "pwd", "echo", "sed", "awk", "cut", "nl", "diff", "stat", "file", "jq"}
)
_FAILED = {Kind.COMMAND: outcomes.command_failed, Kind.FILE: outcomes.change_failed}
_READING_GIT = frozenset({"status", "log", "diff", "show", "blame", "grep", "ls-files"})


class CallNotes:
    """Takes notes on calls in their order, so that one need not repeat what the last ones told."""

    def __init__(self, fullest_tokens: int) -> None:
        self._fullest = fullest_tokens
        self._count = 0
        self._told: dict[tuple[str, str], int] = {}

    def take(
        self,
        call: Call | None,
        result: Result | None,
        passages: Sequence[kinds.Passage],
        *,
        ref: str,
        position: int,
        is_open: bool,
    ) -> Iterator[Note]:
        """Yields the notes on one call. `is_open` says that it serves the task in hand.

        `passages` are the parts of its result that have notes of their own.
        """
        self._count += 1
        name, arguments = (call.name, call.parsed()) if call else ("tool", {})
        info = describe_call(name, arguments)
        kind, subject = _classify(info, arguments)

        def note(kind: Kind, forms: Sequence[Form], subject: str) -> Note:
            return Note(kind=kind, position=position, ref=ref, forms=forms, subject=subject)

        if call and result and outcomes.was_refused(result):
            text = f"{spelled(call, _BRIEF_TOKENS)} was refused by the user"
            yield note(Kind.ERROR, [Form(_FILE_PRIORITY, text)], subject)
            return
        if retrieval_tool_name(name) or (result and _says_nothing_new(kind, result, passages)):
            return
        failed = bool(result and _FAILED.get(kind, outcomes.has_failed)(result))
        if call and not failed and (plan := kinds.plan_in(call)):
            yield note(Kind.PLAN, self._plan_forms(plan.text), plan.subject)
            return
        if result and not failed:
            for change in info.changes:
                yield note(Kind.FILE, [Form(_FILE_PRIORITY, change.path)], change.path)
            if kind is Kind.FILE:
                return
        if kind is not Kind.LOOKUP and (failed or result is None):
            kind = Kind.ERROR
        priorities, texts = self._forms(
            kind, info, arguments, result, failed=failed, is_open=is_open
        )
        if kind is Kind.LOOKUP and (info.only_reads or info.command or "pattern" in arguments):
            priorities = _OPEN_READING if is_open else _PAST_READING
        elif kind is Kind.LOOKUP and is_open:
            priorities = _at_least(priorities, _FOR_THE_OPEN_TASK)
        yield note(kind, forms(priorities, texts), subject)

    def _plan_forms(self, plan: str) -> list[Form]:
        """Returns the start of the plan's open items, all of those, and the whole plan."""
        lines = [line for line in plan.splitlines() if line.strip()]
        still_open = [line for line in lines if not _FINISHED_ITEM.match(line)]
        if finished := len(lines) - len(still_open):
            still_open.append(f"({finished} finished)")
        short, whole = "\n ".join(still_open), "\n ".join(lines)
        return forms(_PLAN, (shorten(short, self._fullest // 2), short, whole))

    def _forms(
        self,
        kind: Kind,
        info: CallInfo,
        arguments: Json,
        result: Result | None,
        *,
        failed: bool,
        is_open: bool,
    ) -> tuple[Sequence[float], list[str]]:
        priorities: Sequence[float] = _PRIORITIES[kind]
        brief, whole = _spelled(info, arguments, max(60, self._fullest // 3))
        if result is None:
            return priorities, [f"{brief} got no result"] * len(priorities)
        text = readable(result.parts)
        value = parse_json(text) if len(text) <= _PARSED_CHARACTERS else None
        about = codes(arguments).partition(" ")[0]
        self._untold(arguments, about)
        if isinstance(value, dict | list) and value:
            # A tool's first result shows the fields that later calls are likely to need.
            is_first = kind is Kind.LOOKUP and self._is_new("tool", info.tool)
            results = self._outlines(value, about, is_first=is_first, is_open=is_open)
            if is_first:
                priorities = _at_least(priorities, _FIRST_OF_ITS_TOOL)
        elif info.only_reads and len(names := defined_names(text)) > 1:
            sizes = _BRIEF_TOKENS, self._fullest // 6, self._fullest // 3
            results = [
                f"… defines {shorten(' '.join(names), max(size, _BRIEF_TOKENS))}" for size in sizes
            ]
        else:
            results = self._quotes(text)
        least = "…" if text.strip() else "no output"
        if info.command and kind is not Kind.LOOKUP:
            least = outcomes.verdict(text)
            if text_tokens(text) < _BRIEF_TOKENS or (outcomes.counts_tests(text) and not failed):
                results = [least] * 3
            else:
                results = [f"{least}; output: {each}" for each in results]
        elif kind is not Kind.LOOKUP and (failed or text_tokens(text) < 2 * _BRIEF_TOKENS):
            least = results[0] = results[1]
        elif info.command and text.strip() and text_tokens(text) < _BRIEF_TOKENS:
            least = results[0]
        arrow = " failed →" if failed else " →"
        calls = (brief, brief, brief, whole)
        return priorities, [
            f"{c}{arrow} {r}" for c, r in zip(calls, (least, *results), strict=True)
        ]

    def _outlines(self, value: Any, about: str, *, is_first: bool, is_open: bool) -> list[str]:
        """Returns three forms of a JSON result. Each that leaves something out ends with `…`."""
        whole = outline(value, is_anything)
        # A short result, such as a status or an error, is all worth keeping.
        if text_tokens(whole) <= _BRIEF_TOKENS:
            return [whole] * 3
        new = self._untold(value, about) if isinstance(value, dict) else value
        # Nobody knows yet which figures the open task turns on, so it keeps its times too.
        figures = outline(new, is_exact_or_time if is_open else is_exact)
        fields = field_names(value) if is_first else []
        written: list[str] = []
        for form in (codes(new), figures, outline(new, is_anything)):
            unshown = " ".join(name for name in fields if name not in form and form is figures)
            marked = (
                form if form == whole else f"{form} … {unshown and f'(also has {unshown})'}".strip()
            )
            # Cutting a fuller form short would lose rows that the one before it shows.
            is_too_long = text_tokens(marked) > self._fullest and written and written[-1] != "…"
            written.append(written[-1] if is_too_long else shorten(marked, self._fullest))
        return written

    def _quotes(self, text: str) -> list[str]:
        """Returns three forms of a text result: its key lines, then its other identifiers."""
        named = [
            name for name in identifiers(text[:_READ_CHARACTERS]) if self._is_new("name", name)
        ]
        quotes = key_lines(text, _BRIEF_TOKENS, 2 * _BRIEF_TOKENS, self._fullest)
        written = []
        for quote, tokens in zip(
            quotes, (_BRIEF_TOKENS, self._fullest // 3, self._fullest), strict=True
        ):
            rest = shorten(", ".join(x for x in named[:_MOST_NAMES] if x not in quote), tokens)
            written.append(f"{quote} (also names {rest})" if rest else quote or "no output")
        return written

    def _untold(self, record: Json, about: str) -> Json:
        """Returns the record without the fields that a recent note has told of the same thing."""
        new = {}
        for key, value in record.items():
            subject, text = "" if codes(value) else about, outline({key: value}, is_anything)
            if not (about or codes(value)) or self._is_new(f"of {subject}", text):
                new[key] = value
        return new

    def _is_new(self, kind: str, text: str) -> bool:
        """Returns true unless a recent note told this. An older one may have found no room."""
        if self._count - self._told.get((kind, text), -_REMEMBERED_CALLS) < _REMEMBERED_CALLS:
            return False
        self._told[kind, text] = self._count
        return True


def spelled(call: Call, tokens: int) -> str:
    """Returns the call on one line, with about `tokens` for its arguments."""
    arguments = call.parsed()
    info = describe_call(call.name, arguments)
    if info.changes and not info.command:
        arguments = {"path": " ".join(each.path for each in info.changes)}
    return _spelled(info, arguments, tokens)[1]


def ref_of_lookup(notes: Notes, call: Call) -> str | None:
    """Returns the ref of the compacted result of the same call, if a note on it is left."""
    arguments = call.parsed()
    _, subject = _classify(describe_call(call.name, arguments), arguments)
    return next((note.ref for note in notes.kept if note.subject == subject), None)


def _says_nothing_new(kind: Kind, result: Result, passages: Sequence[kinds.Passage]) -> bool:
    """Returns true if the whole result is a passage, or only points to an earlier result."""
    is_passage = any(each.text == result.text for each in passages)
    return is_passage or (kind is Kind.LOOKUP and kinds.points_back(result))


def _classify(info: CallInfo, arguments: Json) -> tuple[Kind, str]:
    """Returns the kind of note that a call gets if it succeeds, and that note's subject."""
    if info.command:
        steps = (each for pipeline in pipelines(info.command) for each in pipeline)
        only_looks = all(map(_only_looks, steps)) and not info.changes
        return Kind.LOOKUP if only_looks else Kind.COMMAND, subject_of(info.command)
    if info.changes:
        return Kind.FILE, info.changes[0].path
    words = name_words(info.tool)
    if info.only_reads or words & _READING_VERBS:
        return Kind.LOOKUP, subject_of(f"{info.tool} {arguments}")
    return Kind.ACTION, f"{info.tool} {codes(arguments).partition(' ')[0]}"


def _only_looks(command: Command) -> bool:
    if command.program == "git":
        return bool(command.operands) and command.operands[0] in _READING_GIT
    return command.program in _READING_PROGRAMS


def _spelled(info: CallInfo, arguments: Json, tokens: int) -> tuple[str, str]:
    """Returns the call in a brief form, and in a fuller one of about `tokens`."""
    if info.command:
        command = " ⏎ ".join(filter(None, map(str.strip, info.command.splitlines())))
        return f"`{shorten(command, 2 * _BRIEF_TOKENS)}`", f"`{shorten(command, tokens)}`"
    whole = brief = outline(arguments, is_anything)
    if text_tokens(whole) > _BRIEF_TOKENS:
        exact = codes(arguments)
        brief = shorten(f"{exact} …", _BRIEF_TOKENS) if exact else shorten(whole, 12)
    return f"{info.tool}({brief})", f"{info.tool}({shorten(whole, tokens)})"


def _at_least(priorities: Sequence[float], floors: Sequence[float]) -> list[float]:
    return [max(pair) for pair in zip(priorities, floors, strict=True)]
