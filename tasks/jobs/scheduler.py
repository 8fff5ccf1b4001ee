"""What every worker does at intervals, so that nothing depends on one message arriving."""

from collections.abc import Callable, Iterator
from functools import partial

from redis import OutOfMemoryError

from offturn.store import dead_letters, erasure, jobs, pruning
from offturn.store.transaction import Transaction
from offturn.tasks.config import DAY
from offturn.tasks.jobs import provider_limits
from offturn.tasks.jobs.runner import Runner
from offturn.tasks.search import background
from offturn.tasks.service import Queue, Service
from offturn.tasks.sessions import lifecycle
from offturn.tasks.tenants import tokens
from offturn.tasks.unit_of_work import UnitOfWork, transact

TICK_SECONDS = 0.5
PERIOD_SECONDS = 60
_REPLAY_SECONDS = 3600  # An empty dead letter matters only while its entry may be replayed.


def tick(service: Service, runner: Runner) -> dict[Queue, int]:
    """Renews this worker's job leases, calls for jobs that are due, and empties the outbox.

    It keeps the tenants' tokens in Redis up to date too. It returns how many jobs of each queue it
    called for.
    """
    config = service.config

    def review(tx: Transaction) -> dict[Queue, int]:
        now = service.clock()
        if running := runner.running():
            jobs.renew(tx, running, lease_until=now + config.job_lease_seconds)
        jobs.expire(tx, now=now, to_queue=Queue.QUICK)
        return {
            queue: due
            for queue in Queue
            if (room := runner.room(queue))
            and (due := provider_limits.admits(service, tx, queue, now, most=room))
        }

    called = service.database.write(review)
    for queue, count in called.items():
        service.wake(queue, count)
    service.relay.confirm()
    service.relay.resend(service.clock())
    tokens.refresh(service)
    return called


def claim_periodic_tasks(service: Service) -> bool:
    """Says whether it is this worker's turn to run the periodic tasks."""
    try:
        return bool(
            service.redis.set(service.keys.periodic_tasks, 1, nx=True, ex=PERIOD_SECONDS - 1)
        )
    except OutOfMemoryError:
        return True  # They make room, and are safe to do side by side.


def periodic_tasks(service: Service) -> Iterator[None]:
    """Applies retention in short steps, between which the caller may stop."""
    config, write, now = service.config, service.database.write, service.clock()
    write(partial(dead_letters.prune, before=now - _REPLAY_SECONDS))
    while write(partial(pruning.prune, before=now - config.retention_days * DAY, limit=1000)):
        yield
    for name in (None, *service.tenants.records):
        while service.relay.trim(name, seconds=config.update_stream_hours * 3600):
            yield
        tenant = service.tenants.get(name)
        if days := (tenant and tenant.retention_days) or config.session_retention_days:
            idle = partial(erasure.idle_sessions, tenant=name)
            while transact(service, partial(_retire, idle, before=now - days * DAY)):
                yield
    while transact(service, partial(_retire, erasure.lone_requests, before=now - DAY)):
        yield
    while write(erasure.merge_index):
        yield
    yield from background.index_idle_sessions(service, seconds=PERIOD_SECONDS - 10)


def _retire(find: Callable[..., list[str]], work: UnitOfWork, *, before: float) -> bool:
    """Deletes a few of the sessions that `find` gives, and says whether there were any."""
    ids = find(work.tx, before=before, limit=10)
    work.tx.lock(ids, now=work.now)
    for session in (work.session(id, unreadable_too=True) for id in ids):
        if session.live and session.updated_at < before:
            lifecycle.delete_session(work, session)
    return bool(ids)
