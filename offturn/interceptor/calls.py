"""The client's calls, with those that only the interceptor makes."""

from contextlib import suppress
from functools import partial
from time import monotonic

from offturn.client.base_calls import new_event
from offturn.client.calls import Calls
from offturn.client.exchange import Exchange
from offturn.client.outages import Prepared
from offturn.errors import NotFound, OffturnError
from offturn.interceptor.identity import Identity
from offturn.interceptor.windows import window_to_set
from offturn.jsonio import Json
from offturn.messages.formats.http.requests import ModelRequest
from offturn.sized_cache import SizedCache
from offturn.wire.replies import Claimed

_MEMORY_BYTES = 4 * 2**20
_BYTES_FOR_A_KEY = 400


class InterceptorCalls(Calls):
    """Finds each request's session, and remembers enough to go on while the service is down."""

    def __init__(self, exchange: Exchange) -> None:
        super().__init__(exchange)
        self._sessions_by_key: SizedCache[str] = SizedCache(_MEMORY_BYTES)

    @property
    def is_down(self) -> bool:
        return self._exchange.health.is_down

    async def claim(
        self, identity: Identity, *, of_model: int | None, override: int | None, deadline: float
    ) -> Claimed | None:
        """Finds or begins the request's session and sets its window, or returns None for now."""
        if self.is_down:
            return None
        try:
            claimed = await self._ask(
                Claimed,
                "claim",
                identity.name,
                deadline - monotonic(),
                owner=identity.owner,
                key=identity.keys.unanswered,
                latest=identity.keys.latest,
                earlier=identity.keys.earlier,
                rewinds=identity.is_named,
            )
            if claimed.source:
                with suppress(NotFound):
                    await self.fork(claimed.session, claimed.source, timeout=deadline - monotonic())
            if window := window_to_set(claimed, of_model=of_model, override=override):
                fields = {"owner": identity.owner, "settings": {"context_window": window}}
                event = new_event("configure", claimed.session, **fields)
                await self.send(event, timeout=deadline - monotonic())
        except OffturnError as error:
            self._exchange.health.note_failure(identity.name, error)
            return None
        return claimed

    async def context_of(
        self,
        request: ModelRequest,
        identity: Identity,
        session: str,
        *,
        too_long: bool,
        timeout: float,
    ) -> Prepared:
        """Does what `context_for` does, without searching plain JSON for an SDK's objects."""
        event = new_event(
            "sync",
            session,
            messages=request.history,
            system=request.system,
            tools=request.tools,
            format=request.format,
            too_long=too_long,
            # A reply that only the sync brings was not written after a context of the service.
            shadow=not too_long,
            owner=identity.owner,
            parent=identity.parent,
        )
        fetch = partial(self.context, session, format=request.format)
        return await self._preparer.prepare(event, timeout, lambda left: fetch(timeout=left))

    def last_session(self, identity: Identity) -> str | None:
        """Returns the session in which this process last saw the history, without asking."""
        keys = (*identity.keys.latest, *identity.keys.earlier)
        return next(filter(None, map(self._sessions_by_key.get, keys)), None)

    async def bookmark(
        self, identity: Identity, session: str, keys: list[str], deadline: float
    ) -> None:
        """Says how the session's next request may end."""
        for key in keys:
            self._sessions_by_key.put(key, session, size=_BYTES_FOR_A_KEY)
        event = new_event("bookmark", identity.name, claimed=session, keys=keys)
        await self._try_to_send(event, deadline)

    async def report_too_long(self, session: str, deadline: float) -> None:
        await self._try_to_send(new_event("turn", session, too_long=True), deadline)

    async def close(self) -> None:
        await self._exchange.link.close()

    async def _try_to_send(self, event: Json, deadline: float) -> None:
        try:
            if not self.is_down:
                await self.send(event, timeout=deadline - monotonic())
        except OffturnError as error:
            self._exchange.health.note_failure(event["session"], error)
