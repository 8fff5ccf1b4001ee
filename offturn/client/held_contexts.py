"""Remembers each session's last context, so that the service sends only what follows it."""

import pickle
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from offturn.client.context import Context
from offturn.jsonio import Json
from offturn.sized_cache import SizedCache

_MAX_BYTES = 32 * 2**20
_OVERHEAD_BYTES = 500
# Contexts full of media have room of their own, so that one of them does not push out all the rest.
_HUGE_BYTES = 8 * 2**20
_MAX_HUGE_BYTES = 64 * 2**20


@dataclass(frozen=True, slots=True)
class _Held:
    """A context in pickled pieces. Callers change what they get, so each needs its own copy."""

    fingerprint: str
    system: bytes
    messages: tuple[bytes, ...]


class HeldContexts:
    def __init__(self) -> None:
        self._cache: SizedCache[_Held] = SizedCache(_MAX_BYTES)
        self._huge: SizedCache[_Held] = SizedCache(_MAX_HUGE_BYTES)

    async def fetch(self, event: Json, ask: Callable[[Json], Awaitable[Json]]) -> Context:
        """Asks a `context` event, and returns the whole context however little was sent."""
        session = str(event.get("session"))
        held = self._cache.get(session) or self._huge.get(session)
        reply = await ask({**event, "holds": held.fingerprint} if held else event)
        context = Context.model_validate(reply)
        if context.fingerprint is None:
            return context
        rest = (pickle.dumps(context.messages),) if context.messages else ()
        if held is None or not context.omitted:
            self._hold(session, _Held(context.fingerprint, pickle.dumps(context.system), rest))
            return context
        self._hold(session, _Held(context.fingerprint, held.system, held.messages + rest))
        messages = [message for piece in held.messages for message in pickle.loads(piece)]
        whole = {"messages": messages + context.messages, "system": pickle.loads(held.system)}
        return context.model_copy(update={**whole, "omitted": 0})

    def forget(self, session: str | int) -> None:
        self._cache.discard(str(session))

    def _hold(self, session: str, held: _Held) -> None:
        size = _OVERHEAD_BYTES + len(held.system) + sum(map(len, held.messages))
        here, other = (self._huge, self._cache) if size > _HUGE_BYTES else (self._cache, self._huge)
        other.discard(session)
        here.put(session, held, size=size)
