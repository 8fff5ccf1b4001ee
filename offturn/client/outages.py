"""Gives a gateway something to send to its model, whether or not the service answers."""

import pickle
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from offturn.client.exchange import Exchange, checked_id
from offturn.client.fallback import Prepared as Prepared
from offturn.client.held_contexts import FrozenContext, HeldContexts
from offturn.client.sdk import Context
from offturn.client.syncing import Outline, Syncer
from offturn.errors import CannotFit, Invalid, NoReply, OffturnError, Unavailable
from offturn.jsonio import Json
from offturn.messages import Message, new_message, parse
from offturn.sized_cache import SizedCache

DEADLINE_SECONDS = 2.0
"""How long `context_for` waits for the service by default."""

_MEMORY_BYTES = 32 * 2**20
_ENTRY_BYTES = 500


@dataclass(frozen=True, kw_only=True)
class _LastContext:
    outline: Outline
    """The history that it was served for."""
    system: bytes
    """The system prompt that was last given, pickled. It stays if a call leaves it out."""
    context: FrozenContext
    fields: Json
    """What the service said about the context, such as its format and epoch."""

    @property
    def size(self) -> int:
        return self.outline.size + len(self.system) + self.context.size + _ENTRY_BYTES


class Preparer:
    """Syncs and fetches a context within a deadline, and falls back when that fails."""

    def __init__(self, exchange: Exchange, syncer: Syncer, contexts: HeldContexts) -> None:
        self._exchange, self._syncer, self._contexts = exchange, syncer, contexts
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
            last = _LastContext(
                outline=outline,
                system=pickle.dumps(event.get("system", _system_of(last))),
                context=self._contexts.frozen(session, served),
                fields=served.model_dump(exclude={"system", "messages", "fingerprint"}),
            )
            self._last.put(session, last, size=last.size)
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
    """Returns the last context plus what is new if the history continues it, else the history."""
    system, format = event.get("system"), event.get("format")
    earlier_system = _system_of(last)
    if last and _continues(last, outline, format):
        fields = {**last.fields, **last.context.thawed(), "source": "last_context"}
        added = _unmarked(event["messages"][len(last.outline) :])
        if system not in (None, earlier_system):
            _put_system(fields, system, replacing=bool(earlier_system))
    else:
        added = _unmarked(event["messages"])
        format = format or next(filter(None, (message.format for message in added)), "openai")
        fields = {"messages": [], "system": None, "format": format, "epoch": 0, "source": "history"}
        _put_system(fields, earlier_system if system is None else system, replacing=False)
    fields["messages"] += [message.raw for message in added]
    fields |= {"context_id": None, "tokens": 0, "revision": 0}
    return Prepared.model_construct(**fields)


def _system_of(last: _LastContext | None) -> str | list[Json] | None:
    return pickle.loads(last.system) if last else None


def _continues(last: _LastContext, outline: Outline, format: str | None) -> bool:
    same_format = format in (None, last.fields["format"])
    return same_format and outline.begins_with(last.outline, len(last.outline))


def _unmarked(messages: list[Json]) -> list[Message]:
    return [parse(message).unmarked for message in messages]


def _put_system(context: Json, system: str | list[Json] | None, *, replacing: bool) -> None:
    prompt = new_message("system", system).unmarked if system else None
    if context["format"] == "openai":  # This format has the system prompt as its first message.
        context["messages"][: int(replacing)] = [prompt.raw] if prompt else []
    else:
        context["system"] = prompt.raw_content if prompt else None
