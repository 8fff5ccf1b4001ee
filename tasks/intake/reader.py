"""A worker's intake. One thread reads its lanes, and a few apply what was read."""

import time
from functools import partial

from offturn.tasks.intake import batches, parsing
from offturn.tasks.intake.backlog import Backlog
from offturn.tasks.intake.batches import Progress
from offturn.tasks.intake.lanes import BEAT_SECONDS, Lanes
from offturn.tasks.intake.parsing import LaneEntry
from offturn.tasks.intake.poison_events import InFlight
from offturn.tasks.service import Service
from offturn.tasks.sessions import ordering

APPLY_THREADS = 3
_PAUSE_SECONDS = 0.02
_SUSPECTS_AT_ONCE = 50


class Intake:
    def __init__(self, service: Service, lanes: Lanes, in_flight: InFlight) -> None:
        self._service, self._lanes, self._in_flight = service, lanes, in_flight
        self._backlog = Backlog(service.config)

    def read(self, *, wait: bool = True) -> bool:
        """Reads and parses what waits in the lanes, and says whether there was anything."""
        backlog, config = self._backlog, self._service.config
        if backlog.stuck(config.lane_lease_seconds) >= APPLY_THREADS:
            time.sleep(BEAT_SECONDS)  # Reading renews the leases, and others should take over.
            return False
        entries = self._lanes.next_batch(
            wait=wait and not backlog.held,
            after=backlog.last_read(),
            skipping=backlog.full_lanes(),
            briefly=backlog.has_deferred,
        )
        if entries and (deaths := self._in_flight.note(entries)):
            # What was in hand came before these entries, so the lanes are then read afresh.
            if not backlog.clear():
                self._apply_suspects(entries, deaths)
        elif entries:
            tenants = None
            if self._service.tenants.records or backlog.has_deferred:
                tenants = [parsing.tenant_named(entry, config) for entry in entries]
            backlog.add([parsing.read(each, config) for each in backlog.admit(entries, tenants)])
        elif self._lanes.in_rescue and backlog.held:
            backlog.clear()  # Otherwise the rescue and the held events would wait for each other.
        backlog.keep_only(self._lanes.held)
        resumed = backlog.has_deferred and self._resume_deferred()
        released = bool(backlog.held) and backlog.release(
            partial(ordering.must_wait, self._service)
        )
        if wait and backlog.held and not entries:
            time.sleep(_PAUSE_SECONDS)
        return bool(entries) or resumed or released

    def apply(self, *, wait: float = BEAT_SECONDS) -> bool:
        """Applies one batch of what was read, and says whether there was one."""
        batch = self._backlog.take(wait=wait)
        if batch is None:
            return False
        try:
            batches.apply_parsed(self._service, batch.events, batch.progress)
        finally:
            self._backlog.finish(batch)
        return True

    def _resume_deferred(self) -> bool:
        if deferred := self._backlog.deferred_with_room():
            entries = self._lanes.read_again(deferred)
            config = self._service.config
            self._backlog.resume(deferred, [parsing.read(each, config) for each in entries])
        return bool(deferred)

    def _apply_suspects(self, entries: list[LaneEntry], deaths: int) -> None:
        """Applies entries that workers died holding, a few at a time with nothing else in hand.

        Most deaths are no event's fault, so it goes one by one only after a second.
        """
        service, held_up = self._service, set[str | None]()
        step = _SUSPECTS_AT_ONCE if deaths == 1 else 1
        for run in (entries[start : start + step] for start in range(0, len(entries), step)):
            self._lanes.keep()
            # Workers that are killed for hanging on the database must not count against the event.
            service.database.check()
            with self._in_flight.holding(run) as most_deaths:
                blame = most_deaths if len(run) == 1 else 0
                parsed = [parsing.read(each, service.config, deaths=blame) for each in run]
                events = list(ordering.free_to_start(service, parsed, held_up))
                if events and not batches.apply_parsed(service, events, Progress()):
                    return
