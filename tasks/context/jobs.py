"""Starts and restarts a session's two background jobs, to match its context's state.

The fit job works on a history that is too heavy for intake, and contexts wait for it. The summary
job has a model write a summary, and reads only a history that has been fitted. The session's job
rows are the only record of which is under way.
"""

import structlog

from offturn.context.cached_history import CachedHistory
from offturn.context.fit import fit
from offturn.context.state import jobs_wanted
from offturn.context.steps.shrink import shrink_new_results
from offturn.tasks.context.session_context import FIT, SUMMARY, SessionContext
from offturn.tasks.service import Queue

_HOLD_SECONDS = 60
"""The end of the fit job releases a held summary. Should that job be lost, this time does."""

log = structlog.get_logger()


def reconcile(context: SessionContext) -> None:
    """Starts each job that is wanted and not pending, and saves the state."""
    state, pending = context.state, context.session.jobs
    wanted = jobs_wanted(
        state, context.limits, has_summariser=context.has_summariser, now=context.work.now
    )
    if wanted.fit and FIT not in pending:
        start_fit(context)
    should_start = state.compactions.summary_is_held if SUMMARY in pending else wanted.summary
    if should_start and FIT not in pending:
        start_summary(context)
    context.save()


def start_fit(context: SessionContext) -> None:
    """Starts the fit job, in place of a pending one."""
    context.work.start_job(context.session, FIT, Queue.QUICK)


def start_summary(context: SessionContext) -> None:
    """Starts the summary job, in place of a pending one. It is held while the fit job runs."""
    compactions, is_held = context.state.compactions, FIT in context.session.jobs
    compactions.summary_is_held, compactions.retry_at = is_held, 0
    queue = Queue.SUMMARIES if context.has_summariser else Queue.QUICK
    context.work.start_job(context.session, SUMMARY, queue, delay=_HOLD_SECONDS * is_held)


def restart_fit(context: SessionContext) -> None:
    """Starts a pending fit job afresh, because its copy of the history is out of date."""
    if FIT in context.session.jobs:
        start_fit(context)


def restart(context: SessionContext) -> None:
    """Discards all work in flight. Events that wait for it are answered by fresh jobs."""
    restart_fit(context)
    if (summary := context.session.jobs.get(SUMMARY)) and summary.waiters:
        start_summary(context)
    else:
        context.work.end_job(context.session, SUMMARY)


def load_unless_busy(context: SessionContext) -> CachedHistory | None:
    """Returns the history, or None if it is the fit job's to deal with."""
    is_busy = FIT in context.session.jobs or context.state.needs_fit_job
    return None if is_busy else context.load_if_light()


def catch_up(context: SessionContext, *, may_shrink: bool) -> None:
    """Shrinks what is new and compacts if it must, so that the next context has little to do.

    Mostly there is nothing to do. Heavy work is left to the fit job.
    """
    state = context.state
    if FIT in context.session.jobs:
        return
    if may_shrink or context.needs_compaction_now(state.estimate.total):
        state.needs_fit_job = not _fit_at_once(context)


def _fit_at_once(context: SessionContext) -> bool:
    if (cached := load_unless_busy(context)) is None:
        return False
    options = context.options(cached)
    try:
        history = shrink_new_results(cached.history, options)
        saved = history.tally.saved_tokens - cached.history.tally.saved_tokens
        must_compact = context.needs_compaction_now(context.state.estimate.total - saved)
        fitted = fit(history, options) if must_compact else None
    except Exception:
        # A fault of ours must not cost the turn its messages. The job reports it if it recurs.
        log.exception("fitting a context failed", session=context.session.id)
        return False
    if fitted is None:
        context.store_shrunk(cached, history)
    else:
        context.store_fitted(cached, fitted)
    return True
