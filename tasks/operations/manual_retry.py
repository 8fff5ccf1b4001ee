"""Lets an operator try failed jobs and refused events again."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from functools import partial

from offturn.errors import Invalid, NotFound
from offturn.keys import lane_of
from offturn.settings import SessionSettings
from offturn.store import dead_letters, jobs, sessions
from offturn.store.records import Unreadable
from offturn.store.transaction import Transaction
from offturn.tasks.cluster import Cluster
from offturn.tasks.intake import parsing
from offturn.tasks.intake.lanes import lane_count, live_workers
from offturn.tasks.jobs import job_types
from offturn.tasks.operations.failures import NO_SUCH_EVENT, NO_SUCH_JOB
from offturn.tasks.service import Queue, Service
from offturn.tasks.unit_of_work import UnitOfWork, transact
from offturn.tenancy import plain, tenant_of

EVENT_SENT = "The event was sent again. If it is refused again, it returns to the list."

_MODEL_QUEUES = (Queue.TITLES, Queue.SUMMARIES)


class Retry(StrEnum):
    """What came of retrying a failed job. It stays on the list only for `no_model`."""

    STARTED = "started"
    QUEUED = "queued"
    NOT_WANTED = "not_wanted"
    NO_MODEL = "no_model"

    @property
    def restarted(self) -> bool:
        return self in (Retry.STARTED, Retry.QUEUED)

    @property
    def message(self) -> str:
        return {
            Retry.STARTED: "The job has started again.",
            Retry.QUEUED: "No worker is running. The first to start retries it, if it is wanted.",
            Retry.NOT_WANTED: "The session no longer needs this job, so it was only cleared.",
            Retry.NO_MODEL: "No worker has a model for this job, so it stays on the list.",
        }[self]


class _Undo(Exception):
    """Rolls back a retry, and says whether it had started the job."""

    def __init__(self, started: bool) -> None:
        self.started = started


def retry_job(service: Service, id: str) -> Retry:
    """Starts a failed job again if its session still wants it, and says what happened."""
    workers = live_workers(service.redis, service.keys)
    if not workers:
        return transact(service, lambda work: _queue(work, id))
    # This process may have neither the workers' models nor their settings.
    if reports := service.cluster.reports([each.name for each in workers]):
        defaults = next(iter(reports.values())).defaults
        known = {name: v for name, v in defaults.items() if name in SessionSettings.model_fields}
        service = replace(service, defaults=SessionSettings.model_validate(known))
    if _try(service, id, {queue for each in workers for queue in each.models}, keep=True):
        return Retry.STARTED
    if _try(service, id, _MODEL_QUEUES, keep=False):
        return Retry.NO_MODEL
    service.database.write(lambda tx: jobs.remove_failure(tx, id))
    return Retry.NOT_WANTED


def retry_all_jobs(service: Service) -> Counter[Retry]:
    """Retries every failed job, and counts the outcomes."""
    with service.database.read() as tx:
        failures = jobs.failed(tx, limit=jobs.count_failed(tx))
    outcomes: Counter[Retry] = Counter()
    for failure in failures:
        with suppress(NotFound, Unreadable):  # Someone else was first, or it needs a repair.
            outcomes[retry_job(service, failure.id)] += 1
    return outcomes


def drop_needless_failures(service: Service, *, since: float) -> None:
    """Takes a failed job off the list once its session has replaced it or no longer needs it."""
    with service.database.read() as tx:
        failures = jobs.failed_in_changed_sessions(tx, since=since)
    for failure in failures:
        with suppress(NotFound, Unreadable):
            with service.database.read() as tx:
                session = sessions.peek(tx, failure.session)
            is_replaced = session is not None and failure.kind in session.jobs
            if is_replaced or not _try(service, failure.id, _MODEL_QUEUES, keep=False):
                service.database.write(partial(jobs.remove_failure, id=failure.id))


def in_sentences(outcomes: Counter[Retry]) -> str:
    """Says what came of retrying several jobs."""
    labels = {
        Retry.STARTED: "Started again",
        Retry.QUEUED: "Waiting for a worker to start",
        Retry.NOT_WANTED: "Cleared as no longer needed",
        Retry.NO_MODEL: "Left on the list for want of a model",
    }
    said = [f"{label}: {outcomes[each]:,}." for each, label in labels.items() if outcomes[each]]
    return " ".join(said) or "No job was retried."


def retry_event(service: Service, id: str) -> None:
    """Publishes a refused event again, in its right lane. It may be refused again."""
    lanes = lane_count(service.redis, service.keys, service.config)

    def publish(tx: Transaction) -> None:
        refusal = dead_letters.find(tx, id)
        # Of two requests at once, only one finds it there to discard.
        if refusal is None or not dead_letters.discard(tx, id):
            raise NotFound(NO_SUCH_EVENT)
        if not (refusal.is_whole and refusal.body):
            raise Invalid("That event was not kept whole; its gateway must send it again.")
        # An event that kills workers may have been refused unread.
        session = refusal.session or parsing.session_of(refusal.body, service.config)
        lane = service.keys.lane(lane_of(plain(session or ""), lanes))
        service.redis.xadd(lane, {"event": refusal.body})

    service.database.write(publish)


def _take_failure(work: UnitOfWork, id: str) -> jobs.Failure:
    failure = next(iter(jobs.failed(work.tx, limit=1, id=id)), None)
    if failure is None:
        raise NotFound(NO_SUCH_JOB)
    work.act_for(tenant_of(failure.session))
    work.session(failure.session)  # Sessions are always locked before other rows.
    jobs.remove_failure(work.tx, id)
    return failure


def _queue(work: UnitOfWork, id: str) -> Retry:
    failure = _take_failure(work, id)
    session = work.session(failure.session)
    if not session.live:
        return Retry.NOT_WANTED
    job_types.queue_retry(work, session, failure.kind)
    return Retry.QUEUED


def _try(service: Service, id: str, models: Collection[str], *, keep: bool) -> bool:
    """Says whether the job starts where these queues have models. With `keep`, it does start."""

    def restart(work: UnitOfWork) -> bool:
        failure = _take_failure(work, id)
        session = work.session(failure.session)
        started = session.live and job_types.restart(work, session, failure.kind)
        if not (started and keep):
            raise _Undo(started)
        return True

    cluster = Cluster(service.redis, service.keys)
    cluster.note_models(models)
    try:
        return transact(replace(service, cluster=cluster), restart)
    except _Undo as undone:
        return undone.started
