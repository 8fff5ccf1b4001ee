"""Gives a gateway something to send to its model, whether or not the service answers."""

import pickle
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from offturn.client.context import Context
from offturn.client.exchange import Exchange, checked_id
from offturn.client.syncing import Outline, Syncer
from offturn.errors import CannotFit, Invalid, NoReply, OffturnError, Unavailable
from offturn.jsonio import Json
from offturn.messages import new_message, parse
from offturn.sized_cache import SizedCache

DEADLINE_SECONDS = 2.0
"""How long `context_for` waits for the service by default."""

_MEMORY_BYTES = 32 * 2**20
_ENTRY_BYTES = 500


class Prepared(Context):
    """The messages for the next model call, from the service or else made without it."""

    source: Literal["service", "last_context", "history"] = "service"
    """Without the service it is the last context plus what is new, or the history as it came."""
    context_id: str | None  # type: ignore[assignment]
    """It is None, and `tokens` and `revision` are 0, unless the source is the service."""


@dataclass(frozen=True, kw_only=True)
class _LastContext:
    outline: Outline
    """The history that it was served for."""
    pickled: bytes
    """The system prompt that was given, and the context. No caller can change these bytes."""


class Preparer:
    """Syncs and fetches a context within a deadline, and falls back when that fails."""

    def __init__(self, exchange: Exchange, syncer: Syncer) -> None:
        self._exchange, self._syncer = exchange, syncer
        self._last: SizedCache[_LastContext] = SizedCache(_MEMORY_BYTES)
        self._doubts: SizedCache[Json] = SizedCache(_MEMORY_BYTES // 16)
        """Fields for each session's next sync, which say that the model did not get the service's
        latest context. Signed reasoning is valid only after the context that it was written from.
        """

    async def prepare(
        self, event: Json, timeout: float, fetch: Callable[[float], Awaitable[Context]]
    ) -> Prepared:
        """Takes a sync event, and a function that fetches the context within a timeout."""
        deadline, session = time.monotonic() + timeout, checked_id("session", event.get("session"))
        outline, last = self._syncer.outline(event), self._last.get(session)
        if timeout <= 0:
            return _without_service(event, outline, last)
        served, maybe_served = None, False
        if not self._exchange.health.is_down:
            try:
                doubts = self._doubts.get(session) or {}
                served = await self._ask(event | doubts, outline, deadline, fetch)
                maybe_served = True
            except (Invalid, CannotFit):
                raise
            except OffturnError as error:
                maybe_served = isinstance(error, NoReply)
                self._exchange.health.note_failure(session, error)
        if served:
            pickled = pickle.dumps((event.get("system"), served.__dict__))
            remembered = _LastContext(outline=outline, pickled=pickled)
            self._last.put(session, remembered, size=len(pickled) + outline.size + _ENTRY_BYTES)
            self._doubts.discard(session)
            return Prepared.model_construct(**served.__dict__)
        prepared = _without_service(event, outline, last)
        if prepared.source == "history":
            self._doubts.put(session, {"shadow": True}, size=_ENTRY_BYTES)
        elif maybe_served:
            self._doubts.put(session, {"context_id": "unknown"}, size=_ENTRY_BYTES)
        return prepared

    def forget(self, session: str | int) -> None:
        self._last.discard(checked_id("session", session))

    async def _ask(
        self,
        event: Json,
        outline: Outline,
        deadline: float,
        fetch: Callable[[float], Awaitable[Context]],
    ) -> Context | None:
        """Returns None if another caller keeps changing the session."""
        # The context is asked for before the sync has answered, which saves a wait for the worker.
        pending, context = await self._syncer.begin(event, outline, deadline), None
        try:
            context = await fetch(deadline - time.monotonic())
        except (Unavailable, NoReply):
            raise
        except OffturnError:
            pass  # The sync may be to blame. If it is not, the second try raises this again.
        synced = await self._syncer.finish(pending)
        if context is None or context.revision < synced.revision:
            context = await fetch(deadline - time.monotonic())
        return context if context.revision == synced.revision else None


def _without_service(event: Json, outline: Outline, last: _LastContext | None) -> Prepared:
    system, format, new = event.get("system"), event.get("format"), event["messages"]
    fields: Json = {"messages": [], "system": None, "epoch": 0, "source": "history"}
    system_then = None
    if last:
        system_then, context = pickle.loads(last.pickled)
        system = system_then if system is None else system
        same_format = format in (None, context["format"])
        if same_format and outline.begins_with(last.outline, len(last.outline)):
            fields, new = context | {"source": "last_context"}, new[len(last.outline) :]
    added = [parse(message).unmarked for message in new]
    formats = (message.format for message in added)
    format = format or fields.get("format") or next(filter(None, formats), "openai")
    if system is not None and (fields["source"] == "history" or system != system_then):
        prompt = new_message("system", system).unmarked
        if format == "openai":  # This format has the system prompt as its first message.
            had_prompt = fields["source"] == "last_context" and bool(system_then)
            fields["messages"][: int(had_prompt)] = [prompt.raw] if system else []
        else:
            fields["system"] = prompt.raw_content or None
    fields["messages"] += [message.raw for message in added]
    fields |= {"format": format, "context_id": None, "tokens": 0, "revision": 0}
    return Prepared.model_construct(**fields)
