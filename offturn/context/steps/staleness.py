"""Finds the results and arguments that an agent has probably finished with.

Age is counted in steps, each of which is one reply of the model, and never in seconds: a person
who returns from lunch carries on with the same work.
"""

import re
from collections.abc import Callable, Iterator
from math import inf
from typing import Any, NamedTuple

from offturn.context.entries import WindowEntry, pairing_from
from offturn.context.settings import ContextSettings
from offturn.context.tokens.sizes import parts_tokens, value_tokens
from offturn.context.views import Reduction
from offturn.context.window import Window
from offturn.jsonio import Json
from offturn.messages import Message, cached_on_message
from offturn.messages.kinds import asks_person
from offturn.messages.outcomes import has_failed
from offturn.messages.tool_calls import CallInfo, describe_call

SMALLEST_TOKENS = 50
"""Anything shorter costs little more than the note that would replace it."""

_FRESH_STEPS = 12
# A fetch costs a whole request however little it brings back, so small things are kept longer:
# for as many more steps as it takes to read this many tokens of them.
_FETCH_TOKENS = 2000
_SUPERSEDED_STEPS = 2
_DEEPEST = 5
_WORKING_STEPS = 10
"""The latest read of a file stays until the agent has left that file alone for this long."""
_EXAMPLE_TOKENS = 500
"""Up to this size, the latest call of each tool stays, since models imitate their own calls."""

# Agents read their standing instructions from these files, and would not know to fetch them again.
_holds_instructions = re.compile(r"(?i)(?:^|[/\\])(?:agents|claude|gemini|skill)\.md$").search


class Stale(NamedTuple):
    """One result, or the long arguments of one call."""

    entry: WindowEntry
    number: int
    call: CallInfo
    tokens: int
    steps: float
    """For how many steps it has been stale."""
    is_outdated: bool
    """Whether a later text of its file, or a later run of its command, takes its place."""
    is_result: bool = False


class _Call(NamedTuple):
    info: CallInfo
    identity: tuple[str, str]
    """Two calls with the same identity ask for the same thing."""
    long_tokens: int
    """The size of the values in its arguments that are long enough to set aside."""


class _Text(NamedTuple):
    age: int
    tokens: float

    def covers(self, tokens: int) -> bool:
        """A much shorter read was cut off, failed, or only says that the file has not changed."""
        return 2 * self.tokens >= tokens


def find_stale(window: Window, settings: ContextSettings) -> list[Stale]:
    """Returns what is stale and not yet set aside, newest first."""
    entries = window.tail
    start = next((i for i, each in enumerate(entries) if _is_reducible(each.reduced)), len(entries))
    pairing, first = pairing_from(entries, start)
    later = _Later()
    found: list[Stale] = []
    for index in reversed(range(start, len(entries))):
        entry = entries[index]
        for number in reversed(range(len(entry.results))):
            place = pairing.call_of.get((index - first, number))
            if place and not pairing.is_exact((index - first, number)):
                call = _calls(pairing.messages[place[0]])[place[1]]
                found += later.result(entry, number, call)
        for number, call in enumerate(_calls(entry.message)):
            if not entry.message.calls[number].from_code:
                found += later.arguments(entry, number, call)
        # In the Responses format one reply is several items.
        if entry.message.role == "assistant" and entries[index - 1].message.role != "assistant":
            later.age += 1
    return [each for each in found if each.call.tool not in settings.exempt_tools]


def with_long_values(arguments: Json, change: Callable[[Any], object], depth: int = 0) -> Json:
    """Returns the arguments with `change` applied to each string or list that is long."""

    def changed(value: Any) -> object:
        if isinstance(value, dict) and depth < _DEEPEST:
            return with_long_values(value, change, depth + 1)
        is_long = isinstance(value, str | list) and value_tokens(value) >= SMALLEST_TOKENS
        return change(value) if is_long else value

    return {name: changed(value) for name, value in arguments.items()}


@cached_on_message
def _calls(message: Message) -> list[_Call]:
    found = []
    for call in message.calls:
        arguments = call.parsed()
        info = describe_call(call.name, arguments)
        long: list[object] = []
        with_long_values(arguments, long.append)
        long_tokens = sum(map(value_tokens, long))
        found.append(_Call(info, (call.name, info.command or repr(arguments)), long_tokens))
    return found


