"""Works out which result answers which call, and where a history may be cut."""

from collections import deque
from collections.abc import Iterable

from offturn.messages.formats import traits
from offturn.messages.message import Message
from offturn.messages.parts import Call, Opaque

Place = tuple[int, int]
"""The index of a message, and the number of a call or a result within it."""


class Pairing:
    """Pairs the calls and results in a list of messages, which may grow.

    Agents reuse ids, so a result belongs to the nearest message before it that has its id.
    """

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.messages: list[Message] = []
        self.answer_to: dict[Place, Place] = {}
        """The first result of each call."""
        self.call_of: dict[Place, Place] = {}
        """The call of each first result, and of each that follows a `running` one."""
        self.open_server_calls: dict[str, int] = {}
        """The index of each call to a provider's own tool that has no result yet, by its id."""
        self.orphan_server_results: list[str] = []
        """The ids of the results of such tools whose call is not among these messages."""
        self._waiting: dict[str, deque[Place]] = {}
        self._reach: list[int] = []
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        index = len(self.messages)
        self._reach.append(index)
        if index and same_reply(self.messages[-1], message):
            self._reach[index - 1] = index
        self.messages.append(message)
        if message.calls:
            self._waiting.update({call.id: deque() for call in message.calls})
        for number, call in enumerate(message.calls):
            self._waiting[call.id].append((index, number))
        for number, result in enumerate(message.results):
            if waiting := self._waiting.get(result.call_id):
                place = self.call_of[index, number] = waiting[0]
                if self.answer_to.setdefault(place, (index, number)) == (index, number):
                    self._reach[place[0]] = index
                if not result.running:
                    waiting.popleft()
        for part in message.parts:
            if isinstance(part, Opaque):
                if part.closes in self.open_server_calls:
                    self._reach[self.open_server_calls.pop(part.closes)] = index
                elif part.closes:
                    self.orphan_server_results.append(part.closes)
                if part.opens:
                    self.open_server_calls[part.opens] = index

    def call_for(self, result: Place) -> Call | None:
        """Returns the call that a result answers, if it is among these messages."""
        place = self.call_of.get(result)
        return place and self.messages[place[0]].calls[place[1]]

    def is_exact(self, result: Place) -> bool:
        """Whether a result must be served unchanged, as one that goes to running code must."""
        call = self.call_for(result)
        return self.messages[result[0]].results[result[1]].exact or bool(call and call.from_code)

    def open_ids(self) -> list[str]:
        """Returns the ids of the calls for which a result may still come."""
        return [id for id, waiting in self._waiting.items() if waiting]

    def boundaries(self, *, whole: bool = False) -> list[int]:
        """Returns each count of leading messages after which the history may be cut, from 0 up.

        A cut never parts a call from its result, whoever runs the tool, nor the items of a reply.
        It may come before the results that follow a `running` one, unless `whole` is set.
        """
        reach = list(self._reach)
        for (result, _), (call, _) in self.call_of.items() if whole else ():
            reach[call] = max(reach[call], result)
        found, furthest = [0], 0
        for index, last in enumerate(reach):
            furthest = max(furthest, last)
            if furthest == index:
                found.append(index + 1)
        return found


def same_reply(earlier: Message, later: Message) -> bool:
    """Whether two neighbours are items of one reply, as the Responses format writes them."""
    if not earlier.role == later.role == "assistant":
        return False
    return any(traits(each.format).reply_is_several_items for each in (earlier, later))
