"""Puts calls and results in the order that providers demand.

Each call gets a usable id and a result right behind it, and no result is left without its call.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from offturn.jsonio import Json
from offturn.messages.formats import FORMATS, placement, traits
from offturn.messages.formats.conversion import convert, convert_all, system_field
from offturn.messages.formats.repair import sendable
from offturn.messages.formats.tools import write_result
from offturn.messages.message import Message, new_message, parse
from offturn.messages.pairing import Pairing, Place, same_reply
from offturn.messages.parts import Call, Content, Format, Result

NO_RESULT = "[No result arrived for this call.]"
LATE_RESULT = "[The result of an earlier tool call has arrived:]"

_NOTHING = new_message("assistant", None)


class Placed(NamedTuple):
    message: Message
    source: int | None
    """The index of the message that it was made from, if there is one."""
    results: tuple[Place, ...] = ()
    """Where the results in it came from."""


@dataclass
class CallIds:
    """Gives out call ids. Chat needs them unique in a message, and the others in the request."""

    used: dict[str, int] = field(default_factory=dict)
    as_sent: bool = False
    """Keeps every id. The proxy's callers send what their own provider takes, which may be more
    than the format's vendor does.
    """

    def copy(self) -> "CallIds":
        return replace(self, used=dict(self.used))

    def name(self, calls: Sequence[Call]) -> list[Call]:
        if self.as_sent:
            return list(calls)
        named: list[Call] = []
        in_message: dict[str, int] = {}
        for call in calls:
            usable = FORMATS[call.format].usable_id
            used = in_message if traits(call.format).call_ids_may_repeat else self.used
            id = usable(call.id)
            while id in used:
                used[id] += 1
                id = usable(f"{id}_{used[id]}")
            used[id] = 1
            named.append(call if id == call.id else replace(call, id=id))
        return named


class Arrangement:
    """The messages as a provider takes them. One that needs no change is passed on itself."""

    def __init__(
        self,
        messages: Sequence[Message],
        ids: CallIds,
        *,
        open_calls: Collection[str] = (),
        is_end: bool = True,
    ) -> None:
        """`open_calls` are the ids of unanswered calls that a compaction took out of sight."""
        self.pairing = Pairing(messages)
        self._open_calls, self._is_end = open_calls, is_end
        self._unresolved = _unresolved_server_calls(self.pairing)
        self.mended: list[int] = []
        """The indexes of the messages that lost a provider's own call or result."""
        if self._unresolved:
            messages = [self._resolved(each) for each in messages]
            self.mended = [i for i, m in enumerate(messages) if m is not self.pairing.messages[i]]
        self._messages = messages
        self._calls = [ids.name(each.calls) if each.calls else () for each in messages]
        self._answers: dict[int, list[Place]] = {}
        for (index, number), result in self.pairing.answer_to.items():
            if not self._calls[index][number].in_background:
                self._answers.setdefault(index, []).append(result)
        self._moved = {result for results in self._answers.values() for result in results}

    def __iter__(self) -> Iterator[Placed]:
        messages, index = self._messages, 0
        after_reference = False
        while index < len(messages):
            start, index = index, index + 1
            if messages[start].role != "assistant":
                yield from self._unasked(start, keep_orphans=after_reference)
                continue
            index = self._end_of_reply(start)
            after_reference = any(map(placement.refers_to_stored_item, messages[start:index]))
            yield from self._reply(range(start, index))
            for placed in self._results(range(start, index)):
                yield placed
                if placed.source == index and placed.message.role == "user":
                    index += 1

    def results_for_code(self) -> Iterator[Result]:
        """Yields the results that go to running code, which the model never reads."""
        for (index, number), (call_index, call_number) in self.pairing.call_of.items():
            if self._calls[call_index][call_number].from_code:
                yield self._messages[index].results[number]

    def _end_of_reply(self, start: int) -> int:
        messages, end = self._messages, start + 1
        unanswered = False
        while end < len(messages) and (
            same_reply(messages[end - 1], messages[end]) or self._answered_together(end - 1, end)
        ):
            needs_result = any(not call.in_background for call in messages[end - 1].calls)
            unanswered |= needs_result and end - 1 not in self._answers
            # What follows an abandoned call was written after its stand-in result.
            if unanswered and not messages[end].calls:
                break
            end += 1
        return end

    def _answered_together(self, first: int, second: int) -> bool:
        """Whether one message answers both. Anthropic reads such neighbours as a single turn."""
        one, other = self._answers.get(first), self._answers.get(second)
        return bool(one and other and one[0][0] == other[0][0])

    def _resolved(self, message: Message) -> Message:
        changed = placement.without_server_parts(message, self._unresolved)
        return message if changed is message else sendable(changed) or _NOTHING

    def _reply(self, indexes: range) -> Iterator[Placed]:
        kept = [index for index in indexes if self._messages[index] is not _NOTHING]
        while kept and placement.is_reasoning_item(self._messages[kept[-1]]):
            kept.pop()
        for index in kept:
            message = self._messages[index]
            renamed = [
                (old, FORMATS[old.format].change_call(old, new.id, old.arguments))
                for old, new in zip(message.calls, self._calls[index], strict=True)
                if new is not old
            ]
            yield Placed(message.with_parts_changed(renamed) if renamed else message, index)

    def _results(self, indexes: range) -> Iterator[Placed]:
        """Yields the results of a reply's calls, with a stand-in for each that has none."""
        calls = [(call, (i, n)) for i in indexes for n, call in enumerate(self._calls[i])]
        if not calls:
            return
        places = tuple(sorted(place for i in indexes for place in self._answers.get(i, ())))
        stand_ins = [
            write_result(call, NO_RESULT, failed=True)
            for call, place in calls
            if place not in self.pairing.answer_to and not call.in_background
        ]
        if not traits(calls[0][0].format).results_share_a_message:
            for place in places:
                yield Placed(self._with(place[0], self._result(place)), place[0], (place,))
            yield from (Placed(Message(raw), None) for raw in stand_ins)
            return
        blocks, following = [*map(self._result, places), *stand_ins], indexes.stop
        if places and places[0][0] == following and self._messages[following].role == "user":
            later = self._later_results(following)
            blocks += [*map(self._result, later), *self._own_blocks(following)]
            yield Placed(self._with_blocks(following, blocks), following, places + later)
        else:
            yield Placed(new_message("user", blocks), None, places)

    def _unasked(self, index: int, *, keep_orphans: bool) -> Iterator[Placed]:
        """Yields what is left of a message once its first results are behind their calls."""
        message = self._messages[index]
        if not message.results:
            is_last = self._is_end and index == len(self._messages) - 1
            if is_last or not placement.must_be_last(message):
                yield Placed(message, index)
            return
        later = self._later_results(index)
        if message.role == "user":
            if blocks := [*map(self._result, later), *self._own_blocks(index)]:
                yield Placed(self._with_blocks(index, blocks), index, later)
        elif later:
            yield Placed(self._with(index, self._result(later[0])), index, later)
        elif keep_orphans and (index, 0) not in self.pairing.call_of:
            yield Placed(message, index, ((index, 0),))
        elif blocks := self._own_blocks(index):
            yield Placed(new_message("user", blocks), index)

    def _later_results(self, index: int) -> tuple[Place, ...]:
        """Returns the results of a message that have a call, and yet stay where they are."""
        places = ((index, number) for number in range(len(self._messages[index].results)))
        return tuple(p for p in places if p in self.pairing.call_of and p not in self._moved)

    def _result(self, place: Place) -> Json:
        index, number = self.pairing.call_of[place]
        call, result = self._calls[index][number], self._messages[place[0]].results[place[1]]
        if result.format != call.format:
            return write_result(call, result.parts, failed=result.failed)
        return FORMATS[call.format].readdress(result, call)

    def _own_blocks(self, index: int) -> list[Json]:
        """Returns a message's own content, after the text of results whose call is out of sight."""
        message = self._messages[index]
        late = [
            FORMATS[result.format].text_block(f"{LATE_RESULT}\n{result.text}", "user")
            for number, result in enumerate(message.results)
            if result.call_id in self._open_calls and (index, number) not in self.pairing.call_of
        ]
        own = message.without_results
        return [*late, *(part.raw for part in own.content)] if own else late

    def _with(self, index: int, raw: Json) -> Message:
        message = self._messages[index]
        return message if raw == message.raw else message.with_raw(raw)

    def _with_blocks(self, index: int, blocks: list[Json]) -> Message:
        return self._with(index, {**self._messages[index].raw, "content": blocks})


