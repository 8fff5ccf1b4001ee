"""The job that reads, shrinks and fits a window that is too heavy for intake.

It works with no lock held. Nothing is served meanwhile, and whatever would outdate its copy of the
window starts it afresh, except new messages: it checks for those when it stores its work.
"""

from dataclasses import dataclass
from functools import partial

from offturn.context import happenings as told
from offturn.context.fit import fit
from offturn.context.measure import Fitted, measure
from offturn.context.snapshot import Snapshot
from offturn.context.state import Preparation
from offturn.context.steps.shrink import prepare
from offturn.context.window import Window
from offturn.errors import OffturnError
from offturn.store.session import Session
from offturn.tasks.context import serving, windows
from offturn.tasks.context.executor import PREPARE, Executor, options_for, state_of
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.service import Service
from offturn.tasks.shrink_process import shrink_apart
from offturn.tasks.unit_of_work import UnitOfWork

_PAGE_BYTES = 4 * 2**20
"""How much is read at a time. Each page is shrunk, and its originals let go, before the next."""

_Start = tuple[Session, Snapshot]


@dataclass(frozen=True, kw_only=True)
class _Progress:
    copy: Snapshot
    shrunk: Window
    is_whole: bool
    """Whether the copy had every message that there was when it was read."""
    fitted: Fitted | None
    estimate: int
    """The session's estimate when the copy was read."""


def _run(attempt: Attempt) -> None:
    start: _Start | None = attempt.step(lambda work, session: _next_start(Executor(work, session)))
    while start is not None:
        start = attempt.step(partial(_store, progress=_work_on_page(attempt.service, *start)))


def _next_start(context: Executor) -> _Start:
    """Reads what needs the lock: the compactions and the prompts, but no new message."""
    return context.session, context.load(max_bytes=0)


def _work_on_page(service: Service, session: Session, copy: Snapshot) -> _Progress:
    state = state_of(session)
    with service.database.read() as tx:
        copy = windows.refreshed(tx, session, state, copy, max_bytes=_PAGE_BYTES, at_least_one=True)
    load_original = windows.original_loader(service.database, session.id)
    options = options_for(service, session, state, copy, load_original)
    shrunk = prepare(copy.window, options, shrink_with=shrink_apart)
    is_whole, fitted = copy.upto == session.last_position, None
    if is_whole and state.preparation is Preparation.FITTING:
        fitted = fit(shrunk, options)
    elif is_whole:
        # This counts and renders the window now, so that answering holds the lock only briefly.
        copy = copy._replace(rendered=measure(shrunk, options).rendered)
    return _Progress(
        copy=copy, shrunk=shrunk, is_whole=is_whole, fitted=fitted, estimate=state.estimate
    )


def _store(work: UnitOfWork, session: Session, progress: _Progress) -> _Start | None:
    """Stores the work. Returns where to go on from, or None once the job has ended."""
    context = Executor(work, session)
    if fitted := progress.fitted:
        copy = context.keep(
            progress.copy, fitted, unseen=context.state.estimate - progress.estimate
        )
    else:
        copy = context.keep_views(progress.copy, progress.shrunk)
    is_behind = copy.upto < session.last_position
    if is_behind and not (progress.is_whole and context.read_if_light()):
        return _next_start(context)
    work.end_job(session, PREPARE, partial(serving.answer_waiter, context))
    context.tell(told.Prepared(is_behind=is_behind))
    return None


def _give_up(work: UnitOfWork, session: Session, error: OffturnError) -> None:
    """The events that wait get the job's error, and the next one tries again."""
    context = Executor(work, session)
    work.end_job(session, PREPARE, partial(serving.refuse_waiter, error))
    context.tell(told.Prepared(failed=True))


JOB_TYPE = JobType(name=PREPARE, run=_run, give_up=_give_up)
