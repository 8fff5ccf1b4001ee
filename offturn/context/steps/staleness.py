"""Finds the results and arguments that an agent has probably finished with.

Age is counted in steps, each of which is one reply of the model, and never in seconds: a person
who returns from lunch carries on with the same work.
"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from offturn.context.entries import HistoryEntry, pairing_from
from offturn.context.history import History
from offturn.context.overlays import Reduction
from offturn.context.settings import ContextSettings
from offturn.context.steps.truncate import LONG_TOKENS, without_long_arguments
from offturn.context.tokens.sizes import parts_tokens, text_tokens, value_tokens
from offturn.messages import Call, Message, cached_on_message, kinds
from offturn.messages.outcomes import change_failed, has_failed
from offturn.messages.tool_calls import CallInfo, info_of

_FRESH_STEPS = 10
# A fetch costs a whole request however little it brings back, so small things are kept longer:
# for as many more steps as it takes to read this many tokens of them.
_FETCH_TOKENS = 1000
_SUPERSEDED_STEPS = 2
_WORKING_STEPS = 10
"""The latest read of a file stays until the agent has left that file alone for this long."""
_EXAMPLE_TOKENS = 2000
"""Each tool keeps its latest call of up to this size whole, since models imitate their calls."""


class Place(NamedTuple):
    """One call or one result of an entry."""

    entry: HistoryEntry
    number: int


class Stale(NamedTuple):
    """One result, or the long arguments of the call that it answers."""

    call: Place
    result: Place
    is_result: bool
    tokens: int
    steps: float
    """For how many steps it has been stale."""
    is_outdated: bool
    """Whether a later text of its file, or a later run of its command, takes its place."""

    @property
    def position(self) -> int:
        """The position of the first message that changes when it is set aside."""
        return (self.result if self.is_result else self.call).entry.position


class _Call(NamedTuple):
    call: Call
    info: CallInfo
    identity: tuple[str, str]
    """Two calls with the same identity ask for the same thing."""
    long_tokens: int
    """The size of the arguments that could be set aside."""
    sets_plan: bool


class _Text(NamedTuple):
    age: int
    tokens: float

    def covers(self, tokens: int) -> bool:
        """Returns false for a much shorter read, which was cut off, failed or only points back."""
        return 2 * self.tokens >= tokens


def find_stale(history: History, settings: ContextSettings, *, ahead: int = 0) -> list[Stale]:
    """Returns what is not yet set aside and is stale `ahead` steps from now, newest first.

    It looks no further ahead than leaves the latest half of the fresh steps alone.
    """
    entries = history.tail
    start = next((i for i, each in enumerate(entries) if _is_reducible(each.reduced)), len(entries))
    pairing, first = pairing_from(entries, start)
    later = _Later(age=min(ahead, _FRESH_STEPS // 2))
    found: list[Stale] = []
    for index in reversed(range(start, len(entries))):
        entry = entries[index]
        for number in reversed(range(len(entry.results))):
            called = pairing.call_of.get((index - first, number))
            if called and not pairing.is_exact((index - first, number)):
                call = Place(entries[first + called[0]], called[1])
                found += later.result(call, Place(entry, number))
        for number in range(len(entry.message.calls)):
            answer = pairing.answer_to.get((index - first, number))
            if answer and not pairing.is_exact(answer):
                result = Place(entries[first + answer[0]], answer[1])
                found += later.arguments(Place(entry, number), result)
        # In the Responses format one reply is several items.
        if entry.message.role == "assistant" and entries[index - 1].message.role != "assistant":
            later.age += 1
    return [each for each in found if _call_at(each.call).info.tool not in settings.exempt_tools]


def _call_at(place: Place) -> _Call:
    return _calls(place.entry.message)[place.number]


@cached_on_message
def _calls(message: Message) -> list[_Call]:
    found = []
    for call in message.calls:
        arguments = call.parsed()
        info = info_of(call)
        long = value_tokens(arguments) - value_tokens(without_long_arguments(call))
        identity = call.name, info.command or repr(arguments)
        found.append(_Call(call, info, identity, long, bool(kinds.plan_in(call))))
    return found


@cached_on_message
def _result_tokens(message: Message) -> list[int]:
    return [parts_tokens(result.parts) for result in message.results]


@cached_on_message
def _is_reducible(message: Message) -> bool:
    sizes = [*_result_tokens(message), *(call.long_tokens for call in _calls(message))]
    return any(size >= LONG_TOKENS for size in sizes)


class _Later:
    """What the agent did after the entry that is being judged. Entries come newest first."""

    def __init__(self, age: int) -> None:
        self.age = age
        self._calls: dict[tuple[str, str], _Text] = {}
        """The next answer to each call."""
        self._shown: dict[str, _Text] = {}
        """The next whole text of each file, whether it was read or written."""
        self._touched: dict[str, int] = {}
        self._read: set[str] = set()
        self._plans: dict[str, int] = {}
        """The age of the next plan that each tool set."""
        self._has_example: set[str] = set()
        self._pointed_to: set[str] = set()

    def result(self, called: Place, place: Place) -> Iterator[Stale]:
        """Yields the result if it is stale, and notes what it shows."""
        call, (entry, number) = _call_at(called), place
        info, overlay, result = call.info, entry.overlay.results.get(number), entry.results[number]
        tokens = _result_tokens(entry.reduced)[number] - text_tokens(
            overlay.note if overlay else ""
        )
        whole_tokens = overlay.tokens_before if overlay else tokens
        superseded, again = self._replaced(info, whole_tokens), self._calls.get(call.identity)
        if again and (again.covers(whole_tokens) or not info.only_reads):
            superseded = again.age
        steps = self._overdue(whole_tokens if entry.points_to else tokens, superseded)
        for read in info.reads:
            if superseded is None and read.path not in self._read:
                steps = min(steps, self._touched.get(read.path, self.age) - _WORKING_STEPS)
        is_large = tokens >= LONG_TOKENS or bool(overlay and overlay.points_to)
        is_gone = overlay is not None and overlay.reduction is Reduction.SET_ASIDE
        is_needed = entry.ref(number) in self._pointed_to or entry.message.is_pinned
        if steps >= 0 and is_large and not (is_gone or is_needed or _must_stay(call, place)):
            # Any other repeated call may be a poll or the next page, which adds to the last.
            is_outdated = superseded is not None and bool(info.command or _paths(info))
            yield Stale(called, place, True, tokens, steps, is_outdated)
        elif overlay:
            self._pointed_to.update(overlay.points_to)
        if not result.failed:
            self._calls[call.identity] = _Text(self.age, whole_tokens)
            self._read.update(read.path for read in info.reads)
            if info.only_reads and len(info.reads) == 1 and not info.reads[0].part:
                self._shown[info.reads[0].path] = _Text(self.age, whole_tokens)
        for path in _paths(info):
            self._touched.setdefault(path, self.age)

    def arguments(self, place: Place, answer: Place) -> Iterator[Stale]:
        """Yields the call's long arguments if they are stale, and notes what they show."""
        call, (entry, number) = _call_at(place), place
        info, tokens = call.info, _calls(entry.reduced)[number].long_tokens
        result = answer.entry.results[answer.number]
        superseded = self._plans.get(info.tool) if call.sets_plan else self._replaced(info, tokens)
        is_example = info.tool not in self._has_example and tokens <= _EXAMPLE_TOKENS
        # A person's answer means nothing without its question.
        stays = (
            is_example or kinds.asks_person(info.tool) or (call.sets_plan and superseded is None)
        )
        stays = stays or call.call.has_fixed_arguments or entry.message.is_pinned
        if tokens and not stays and (steps := self._overdue(tokens, superseded)) >= 0:
            yield Stale(place, answer, False, tokens, steps, superseded is not None)
        if is_example:
            self._has_example.add(info.tool)
        if call.sets_plan and not has_failed(result):
            self._plans[info.tool] = self.age
        for change in info.changes:
            if change.whole and call.long_tokens and not change_failed(result):
                self._shown[change.path] = _Text(self.age, inf)

    def _replaced(self, info: CallInfo, tokens: int) -> int | None:
        """Returns the age of a later text that shows all of this call's files, if any."""
        paths = _paths(info) if info.only_reads or not info.command else []
        shown = [self._shown.get(path) for path in paths]
        ages = [each.age for each in shown if each and each.covers(tokens)]
        return min(ages) if paths and len(ages) == len(paths) else None

    def _overdue(self, tokens: int, superseded: int | None) -> float:
        """Returns for how many steps a text has been stale, which is negative while it is fresh."""
        by_age = self.age - _FRESH_STEPS - _FETCH_TOKENS / max(1, tokens)
        return by_age if superseded is None else max(by_age, superseded - _SUPERSEDED_STEPS)


def _must_stay(call: _Call, place: Place) -> bool:
    """Returns true if the result is more than output, beyond a reminder that its note can keep."""
    result = place.entry.results[place.number]
    passages = kinds.result_passages(call.call, result)
    return 2 * sum(len(each.text) for each in passages) > len(result.text)


def _paths(info: CallInfo) -> list[str]:
    return [each.path for each in info.reads] + [each.path for each in info.changes]
