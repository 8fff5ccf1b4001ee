"""Which result answers which call, and the order in which providers want them."""

import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from offturn.history import tools
from offturn.history.messages import parts
from offturn.history.tools import Call
from offturn.jsonio import Json

NO_RESULT = "[No result arrived for this call.]"
LATE_RESULT = "[The result of an earlier tool call has arrived:]"

_NOT_IN_ANTHROPIC_IDS = re.compile(r"[^A-Za-z0-9_-]")

Place = tuple[int, int]
"""A message's index, and the index of a call or result within it."""


class Placed(NamedTuple):
    message: Json
    source: int | None
    """The index of the message that it was made from, if there is one."""
    results: tuple[Place, ...] = ()


class Exchanges:
    """Agents reuse ids, so a result belongs to the nearest message before it with its id."""

    def __init__(self, messages: Sequence[Json], *, awaited: Collection[str] = ()) -> None:
        """`awaited` are the ids of open calls that came before these messages."""
        self._messages, self._awaited = messages, awaited
        self.calls = [tools.calls(message) for message in messages]
        self.results = [tools.results(message) for message in messages]
        self.answer_to: dict[Place, Place] = {}
        """Each call's first result."""
        self.call_of: dict[Place, Place] = {}
        """The call of each first result, and of each that follows a `running` one."""
        self._waiting: dict[tuple[str, str], deque[Place]] = {}
        for index, made in enumerate(self.calls):
            self._waiting.update({(call.shape, call.id): deque() for call in made})
            for number, call in enumerate(made):
                self._waiting[call.shape, call.id].append((index, number))
            for number, result in enumerate(self.results[index]):
                if waiting := self._waiting.get((result.shape, result.call_id)):
                    self.call_of[index, number] = waiting[0]
                    self.answer_to.setdefault(waiting[0], (index, number))
                    if not result.running:
                        waiting.popleft()

    def call_for(self, result: Place) -> Call | None:
        place = self.call_of.get(result)
        return place and self.calls[place[0]][place[1]]

    def open_ids(self) -> list[str]:
        """The calls for which a result may still come."""
        return [id for (_, id), waiting in self._waiting.items() if waiting]

    def boundaries(self) -> list[int]:
        """Each count of leading messages that parts no call from its result, from 0 to all."""
        reach = list(range(len(self.calls)))
        for (call, _), (result, _) in self.answer_to.items():
            reach[call] = max(reach[call], result)
        found, furthest = [0], 0
        for index, last in enumerate(reach):
            furthest = max(furthest, last)
            if furthest == index:
                found.append(index + 1)
        return found

    def arranged(self) -> Iterator[Placed]:
        """The messages with each call's result right behind it, and no result without a call."""
        named = self._with_usable_ids()
        items = [tools.result_items(message) for message in self._messages]
        answers: dict[int, list[Place]] = {}
        for call, result in self.answer_to.items():
            answers.setdefault(call[0], []).append(result)

        def item(result: Place) -> Json:
            index, number = self.call_of[result]
            return tools.answering(items[result[0]][result[1]], named[index][number])

        absorbed = None
        for index, message in enumerate(self._messages):
            if index == absorbed:
                continue
            if not named[index]:
                later = self._later_results(index)
                if not self.results[index]:
                    yield Placed(message, index)
                elif content := [*map(item, later), *self._own_parts(index)]:
                    fields = message if message["role"] == "user" else {"role": "user"}
                    yield Placed({**fields, "content": content}, index, later)
                continue
            renamed = named[index] != self.calls[index]
            yield Placed(tools.with_calls(message, named[index]) if renamed else message, index)
            replies = [(item(result), (result,)) for result in answers.get(index, ())]
            stand_ins = [
                tools.stand_in(call, NO_RESULT)
                for number, call in enumerate(named[index])
                if (index, number) not in self.answer_to
            ]
            if named[index][0].shape == "openai":
                yield from (Placed(reply, places[0][0], places) for reply, places in replies)
                yield from (Placed(reply, None) for reply in stand_ins)
                continue
            blocks = [*(reply for reply, _ in replies), *stand_ins]
            first = tuple(answers.get(index, ()))
            if first and first[0][0] == index + 1:
                absorbed, later = index + 1, self._later_results(index + 1)
                blocks += [*map(item, later), *self._own_parts(absorbed)]
                yield Placed(
                    {**self._messages[absorbed], "content": blocks}, absorbed, first + later
                )
            else:
                yield Placed({"role": "user", "content": blocks}, None, first)

    def _later_results(self, index: int) -> tuple[Place, ...]:
        places = ((index, number) for number in range(len(self.results[index])))
        return tuple(
            p for p in places if p in self.call_of and self.answer_to[self.call_of[p]] != p
        )

    def _own_parts(self, index: int) -> list[Json]:
        """What a message says beside its results, and as text those whose call is out of sight."""
        own = tools.without_results(self._messages[index])
        late = [
            {"type": "text", "text": f"{LATE_RESULT}\n{result.text}"}
            for number, result in enumerate(self.results[index])
            if result.call_id in self._awaited and (index, number) not in self.call_of
        ]
        return [*late, *(parts(own) if own else ())]

    def _with_usable_ids(self) -> list[list[Call]]:
        """Anthropic wants an id to be unique in the request; OpenAI only in its message."""
        anywhere: dict[str, int] = {}
        named: list[list[Call]] = []
        for made in self.calls:
            named.append([])
            here: dict[str, int] = {}
            for call in made:
                id, uses = call.id, here
                if call.shape == "anthropic":
                    id, uses = _NOT_IN_ANTHROPIC_IDS.sub("_", id) or "call", anywhere
                while id in uses:
                    uses[id] += 1
                    id = f"{id}_{uses[id]}"
                uses[id] = 1
                named[-1].append(call if id == call.id else call._replace(id=id))
        return named
