"""Every type of job, including the one that starts failed jobs again for an operator."""

from offturn.store.session import Session
from offturn.tasks import context
from offturn.tasks.jobs.attempt import JobType
from offturn.tasks.search import searching
from offturn.tasks.service import Queue
from offturn.tasks.tenants import handlers as tenants
from offturn.tasks.titles import automatic, suggestions
from offturn.tasks.unit_of_work import UnitOfWork

_RETRY = "retry"


def restart(work: UnitOfWork, session: Session, kind: str) -> bool:
    """Starts a job that failed, if it is still wanted, and says whether one is now pending."""
    if kind in JOB_TYPES and kind not in session.jobs and (retry := JOB_TYPES[kind].retry):
        pending = set(session.jobs)
        retry(work, session)
        # A summary, for one, may have to wait for another job that prepares for it.
        return bool(session.jobs.keys() - pending)
    return kind in session.jobs


def queue_retry(work: UnitOfWork, session: Session, kind: str) -> None:
    """Leaves it to a worker to restart a job, since only workers know which models there are."""
    work.start_job(session, _RETRY, Queue.QUICK)
    pending = session.jobs[_RETRY]
    pending.kinds_to_retry = sorted({*pending.kinds_to_retry, kind})


def _restart_queued(work: UnitOfWork, session: Session) -> None:
    for kind in session.jobs[_RETRY].kinds_to_retry:
        restart(work, session, kind)
    work.end_job(session, _RETRY)


JOB_TYPES: dict[str, JobType] = {
    each.name: each
    for each in (
        automatic.JOB_TYPE,
        suggestions.JOB_TYPE,
        *context.JOB_TYPES,
        *searching.JOB_TYPES,
        tenants.JOB_TYPE,
        JobType(name=_RETRY, run=lambda attempt: attempt.step(_restart_queued)),
    )
}
