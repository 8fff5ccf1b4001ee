"""The `compact` event, and the job in which a model or a plug-in writes a summary."""

from dataclasses import dataclass
from functools import cache, partial

from offturn.backoff import Backoff
from offturn.context import Summariser, Summary, SummaryRejected, budget
from offturn.context.cached_history import CachedHistory
from offturn.context.compaction.compact import (
    compact_now,
    cut_position,
    summary_room,
    threshold_reason,
    tokens_taken,
    with_written,
)
from offturn.context.compaction.llm import ModelSummary
from offturn.context.compaction.summary_text import HEADER_TOKENS, Written, readable
from offturn.context.entries import HistoryEntry
from offturn.context.measure import Fitted, measure
from offturn.context.steps.markers import Retrieval
from offturn.errors import OffturnError
from offturn.jsonio import Json
from offturn.prompt import Prompt
from offturn.settings import SessionSettings
from offturn.store import histories
from offturn.store.session import Session
from offturn.tasks.context import jobs, provenance
from offturn.tasks.context.cache import entry_of, last_within, original_loader
from offturn.tasks.context.session_context import FIT, SUMMARY, SessionContext
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Compact

_REQUESTED = "A compact event asked for it."
_SMALLEST_SOURCE = 2 * HEADER_TOKENS
_PAUSE = Backoff(first=30, longest=3600)
# One job reads no more of what a digest covers. The next job goes on from there.
_PAGE_MESSAGES = 4000
_PAGE_BYTES = 2**20


@dataclass(frozen=True, kw_only=True)
class _Order:
    """What the summariser is to read and write."""

    settings: SessionSettings
    plugin: Summariser | None
    entries: list[HistoryEntry]
    upto: int
    is_partial: bool
    previous: str
    tokens: int
    focus: str | None
    can_fetch: bool
    reason: str


def compact(work: UnitOfWork, event: Compact) -> Json | None:
    context = SessionContext(work, work.existing(event.session))
    is_slow = SUMMARY in context.session.jobs or context.has_summariser
    reply = None
    if not is_slow and jobs.load_unless_busy(context):
        reply = _compact_at_once(context)
    else:
        work.check_room(context.session, SUMMARY)
        jobs.start_summary(context)
        work.wait_for(context.session, SUMMARY, event, deadline=True)
    jobs.reconcile(context)
    return reply


def _compact_at_once(context: SessionContext) -> Json:
    """Compacts with the digest or a trim."""
    cached = context.load()
    now = _latest(context, cached)
    if refusal := now.budget.refusal(context.limits):
        raise refusal
    after = compact_now(now, context.options(cached), _REQUESTED)
    context.store_fitted(cached, after)
    if after.provenance or cached.ready:
        return provenance.of_number(context.work, context.session, context.state.compactions.in_use)
    sizes = {"tokens_before": now.tokens, "tokens_after": after.tokens}
    reason = "Nothing that may be cut is larger than its summary would be."
    return {**provenance.NO_MODEL, "source": None, "source_ids": [], **sizes, "reason": reason}


def _latest(context: SessionContext, cached: CachedHistory) -> Fitted:
    """Measures the history under its newest compaction, whether or not that is in use yet."""
    history = cached.history.under(cached.ready) if cached.ready else cached.history
    return measure(history, context.options(cached))


def _run(attempt: Attempt) -> None:
    if (order := attempt.step(_order)) is None:
        return
    settings = order.settings
    call = partial(
        attempt.call,
        model=settings.summary_model,
        thinking=settings.summary_thinking,
        timeout=settings.summary_timeout,
    )

    def complete(prompt: Prompt) -> str:
        if attempt.spent["model_calls"]:
            attempt.peek()  # Stops here if the job was discarded.
        return call(prompt)

    load_original = original_loader(attempt.service.database, attempt.job.session)
    read = [readable(each, load_original) for each in order.entries]
    summariser = order.plugin or ModelSummary(
        complete, input_tokens=settings.summary_input_tokens, can_fetch=order.can_fetch
    )
    summary = summariser.summarise(
        [(each.unmarked if order.plugin else each).raw for each in read],
        ids=[each.id for each in order.entries],
        previous=order.previous or None,
        focus=order.focus,
        max_tokens=order.tokens,
    )
    spent = {"model": None if order.plugin else settings.summary_model, **attempt.spent}
    attempt.step(lambda work, session: _store(SessionContext(work, session), order, summary, spent))


def _order(work: UnitOfWork, session: Session) -> _Order | None:
    """Returns what to summarise. Otherwise it ends the job, or holds it for the fit job."""
    context = SessionContext(work, session)
    if FIT in session.jobs:
        jobs.start_summary(context)
        jobs.reconcile(context)
        return None
    waiters, cached = session.jobs[SUMMARY].waiters, context.load()
    options, now = context.options(cached), _latest(context, cached)
    current = now.history.compaction
    upto, reason = current.upto, "A digest was standing in for this summary."
    if waiters or now.is_due:
        further = cut_position(now, options)
        # Asked for a summary of next to nothing, a model fails, and the session then backs off.
        worthwhile = max(now.budget.worthwhile(), _SMALLEST_SOURCE)
        if tokens_taken(now, options, further) > (HEADER_TOKENS if waiters else worthwhile):
            upto, reason = further, threshold_reason(now, options)
    is_wanted = waiters or context.state.compactions.digest_stands_in or upto > current.upto
    can_write = options.has_summariser and now.budget.available_to_limit >= 0
    entries, reached = _source(context, now, upto) if is_wanted and can_write else ([], upto)
    if not entries:
        _end_unwritten(context, now)
        return None
    return _Order(
        settings=options.settings,
        plugin=work.service.summarisers.get(options.settings.summariser),
        entries=entries,
        upto=reached,
        is_partial=reached < upto,
        previous=current.written_summary,
        tokens=min(options.settings.summary_tokens, summary_room(now, options, upto)),
        can_fetch=bool(Retrieval.of(options.settings, now.history.tools).tool),
        focus=waiters[-1].event["focus"] if waiters else None,
        reason=_REQUESTED if waiters else reason,
    )


