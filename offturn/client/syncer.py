"""Syncs histories and fetches contexts, sending and receiving only what the other side lacks."""

from dataclasses import replace
from time import monotonic
from typing import Any

from offturn.client import fallback
from offturn.client.fallback import Prepared
from offturn.client.sdk import Context
from offturn.client.session_cache import (
    CHECKPOINTS,
    Checkpoint,
    FrozenContext,
    HashedHistory,
    Overlay,
    SessionCache,
    freeze,
)
from offturn.client.transport import EventTransport, checked_id
from offturn.errors import CannotFit, Conflict, Invalid, NoReply, OffturnError, TooLarge
from offturn.jsonio import Json
from offturn.messages.hashing import common_prefix
from offturn.sized_cache import SizedCache

_PROMPTS = ("system", "tools")
_ONLY_WITH_THE_LAST_PART = (
    "usage",
    "too_long",
    "thinking_refused",
    "want_context",
    "holds",
    "reuse",
    "volatile",
)
_OF_A_CONTEXT = ("session", "owner", "format", "at", "holds", "reuse", "volatile")


class Syncer:
    def __init__(self, transport: EventTransport, cache: SizedCache[SessionCache]) -> None:
        self._transport, self._cache = transport, cache

    async def context_for(
        self, event: Json, timeout: float, history: HashedHistory | None = None
    ) -> Prepared:
        """Sends a `sync` event for its context, and falls back if none comes within the timeout."""
        deadline, breaker = monotonic() + timeout, self._transport.breaker
        cached = self._cached(event)
        history = history or HashedHistory.of(event["messages"], cached.history)
        is_read, may_be_served = "read_only" in event, False
        if timeout > 0 and not breaker.is_open:
            try:
                served = self._read if is_read else self._serve
                return await served(event, history, cached, deadline)
            except (Invalid, CannotFit):
                raise
            except OffturnError as error:
                may_be_served = isinstance(error, NoReply | Conflict)
                breaker.note_failure(error)
        prepared = fallback.without_service(event, history, cached)
        if is_read or timeout <= 0:
            return prepared
        if prepared.source == "history":
            self._update(event, undelivered="bypassed")
        elif may_be_served:
            self._update(event, undelivered="context_lost")
        return prepared

    async def sync(self, event: Json, timeout: float | None) -> Json:
        deadline = self._transport.deadline(timeout)
        history = HashedHistory.of(event["messages"], self._cached(event).history)
        return await self._sync(event, history, deadline)

    async def context(self, event: Json, timeout: float | None) -> Context:
        """Asks a `context` event, and returns the whole context however little was sent."""
        cached = self._cached(event).context
        held = cached if isinstance(cached, FrozenContext) else None
        reply = await self._transport.ask(event | _holds(held), timeout)
        context = FrozenContext.of(reply, held)
        self._update(event, context=context)
        return Context.of(context.copy())

    def forget(self, session: str | int) -> None:
        self._cache.discard(self._key(session))

    async def _serve(
        self, event: Json, history: HashedHistory, cached: SessionCache, deadline: float
    ) -> Prepared:
        held = cached.context_before(history)
        event = event | _holds(held) | {"want_context": True}
        if cached.undelivered:
            event[cached.undelivered] = True
        synced = await self._sync(event, history, deadline)
        if error := synced.get("context_error"):
            raise OffturnError.from_wire(error)
        if (reply := synced.get("context")) is None:  # The reply to a repeat has no context.
            fields = {name: event[name] for name in _OF_A_CONTEXT if name in event}
            reply = await self._transport.ask({"type": "context", **fields}, deadline - monotonic())
        if reply["revision"] != synced["revision"]:
            raise Conflict("Another caller changed the session before its context was ready.")
        context = Overlay.of(reply, held, event["messages"], history)
        # A concurrent call may have synced another history, whose indexes would be wrong here.
        if (cached := self._cached(event)).history is history:
            self._store(event, replace(cached, context=context, undelivered=None))
        fields = context.laid_over(event["messages"])
        if held and not reply.get("omitted"):
            fields["cached"] = common_prefix(held.messages(event["messages"]), fields["messages"])
        return Prepared.of(fields)

    async def _read(
        self, event: Json, history: HashedHistory, cached: SessionCache, deadline: float
    ) -> Prepared:
        """Returns the context of as much of the history as the session has, and then the rest."""
        synced = await self._sync(event | {"want_context": True}, history, deadline)
        if (reply := synced.get("context")) is None:
            return fallback.without_service(event, history, SessionCache(system=cached.system))
        shared = history.first(len(history) - synced["added"])
        context = Overlay.of(reply, None, event["messages"], shared)
        return Prepared.of(context.laid_over(event["messages"]))

    async def _sync(self, event: Json, history: HashedHistory, deadline: float) -> Json:
        """Leaves out what the service is believed to have, and sends it all if that was wrong."""
        cached = self._cached(event)
        checkpoints = [
            c for c in cached.checkpoints if history.agrees_with(cached.history, c.length)
        ]
        frozen = [freeze(event.get(name)) for name in _PROMPTS]
        prompts, sent = tuple(map(hash, frozen)), event
        # With the caller's own id, a repeat must have the same body as the first event.
        if checkpoints and "id" not in event:
            base = checkpoints[-1]
            same = [name for at, name in enumerate(_PROMPTS) if prompts[at] == base.prompts[at]]
            sent = {name: value for name, value in event.items() if name not in same}
            sent |= {"after": base.history_id, "messages": event["messages"][base.length :]}
        try:
            synced = await self._transport.ask(sent, deadline - monotonic())
        except Conflict:
            if "after" not in sent:
                raise
            self._update(event, checkpoints=())
            return await self._sync(event, history, deadline)
        except TooLarge:
            count = len(history) - len(sent["messages"]) // 2
            if not await self._sync_part(event, history, count, deadline):
                raise
            return await self._sync(event, history, deadline)
        if "read_only" in event:
            return synced
        checkpoints = [each for each in checkpoints if each.length < len(history)]
        if synced["history_id"]:
            checkpoints.append(Checkpoint(len(history), synced["history_id"], prompts))
        self._update(
            event,
            history=history,
            checkpoints=tuple(checkpoints[-CHECKPOINTS:]),
            context=cached.context_before(history),
            system=frozen[0] if "system" in event else cached.system,
        )
        return synced

    async def _sync_part(
        self, event: Json, history: HashedHistory, count: int, deadline: float
    ) -> bool:
        """Syncs the beginning of a history that was too large, and says if the rest can follow."""
        if "id" in event or "read_only" in event or count == len(history):
            return False
        part = {name: v for name, v in event.items() if name not in _ONLY_WITH_THE_LAST_PART}
        part |= {"messages": event["messages"][:count], "incomplete": True}
        return (await self._sync(part, history.first(count), deadline))["history_id"] is not None

    def _cached(self, event: Json) -> SessionCache:
        return self._cache.get(self._key(event.get("session"))) or SessionCache()

    def _update(self, event: Json, **changes: Any) -> None:
        self._store(event, replace(self._cached(event), **changes))

    def _store(self, event: Json, cached: SessionCache) -> None:
        if cached.size > self._cache.max_bytes // 2:  # One context must not push out all the rest.
            cached = replace(cached, context=None)
        self._cache.put(self._key(event["session"]), cached, size=cached.size)

    def _key(self, session: Any) -> str:
        return f"{self._transport.tenant or ''}:{checked_id('session', session)}"


def _holds(held: FrozenContext | Overlay | None) -> Json:
    return {"holds": held.fields["fingerprint"], "reuse": True} if held else {}
