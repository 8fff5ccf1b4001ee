"""Remembers that the service is away, so that calls which can do without it stop waiting."""

import logging
from collections.abc import Awaitable, Callable

from offturn.backoff import Backoff
from offturn.client.link import Background, Link
from offturn.errors import NoReply, OffturnError, Overloaded, Unavailable
from offturn.jsonio import Json
from offturn.wire.updates import BEYOND_ANY_SEQ

_PROBE_SECONDS = 10.0
_BETWEEN_PROBES = Backoff(first=0.1, longest=1)

log = logging.getLogger("offturn.client")


class Health:
    def __init__(self, link: Link, ask: Callable[[Json, float], Awaitable[Json]]) -> None:
        self._link, self._ask = link, ask
        self._probe: Background | None = None

    @property
    def is_down(self) -> bool:
        """Whether the service failed to answer and has not been heard from since."""
        return self._probe is not None and self._probe.is_running

    def note_failure(self, session: str, error: OffturnError) -> None:
        """Logs why a call went without the service. If it is away, starts to watch for it."""
        if not isinstance(error, Unavailable | NoReply):
            log.warning("Going without offturn for one call: %s", error.message)
        elif not self.is_down and not self._link.closed:
            log.warning("Going without offturn until it answers again: %s", error.message)
            self._probe = self._link.start(self._wait_for_service(session))

    async def _wait_for_service(self, session: str) -> None:
        """Sends a small read down the session's lane until a worker answers it."""
        read = {"type": "updates", "session": session, "after_seq": BEYOND_ANY_SEQ}
        failures = 0
        while not self._link.closed:
            try:
                await self._ask(read, _PROBE_SECONDS)
            except (Unavailable, NoReply, Overloaded):
                failures += 1
                await self._link.sleep(_BETWEEN_PROBES.jittered(failures))
                continue
            except OffturnError:
                pass  # Even a refusal shows that a worker is there.
            except (ValueError, AttributeError):
                # The blocking driver raises these if another thread closes its socket mid-read.
                if self._link.closed:
                    return
                raise
            log.info("offturn answers again.")
            return
