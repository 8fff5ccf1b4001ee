"""Remembers what each session was last synced with, so that the next sync sends only the rest.

The memory is only a guess. The service checks it, and if it is wrong the whole history is sent.
"""

import marshal
from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from offturn.client.exchange import Exchange, Request, checked_id
from offturn.errors import Conflict, Invalid, TooLarge
from offturn.jsonio import Json
from offturn.messages import check_message, parse
from offturn.messages.hashing import content_hash
from offturn.sized_cache import SizedCache
from offturn.wire.decode import encode
from offturn.wire.replies import Synced

_MEMORY_BYTES = 8 * 2**20
_CHECKPOINTS = 8
"""How many earlier syncs are remembered, so that an edit near the end is cheap too."""
_CHECKPOINT_BYTES = 300
_PROMPTS = ("system", "tools")
_ABOUT_A_CALL = ("usage", "too_long")


@dataclass(frozen=True, slots=True)
class Outline:
    """A history as two small hashes for each message."""

    exact: "array[int]"
    """Hashes of the JSON, which are quick to make. They save working out the others again."""
    meanings: "array[int]"
    """Hashes that ignore cache marks, key order and the like."""

    def __len__(self) -> int:
        return len(self.meanings)

    @property
    def size(self) -> int:
        return 2 * self.exact.itemsize * len(self)

    def first(self, count: int) -> "Outline":
        return Outline(self.exact[:count], self.meanings[:count])

    def begins_with(self, other: "Outline", count: int) -> bool:
        """Says whether the two histories agree on their first `count` messages."""
        return self.meanings[:count] == other.meanings[:count]


@dataclass(frozen=True, slots=True)
class _Checkpoint:
    length: int
    history_id: str
    prompts: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class PendingSync:
    """A sync that has been published, with what is needed to finish it."""

    event: Json
    outline: Outline
    prompts: tuple[int, ...]
    checkpoints: Sequence[_Checkpoint]
    request: Request


class Syncer:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._synced: SizedCache[tuple[Outline, Sequence[_Checkpoint]]] = SizedCache(_MEMORY_BYTES)

    def outline(self, event: Json) -> Outline:
        """Hashes the history of a sync event, and refuses a malformed message."""
        last, _ = self._last(event)
        known = dict(zip(last.exact, last.meanings, strict=True))
        exact = array("q", [_exact(message) for message in event["messages"]])
        meanings = array("q")
        for index, (quick, message) in enumerate(zip(exact, event["messages"], strict=True)):
            meanings.append(known[quick] if quick in known else _meaning(index, message))
        return Outline(exact, meanings)

    async def sync(self, event: Json, outline: Outline, deadline: float) -> Synced:
        return await self.finish(await self.begin(event, outline, deadline))

    async def begin(self, event: Json, outline: Outline, deadline: float) -> PendingSync:
        """Publishes a sync event, without whatever the service is believed to have."""
        last, checkpoints = self._last(event)
        checkpoints = [each for each in checkpoints if outline.begins_with(last, each.length)]
        prompts = tuple(_exact({name: event.get(name)}) for name in _PROMPTS)
        sent = event
        # With the caller's own id, a repeat must have the same body as the first event.
        if checkpoints and "id" not in event:
            base = checkpoints[-1]
            same = [name for at, name in enumerate(_PROMPTS) if prompts[at] == base.prompts[at]]
            sent = {name: value for name, value in event.items() if name not in same}
            sent |= {"after": base.history_id, "messages": event["messages"][base.length :]}
        try:
            request = await self._exchange.begin(sent, deadline)
        except TooLarge:
            if not await self._sync_half(event, outline, sent, deadline):
                raise
            return await self.begin(event, outline, deadline)
        return PendingSync(
            event=event, outline=outline, prompts=prompts, checkpoints=checkpoints, request=request
        )

    async def finish(self, pending: PendingSync) -> Synced:
        """Waits for the reply. If the service's history was not as believed, it sends it all."""
        event, outline, request = pending.event, pending.outline, pending.request
        try:
            synced = Synced.model_validate(await self._exchange.collect(request))
        except Conflict:
            if "after" not in request.fields:
                raise
            self.forget(event["session"])
            return await self.sync(event, outline, request.deadline)
        except TooLarge:  # Only the service knows how many messages an event may have.
            if not await self._sync_half(event, outline, request.fields, request.deadline):
                raise
            return await self.sync(event, outline, request.deadline)
        if synced.history_id:
            checkpoints = [each for each in pending.checkpoints if each.length < len(outline)]
            checkpoints.append(_Checkpoint(len(outline), synced.history_id, pending.prompts))
            remembered = outline, checkpoints[-_CHECKPOINTS:]
            size = outline.size + _CHECKPOINT_BYTES * _CHECKPOINTS
            self._synced.put(checked_id("session", event["session"]), remembered, size=size)
        return synced

    def forget(self, session: str | int) -> None:
        self._synced.discard(checked_id("session", session))

    async def _sync_half(self, event: Json, outline: Outline, sent: Json, deadline: float) -> bool:
        """Syncs the first half of what was too large, and says whether the rest can follow."""
        count = len(outline) - len(sent["messages"]) // 2
        if "id" in event or count == len(outline):
            return False
        part = {name: value for name, value in event.items() if name not in _ABOUT_A_CALL}
        part |= {"messages": event["messages"][:count], "incomplete": True}
        return (await self.sync(part, outline.first(count), deadline)).history_id is not None

    def _last(self, event: Json) -> tuple[Outline, Sequence[_Checkpoint]]:
        found = self._synced.get(checked_id("session", event.get("session")))
        return found or (Outline(array("q"), array("q")), ())


def _exact(value: Json) -> int:
    try:
        # This is several times quicker than JSON. Version 2 gives equal values the same bytes.
        return hash(marshal.dumps(value, 2))
    except ValueError:  # It takes no subclasses, such as a role that is an enum.
        return hash(encode(value))


def _meaning(index: int, message: Json) -> int:
    try:
        return hash(content_hash(parse(check_message(message))))
    except ValueError as error:
        raise Invalid(f"messages.{index}: {error}") from None
