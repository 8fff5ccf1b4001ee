"""Remembers each session's last context, so that the service sends only what follows it."""

import pickle
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Self

from offturn.client.sdk import Context
from offturn.jsonio import Json
from offturn.sized_cache import SizedCache

_MAX_BYTES = 32 * 2**20
_OVERHEAD_BYTES = 500
# Contexts full of media have room of their own, so that one of them does not push out all the rest.
_HUGE_BYTES = 8 * 2**20
_MAX_HUGE_BYTES = 64 * 2**20


@dataclass(frozen=True, slots=True)
class FrozenContext:
    """A context in pickled pieces. Callers change what they get, so each needs its own copy."""

    fingerprint: str | None
    system: bytes
    messages: tuple[bytes, ...]

    @classmethod
    def of(cls, context: Context) -> Self:
        messages = (pickle.dumps(context.messages),)
        return cls(context.fingerprint, pickle.dumps(context.system), messages)

    @property
    def size(self) -> int:
        return _OVERHEAD_BYTES + len(self.system) + sum(map(len, self.messages))

    def followed_by(self, rest: Context) -> Self:
        more = (pickle.dumps(rest.messages),) if rest.messages else ()
        return type(self)(rest.fingerprint, self.system, self.messages + more)

    def thawed(self) -> dict[str, Any]:
        """Returns new copies of the context's `system` and `messages`."""
        messages = [message for piece in self.messages for message in pickle.loads(piece)]
        return {"system": pickle.loads(self.system), "messages": messages}


class HeldContexts:
    def __init__(self) -> None:
        self._usual: SizedCache[FrozenContext] = SizedCache(_MAX_BYTES)
        self._huge: SizedCache[FrozenContext] = SizedCache(_MAX_HUGE_BYTES)

    async def fetch(self, event: Json, ask: Callable[[Json], Awaitable[Json]]) -> Context:
        """Asks a `context` event, and returns the whole context however little was sent."""
        session = str(event.get("session"))
        held = self._held(session)
        reply = await ask({**event, "holds": held.fingerprint} if held else event)
        context = Context.model_validate(reply)
        if held and context.omitted:
            held = held.followed_by(context)
            self._hold(session, held)
            return context.model_copy(update={**held.thawed(), "omitted": 0})
        if context.fingerprint:
            self._hold(session, FrozenContext.of(context))
        return context

    def frozen(self, session: str, context: Context) -> FrozenContext:
        """Returns a context from `fetch` in the form in which it is held, with no second copy."""
        held = self._held(session)
        if held and held.fingerprint == context.fingerprint:
            return held
        return FrozenContext.of(context)

    def forget(self, session: str | int) -> None:
        self._usual.discard(str(session))
        self._huge.discard(str(session))

    def _held(self, session: str) -> FrozenContext | None:
        return self._usual.get(session) or self._huge.get(session)

    def _hold(self, session: str, context: FrozenContext) -> None:
        self.forget(session)
        cache = self._huge if context.size > _HUGE_BYTES else self._usual
        cache.put(session, context, size=context.size)