def _unresolved_server_calls(pairing: Pairing) -> set[str]:
    """Returns the ids of the provider's own calls and results that lack their other half.

    A call may wait for its result while only tool results follow it, as after a paused turn. Once
    a person has written again, the provider would refuse it.
    """
    unresolved = set(pairing.orphan_server_results)
    if pairing.open_server_calls:
        spoken = (i for i, each in enumerate(pairing.messages) if interrupts(each))
        last = max(spoken, default=-1)
        unresolved |= {id for id, index in pairing.open_server_calls.items() if index < last}
    return unresolved


def interrupts(message: Message) -> bool:
    """Whether it is a user message that holds more than tool results."""
    return message.role == "user" and message.without_results is not None


def convert_request(
    system: Content, messages: Sequence[Json], format: Format
) -> tuple[Content, list[Json]]:
    """Converts a context that was served in one format into another, with no service at hand."""
    prompts = list(convert(new_message("system", system), format).messages) if system else []
    converted = [message for _, message in convert_all(map(parse, messages), format)]
    body, joins_the_field = [], traits(format).system_messages_join_the_field
    for message in converted:
        if joins_the_field and message.is_system and placement.fits_system_field(message):
            prompts.append(message.with_content(message.content))
        else:
            body.append(message)
    arranged = Arrangement(body, CallIds())
    return system_field(prompts, format), [placed.message.raw for placed in arranged]