def _source(context: SessionContext, now: Fitted, upto: int) -> tuple[list[HistoryEntry], int]:
    """Returns the messages that no summary has read yet, and the position that they reach."""
    current, digested = now.history.compaction, []
    if current.written_upto < current.upto:
        tx, id, first = context.work.tx, context.session.id, current.written_upto + 1
        last = min(current.upto, first + _PAGE_MESSAGES)
        last = last_within(tx, id, first=first, last=last, max_bytes=_PAGE_BYTES, at_least_one=True)
        rows = histories.between(tx, id, first=first, last=last)
        digested = [entry_of(row, context.state) for row in rows]
        upto = last if last < current.upto else upto
    # A summary needs the ask that its messages served, even where an earlier one has read it.
    asks = [each for each in now.history.entries if now.history.is_pinned(each)]
    asks = [each for each in asks if each.position <= current.written_upto and each.user_content]
    new = [*digested, *(each for each in now.history.tail if each.position <= upto)]
    new = [each for each in new if not each.is_system]
    return [*asks, *new] if new else [], upto


def _store(context: SessionContext, order: _Order, summary: Summary, spent: Json) -> None:
    """A rewind would have discarded this job, so its messages are all still active."""
    work, session, cached = context.work, context.session, context.load()
    now = _latest(context, cached)
    before = now.history.compaction
    if before.written_upto >= order.upto:
        _end_unwritten(context, now)
        return
    state, is_asked = context.state, bool(session.jobs[SUMMARY].waiters)
    written = Written(text=summary.text, upto=order.upto)
    after = with_written(now, context.options(cached), written, is_final=is_asked)
    sizes = summary.provenance
    freed = now.rendered.estimate - after.rendered.estimate
    replaces_digest = before.written_upto < before.upto
    if sizes.tokens_after >= sizes.tokens_before or not (freed > 0 or replaces_digest):
        raise SummaryRejected("The summary was no smaller than what it would replace.")
    if sizes.tokens_after > budget.FULL * now.budget.available_to_limit > 0:
        raise SummaryRejected("The summary would leave no room in the window.")
    made = after.history.compaction
    unsummarised = after.rendered.estimate + sizes.tokens_before - sizes.tokens_after
    fields = {
        "source": sizes.source,
        "source_ids": [each.id for each in order.entries if each.position not in made.pinned],
        "tokens_before": now.budget.calibration.tokens(unsummarised)
        if replaces_digest
        else now.tokens,
        "tokens_after": after.tokens,
        "reason": order.reason,
        **spent,
    }
    number = provenance.record(
        work, session, state, made, fields, previous=before.written_in
    ).number
    compactions = state.compactions
    compactions.ready, compactions.ready_frees = number, compactions.ready_frees + freed
    compactions.digest_stands_in = order.is_partial and made.written_upto < made.upto
    compactions.failures = 0
    if is_asked:
        # Whoever asked for it wants it now, whatever that costs the cache.
        state.estimate.total -= compactions.ready_frees
        state.use_compaction(number)
    context.log_change(0 if is_asked else session.last_position + 1)
    work.end_job(session, SUMMARY, lambda _: provenance.of_number(work, session, number))
    jobs.restart_fit(context)
    jobs.reconcile(context)


def _end_unwritten(context: SessionContext, now: Fitted) -> None:
    state = context.state
    state.estimate.total = now.rendered.estimate + state.compactions.ready_frees
    state.compactions.digest_stands_in = False
    state.pause_compacting(now)
    _end_with_digest(context)


def _give_up(work: UnitOfWork, session: Session, _: OffturnError) -> None:
    context = SessionContext(work, session)
    compactions = context.state.compactions
    compactions.failures += 1
    compactions.retry_at = work.now + _PAUSE.after(compactions.failures)
    _end_with_digest(context)


def _end_with_digest(context: SessionContext) -> None:
    """Ends the job. The `compact` events that wait for it get one digest between them."""
    if context.session.jobs[SUMMARY].waiters:
        jobs.restart_fit(context)  # The digest changes the history.
    answer = cache(lambda: _compact_at_once(context))
    context.work.end_job(context.session, SUMMARY, lambda _: answer())
    jobs.reconcile(context)


def _retry(work: UnitOfWork, session: Session) -> None:
    context = SessionContext(work, session)
    context.state.compactions.resume()
    jobs.reconcile(context)


JOB_TYPE = JobType(name=SUMMARY, run=_run, give_up=_give_up, retry=_retry)
