"""The job that reads, shrinks and fits a history that is too heavy for intake.

It works with no lock held. Nothing is served meanwhile, and whatever would outdate its copy of the
history starts it afresh, except new messages: it checks for those when it stores its work. If only
read-only events wait for it, it shrinks but does not compact.
"""

from dataclasses import dataclass, replace
from functools import partial

from offturn.context.cached_history import CachedHistory
from offturn.context.fit import fit
from offturn.context.history import History
from offturn.context.measure import Fitted, measure
from offturn.context.options import FitOptions
from offturn.context.state import State
from offturn.context.steps.shrink import shrink_new_results
from offturn.errors import OffturnError
from offturn.store.session import Session
from offturn.tasks.context import cache, jobs, serving
from offturn.tasks.context.session_context import FIT, SessionContext
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.service import Service
from offturn.tasks.shrink_process import shrink_apart
from offturn.tasks.unit_of_work import UnitOfWork

_PAGE_BYTES = 4 * 2**20
"""How much is read at a time. Each page is shrunk, and its originals let go, before the next."""


@dataclass(frozen=True)
class _Start:
    """What was read under the lock: the state, the compactions and the prompts."""

    session: Session
    state: State
    options: FitOptions
    cached: CachedHistory


@dataclass(frozen=True, kw_only=True)
class _Progress:
    cached: CachedHistory
    shrunk: History
    is_whole: bool
    """Whether the copy had every message that there was when it was read."""
    fitted: Fitted | None
    estimate: int
    """The session's estimate when the copy was read."""


def _run(attempt: Attempt) -> None:
    start: _Start | None = attempt.step(lambda work, session: _start(SessionContext(work, session)))
    while start is not None:
        start = attempt.step(partial(_store, progress=_work_on_page(attempt.service, start)))


def _start(context: SessionContext) -> _Start:
    cached = context.load(max_bytes=0)
    load_original = cache.original_loader(context.work.service.database, context.session.id)
    options = replace(
        context.options(cached), load_original=load_original, shrink_with=shrink_apart
    )
    return _Start(context.session, context.state, options, cached)


def _work_on_page(service: Service, start: _Start) -> _Progress:
    session, state, options = start.session, start.state, start.options
    with service.database.read() as tx:
        cached = cache.refreshed(
            tx, session, state, start.cached, max_bytes=_PAGE_BYTES, at_least_one=True
        )
    shrunk = shrink_new_results(cached.history, options)
    is_whole, fitted = cached.upto == session.last_position, None
    if is_whole and state.needs_fit_job:
        fitted = fit(shrunk, options)
    elif is_whole:
        # This counts and renders the history now, so that answering holds the lock only briefly.
        cached = cached._replace(rendered=measure(shrunk, options).rendered)
    return _Progress(
        cached=cached,
        shrunk=shrunk,
        is_whole=is_whole,
        fitted=fitted,
        estimate=state.estimate.total,
    )


def _store(work: UnitOfWork, session: Session, progress: _Progress) -> _Start | None:
    """Stores the work. Returns where to go on from, or None once the job has ended."""
    context = SessionContext(work, session)
    if fitted := progress.fitted:
        unseen = context.state.estimate.total - progress.estimate
        cached = context.store_fitted(progress.cached, fitted, unseen=unseen)
    else:
        cached = context.store_shrunk(progress.cached, progress.shrunk)
    is_behind = cached.upto < session.last_position
    has_more = is_behind and not (progress.is_whole and context.load_if_light())
    if has_more or (context.state.needs_fit_job and not fitted):
        context.save()
        return _start(context)
    context.state.needs_fit_job = False
    work.end_job(session, FIT, partial(serving.answer_waiter, context))
    if is_behind:
        jobs.catch_up(context, may_shrink=True)
    jobs.reconcile(context)
    return None


def _give_up(work: UnitOfWork, session: Session, error: OffturnError) -> None:
    """Gives the waiting events the job's error. The next event tries again."""
    context = SessionContext(work, session)
    context.state.needs_fit_job = False
    work.end_job(session, FIT, partial(serving.refuse_waiter, error))
    jobs.reconcile(context)


JOB_TYPE = JobType(name=FIT, run=_run, give_up=_give_up)