@cached_on_message
def _result_tokens(message: Message) -> list[int]:
    return [parts_tokens(result.parts) for result in message.results]


@cached_on_message
def _is_reducible(message: Message) -> bool:
    sizes = [*_result_tokens(message), *(call.long_tokens for call in _calls(message))]
    return any(size >= SMALLEST_TOKENS for size in sizes)


class _Later:
    """What the agent did after the entry that is being judged. Entries come newest first."""

    def __init__(self) -> None:
        self.age = 0
        self._calls: dict[tuple[str, str], _Text] = {}
        """The next answer to each call."""
        self._shown: dict[str, _Text] = {}
        """The next whole text of each file, whether it was read or written."""
        self._touched: dict[str, int] = {}
        self._read: set[str] = set()
        self._written: set[tuple[str, str]] = set()
        """The calls that wrote a whole file, and did not fail."""
        self._tools: set[str] = set()
        self._pointed_to: set[str] = set()

    def result(self, entry: WindowEntry, number: int, call: _Call) -> Iterator[Stale]:
        info, view = call.info, entry.view.results.get(number)
        tokens = _result_tokens(entry.reduced)[number]
        whole_tokens = view.tokens_before if view else tokens
        superseded, again = self._replaced(info, whole_tokens), self._calls.get(call.identity)
        if again and (again.covers(whole_tokens) or not info.only_reads):
            superseded = again.age
        steps = self._overdue(whole_tokens if entry.points_to else tokens, superseded)
        for read in info.reads:
            if superseded is None and read.path not in self._read:
                steps = min(steps, self._touched.get(read.path, self.age) - _WORKING_STEPS)
            if superseded is None and _holds_instructions(read.path):
                steps = -1
        # What these tools return is a person's words or an instruction, and not data.
        if asks_person(info.tool) or info.tool.lower() == "skill":
            steps = -1
        is_large = tokens >= SMALLEST_TOKENS or bool(view and view.points_to)
        is_gone = view is not None and view.reduction is Reduction.SET_ASIDE
        if steps >= 0 and is_large and not is_gone and entry.ref(number) not in self._pointed_to:
            # Any other repeated call may be a poll or the next page, which adds to the last.
            is_outdated = superseded is not None and bool(info.command or _paths(info))
            yield Stale(entry, number, info, tokens, steps, is_outdated, is_result=True)
        elif view:
            self._pointed_to.update(view.points_to)
        if not entry.results[number].failed:
            self._calls[call.identity] = _Text(self.age, whole_tokens)
            self._read.update(read.path for read in info.reads)
            if info.only_reads and len(info.reads) == 1 and not info.reads[0].part:
                self._shown[info.reads[0].path] = _Text(self.age, whole_tokens)
        if any(each.whole for each in info.changes) and not has_failed(entry.results[number]):
            self._written.add(call.identity)
        for path in _paths(info):
            self._touched.setdefault(path, self.age)

    def arguments(self, entry: WindowEntry, number: int, call: _Call) -> Iterator[Stale]:
        info, tokens = call.info, _calls(entry.reduced)[number].long_tokens
        is_example = info.tool not in self._tools and tokens <= _EXAMPLE_TOKENS
        self._tools.add(info.tool)
        if tokens and not (is_example or entry.message.calls[number].has_fixed_arguments):
            superseded = self._replaced(info, tokens)
            if (steps := self._overdue(tokens, superseded)) >= 0:
                yield Stale(entry, number, info, tokens, steps, superseded is not None)
        for change in info.changes:
            if change.whole and call.long_tokens and call.identity in self._written:
                self._shown[change.path] = _Text(self.age, inf)

    def _replaced(self, info: CallInfo, tokens: int) -> int | None:
        """Returns the age of a later text that shows all of this call's files, if any."""
        paths = _paths(info) if info.only_reads or not info.command else []
        shown = [self._shown.get(path) for path in paths]
        ages = [each.age for each in shown if each and each.covers(tokens)]
        return min(ages) if paths and len(ages) == len(paths) else None

    def _overdue(self, tokens: int, superseded: int | None) -> float:
        by_age = self.age - _FRESH_STEPS - _FETCH_TOKENS / max(1, tokens)
        return by_age if superseded is None else max(by_age, superseded - _SUPERSEDED_STEPS)


def _paths(info: CallInfo) -> list[str]:
    return [each.path for each in info.reads] + [each.path for each in info.changes]
