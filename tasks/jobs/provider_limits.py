"""Decides which job starts next, by the limit on model calls, the back-off and tenants' turns.

Jobs wait in one line for each *gate*, which is a tenant and a model. Each gate backs off by itself,
so one tenant's or one model's 429s hold up no other. The usual gate, of the default tenant and the
deployment's title model, has no name, and its back-off is stored under the provider's.
"""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count

from offturn.store import jobs
from offturn.store.jobs import Job, Line, ProviderState
from offturn.store.transaction import Transaction
from offturn.tasks.jobs.retry import backoff
from offturn.tasks.providers.base import ModelError, sendable
from offturn.tasks.service import Queue, Service

_NO_PROVIDER = "tenants"  # The row that claims take turns on, if only tenants have providers.


class Turns:
    """Shares one worker's slots among tenants."""

    def __init__(self, slots: int) -> None:
        self._slots, self._lock, self._clock = slots, threading.Lock(), count(1)
        self._held: Counter[str | None] = Counter()
        self._served_at: dict[Line, int] = {}

    def in_order(self, lines: list[Line], *, share: bool) -> list[Line]:
        """Puts first the tenant with the fewest jobs running, and then the longest unserved."""
        with self._lock:
            held, served_at = self._held.copy(), self._served_at
            for line in [*served_at]:
                if lines and line.queue == lines[0].queue and line not in lines:
                    del served_at[line]
            last = {line.tenant: at for line, at in sorted(served_at.items(), key=lambda x: x[1])}
            return sorted(
                (x for x in lines if not share or _has_share(x.tenant, held, self._slots)),
                key=lambda x: (held[x.tenant], last.get(x.tenant, 0), served_at.get(x, 0)),
            )

    def begin(self, line: Line) -> None:
        with self._lock:
            self._held[line.tenant] += 1
            self._served_at[line] = next(self._clock)

    def end(self, line: Line) -> None:
        with self._lock:
            self._held -= Counter([line.tenant])


@dataclass(frozen=True)
class _OpenLine:
    room: int
    state: ProviderState | None = None


def room(queue: Queue, running: Mapping[str, int], slots: int) -> int:
    """Returns how many more jobs fit. Summaries leave a quarter of the slots to titles."""
    summaries = running.get(Queue.SUMMARIES, 0)
    free = slots - summaries - running.get(Queue.TITLES, 0)
    if queue == Queue.SUMMARIES:
        free = min(free, max(1, slots - max(1, slots // 4)) - summaries)
    return max(0, free)


def claim(service: Service, queue: Queue, turns: Turns | None = None) -> tuple[Job, bool] | None:
    """Takes the next job that may start, and says whether it tests a provider that failed."""
    config, model, order = service.config, service.models.get(queue), turns or Turns(1)
    if _is_for_others(service, queue):
        return None

    def take(tx: Transaction) -> tuple[Job, bool] | None:
        # The lock on the provider's row makes counting and claiming one step for the whole cluster.
        if queue != Queue.QUICK and (model or service.tenants.records):
            jobs.lock_provider(tx, model.provider if model else _NO_PROVIDER)
        now = service.clock()
        lines = dict(_open_lines(service, tx, queue, now))
        for line in order.in_order([*lines], share=bool(service.tenants.records)):
            if job := jobs.claim(tx, line, now=now, lease_until=now + config.job_lease_seconds):
                if (state := lines[line].state) and state.outages:
                    # Until a call succeeds, jobs go through one at a time.
                    jobs.pause_provider(tx, state.provider, until=now + config.retry_seconds)
                return job, bool(state and (state.outages or state.cause))
        return None

    return service.database.write(take)


def admits(service: Service, tx: Transaction, queue: Queue, now: float, *, most: int) -> int:
    """Returns how many of the queue's jobs this worker could claim now, up to `most`."""
    if _is_for_others(service, queue):
        return 0
    found = 0
    for line, open_line in _open_lines(service, tx, queue, now):
        if found < most:
            found += jobs.count_due(tx, line, now=now, most=min(open_line.room, most - found))
    return found


def _is_for_others(service: Service, queue: Queue) -> bool:
    """Whether another worker has a model for the queue, and this one would only fail its jobs."""
    return queue not in service.models and service.has_model(queue)


def _open_lines(
    service: Service, tx: Transaction, queue: Queue, now: float
) -> Iterator[tuple[Line, _OpenLine]]:
    """Yields the queue's lines that have a job due, and whose gate and provider let it start."""
    lines, limit = jobs.due_lines(tx, queue, now=now), service.config.model_call_limit
    if queue == Queue.QUICK or not lines:
        yield from ((line, _OpenLine(limit)) for line in lines)
        return
    states = {state.provider: state for state in jobs.providers(tx)}
    running = jobs.running_by_line(tx, now=now)
    for line in lines:
        provider = _provider_of(service, line)
        state = states.get(line.gate or provider or "")
        by_queue, by_tenant = Counter[str](), Counter[str | None]()
        for other, number in running.items():
            if other.queue != Queue.QUICK and _provider_of(service, other) == provider:
                by_queue[other.queue] += number
                by_tenant[other.tenant] += number
        is_paused = state is not None and state.paused_until > now
        has_share = not service.tenants.records or _has_share(line.tenant, by_tenant, limit)
        if has_share and not is_paused and (free := room(queue, by_queue, limit)):
            yield line, _OpenLine(free, state)


def _provider_of(service: Service, line: Line) -> str | None:
    """Names the provider whose limit on calls the line's jobs count against."""
    tenant, model = service.tenants.get(line.tenant), service.models.get(Queue(line.queue))
    if tenant and tenant.provider:
        return f"{tenant.name}/"
    return model.provider if model else None


def _has_share(tenant: str | None, held: Counter[str | None], slots: int) -> bool:
    """A tenant takes at most three quarters of what others leave, so a newcomer finds a slot."""
    return not held[tenant] or held[tenant] < 3 * (slots - held.total() - 1)


def trip(service: Service, gate: str, error: ModelError, *, started: float) -> None:
    """Pauses every worker's calls through a gate whose provider is down or over its limit."""

    def pause(tx: Transaction) -> None:
        state, now = jobs.lock_provider(tx, gate), service.clock()
        # Calls that were already under way report the same outage, not further ones.
        if started >= state.tripped_at or not state.outages:
            state = replace(state, outages=state.outages + 1, tripped_at=now)
        until = now + backoff(service.config, state.outages, error.retry_after)
        jobs.set_provider(
            tx,
            replace(
                state, paused_until=max(state.paused_until, until), cause=sendable(error.message)
            ),
        )

    service.database.write(pause)


def note_failure(service: Service, gate: str, error: ModelError) -> None:
    """Records for `status` a failure that pauses no other call, such as a timeout or a bad key."""

    def note(tx: Transaction) -> None:
        state = jobs.lock_provider(tx, gate)
        if not error.passing:  # The provider has answered, so an outage of it is over.
            state = ProviderState(provider=gate)
        cause = sendable(error.message)
        jobs.set_provider(tx, replace(state, tripped_at=service.clock(), cause=cause))

    service.database.write(note)


def reopen(service: Service, gate: str, *, started: float) -> None:
    def clear(tx: Transaction) -> None:
        if jobs.lock_provider(tx, gate).tripped_at <= started:
            jobs.set_provider(tx, ProviderState(provider=gate))

    service.database.write(clear)
