"""Lets an operator try failed jobs and refused events again."""

from collections.abc import Mapping

from offturn.errors import Invalid, NotFound
from offturn.keys import lane_of
from offturn.store import jobs, refusals
from offturn.store.session import Session
from offturn.tasks.intake import parsing
from offturn.tasks.intake.lanes import lane_count
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.service import Queue, Service
from offturn.tasks.unit_of_work import UnitOfWork, transact

_RETRY = "retry"


def retry_job(service: Service, id: str) -> bool:
    """Clears a failed job, and says whether its session is still there to do the work for."""

    def request(work: UnitOfWork) -> bool:
        failure = next(iter(jobs.failed(work.tx, limit=1, id=id)), None)
        if failure is None:
            raise NotFound("No failed job has that id.")
        session = work.session(failure.session)
        jobs.remove_failure(work.tx, id)
        if session.live:
            # A worker decides whether it is still wanted, since only workers have the models.
            work.start_job(session, _RETRY, Queue.QUICK)
            pending = session.jobs[_RETRY]
            pending.kinds_to_retry = sorted({*pending.kinds_to_retry, failure.kind})
        return session.live

    return transact(service, request)


def retry_kind(kinds: Mapping[str, JobType]) -> JobType:
    def restart(work: UnitOfWork, session: Session) -> None:
        for name in session.jobs[_RETRY].kinds_to_retry:
            if name in kinds and name not in session.jobs and (retry := kinds[name].retry):
                retry(work, session)
        work.end_job(session, _RETRY)

    def run(attempt: Attempt) -> None:
        attempt.step(restart)

    return JobType(name=_RETRY, run=run)


def retry_event(service: Service, id: str) -> None:
    """Publishes a refused event again, in its right lane. It may be refused again."""
    with service.database.read() as tx:
        refusal = refusals.find(tx, id)
    if refusal is None:
        raise NotFound("No refused event has that id.")
    if not (refusal.is_whole and refusal.body):
        raise Invalid("That event was not kept whole; its gateway must send it again.")
    # An event that kills workers may have been refused unread.
    session = refusal.session or parsing.session_of(refusal.body, service.config)
    lane = lane_of(session or "", lane_count(service.redis, service.keys, service.config))
    service.redis.xadd(service.keys.lane(lane), {"event": refusal.body})
    service.database.write(lambda tx: refusals.discard(tx, id))
