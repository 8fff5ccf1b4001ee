"""Decides which jobs may start, by the cluster's limit on model calls, and its shared back-off."""

from collections.abc import Mapping
from dataclasses import replace

from offturn.store import jobs
from offturn.store.jobs import Job, ProviderState
from offturn.store.transaction import Transaction
from offturn.tasks.jobs.retry import backoff
from offturn.tasks.providers.base import ModelError, sendable
from offturn.tasks.service import Queue, Service


def room(queue: Queue, running: Mapping[str, int], slots: int) -> int:
    """Returns how many more jobs fit. Summaries leave a quarter of the slots to titles."""
    summaries = running.get(Queue.SUMMARIES, 0)
    free = slots - summaries - running.get(Queue.TITLES, 0)
    if queue == Queue.SUMMARIES:
        free = min(free, max(1, slots - max(1, slots // 4)) - summaries)
    return max(0, free)


def claim(service: Service, queue: Queue) -> tuple[Job, bool] | None:
    """Takes the next job that may start, and says whether it tests a provider that was down."""
    config, model = service.config, service.models.get(queue)
    if _is_for_others(service, queue):
        return None

    def take(tx: Transaction) -> tuple[Job, bool] | None:
        # The lock on the provider's row makes counting and claiming one step for the whole cluster.
        state = model and jobs.lock_provider(tx, model.provider)
        now = service.clock()
        if state and not _room_at(service, tx, queue, state, now):
            return None
        job = jobs.claim(tx, queue, now=now, lease_until=now + config.job_lease_seconds)
        if job and state and state.outages:
            # Until a call succeeds, jobs go through one at a time.
            jobs.set_provider(tx, replace(state, paused_until=now + config.retry_seconds))
        return None if job is None else (job, bool(state and state.outages))

    return service.database.write(take)


def admits(service: Service, tx: Transaction, queue: Queue, now: float, *, most: int) -> int:
    """Returns how many of the queue's jobs this worker could claim now, up to `most`."""
    if _is_for_others(service, queue):
        return 0
    model = service.models.get(queue)
    states = [state for state in jobs.providers(tx) if model and state.provider == model.provider]
    return min([most, *(_room_at(service, tx, queue, state, now) for state in states)])


def _is_for_others(service: Service, queue: Queue) -> bool:
    """Whether another worker has a model for the queue, and this one would only fail its jobs."""
    return queue not in service.models and service.has_model(queue)


def _room_at(
    service: Service, tx: Transaction, queue: Queue, state: ProviderState, now: float
) -> int:
    if state.paused_until > now:
        return 0
    queues = {name for name, model in service.models.items() if model.provider == state.provider}
    running = {name: n for name, n in jobs.running(tx, now=now).items() if name in queues}
    return room(queue, running, service.config.model_call_limit)


def trip(service: Service, provider: str, error: ModelError, *, started: float) -> None:
    """Pauses every worker's calls to a provider that is down or over its limit."""

    def pause(tx: Transaction) -> None:
        state, now = jobs.lock_provider(tx, provider), service.clock()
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


def reopen(service: Service, provider: str, *, started: float) -> None:
    def clear(tx: Transaction) -> None:
        if jobs.lock_provider(tx, provider).tripped_at <= started:
            jobs.set_provider(tx, ProviderState(provider=provider))

    service.database.write(clear)
