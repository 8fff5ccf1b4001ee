"""The `compact` event, and the job in which a model or a plug-in writes a summary."""

from dataclasses import dataclass
from functools import cache, partial

from offturn.context import LlmSummariser, Summariser, Summary, SummaryRejected, budget, compaction
from offturn.context.entries import WindowEntry
from offturn.context.fitter import Fitted
from offturn.errors import OffturnError
from offturn.jsonio import Json
from offturn.prompt import Prompt
from offturn.settings import SessionSettings
from offturn.store import compactions, messages
from offturn.store.session import Session
from offturn.tasks.context import upkeep, windows
from offturn.tasks.context.state import State
from offturn.tasks.context.windows import PREPARE, SUMMARY
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.service import Queue
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Compact

_REQUESTED = "A compact event asked for it."
_SMALLEST_SOURCE = 2 * compaction.HEADER_TOKENS
_POLL_SECONDS = 0.2
_PAUSE_SECONDS = (30, 3600)
# One job reads no more of what a digest covers. The next job goes on from there.
_PAGE_MESSAGES = 4000
_PAGE_BYTES = 2**20


@dataclass(frozen=True, kw_only=True)
class _Order:
    settings: SessionSettings
    plugin: Summariser | None
    entries: list[WindowEntry]
    upto: int
    more: bool
    previous: str
    tokens: int
    focus: str | None
    reason: str


def compact(work: UnitOfWork, event: Compact) -> Json | None:
    session = work.existing(event.session)
    settings, state = work.settings(session), State.of(session)
    busy = PREPARE in session.jobs or SUMMARY in session.jobs
    if not (busy or windows.writes(work, settings) or windows.is_far_over(state, settings)):
        return _at_once(work, session)
    work.check_room(session, SUMMARY)
    upkeep.start_summary(work, session)
    work.wait_for(session, SUMMARY, event, deadline=True)
    return None


def _at_once(work: UnitOfWork, session: Session) -> Json:
    """Compacts with the digest or a trim."""
    state = State.of(session)
    loaded = windows.load(work, session, state)
    now = loaded.latest()
    if now.refusal:
        raise now.refusal
    after = loaded.fitter.compact(now, _REQUESTED)
    windows.store(work, session, state, loaded, after)
    _save(work, session, state)
    if after.provenance or loaded.ready:
        return _provenance(work, session, state.cut)
    sizes = {"tokens_before": now.tokens, "tokens_after": after.tokens}
    reason = "Nothing that may be cut is larger than its summary would be."
    return windows.unspent({"source": None, "source_ids": [], **sizes, "reason": reason})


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

    summariser = order.plugin or LlmSummariser(complete, input_tokens=settings.summary_input_tokens)
    summary = summariser.summarise(
        [compaction.readable(each) for each in order.entries],
        ids=[each.id for each in order.entries],
        previous=order.previous or None,
        focus=order.focus,
        max_tokens=order.tokens,
    )
    spent = {"model": None if order.plugin else settings.summary_model, **attempt.spent}
    attempt.step(lambda work, session: _commit(work, session, order, summary, spent))


def _order(work: UnitOfWork, session: Session) -> _Order | None:
    """What to summarise. If there is nothing, this ends the job."""
    if PREPARE in session.jobs:
        upkeep.start_summary(work, session, delay=_POLL_SECONDS)
        return None
    state, waiters = State.of(session), session.jobs[SUMMARY].waiters
    loaded = windows.load(work, session, state)
    fitter, now = loaded.fitter, loaded.latest()
    cut, room = now.window.compaction, now.budget
    upto, reason = cut.upto, "A digest was standing in for this summary."
    if waiters or now.is_due:
        further = fitter.place(now)
        # Asked for a summary of next to nothing, a model fails, and the session then backs off.
        least = compaction.HEADER_TOKENS if waiters else max(room.worthwhile(), _SMALLEST_SOURCE)
        if fitter.frees(now, further) > least:
            upto, reason = further, fitter.threshold_reason(now)
    entries: list[WindowEntry] = []
    reached = upto
    if fitter.has_summariser and not now.refusal and (waiters or state.owed or upto > cut.upto):
        entries, reached = _source(work, session, now, upto)
    if not entries:
        state.owed = False
        state.estimate = now.rendered.estimate + state.ready_frees
        state.idle_below = state.estimate + 1 + now.is_due * max(0, room.until_threshold) // 20
        state.save(session)
        _fall_back(work, session)
        return None
    return _Order(
        settings=fitter.settings,
        plugin=windows.plugin(work, fitter.settings),
        entries=entries,
        upto=reached,
        more=reached < upto,
        previous=cut.written_summary,
        tokens=min(fitter.settings.summary_tokens, fitter.summary_room(now, upto)),
        focus=waiters[-1].event["focus"] if waiters else None,
        reason=_REQUESTED if waiters else reason,
    )


def _source(
    work: UnitOfWork, session: Session, now: Fitted, upto: int
) -> tuple[list[WindowEntry], int]:
    """The messages that no summary has read yet, and the position that they reach."""
    cut, covered = now.window.compaction, []
    if cut.written_upto < cut.upto:
        page, _ = messages.page(
            work.tx,
            session.id,
            after=cut.written_upto,
            limit=_PAGE_MESSAGES,
            max_bytes=_PAGE_BYTES,
            undone_too=False,
        )
        covered = [windows.entry(each) for each in page if each.position <= cut.upto]
        if page and page[-1].position < cut.upto:
            upto = page[-1].position
    # A summary needs the ask that its messages served, even where an earlier one has read it.
    asks = [each for each in now.window.entries if now.window.is_pinned(each)]
    asks = [each for each in asks if each.position <= cut.written_upto and each.user_content]
    new = [*covered, *(each for each in now.window.tail if each.position <= upto)]
    new = [each for each in new if not each.is_system]
    return [*asks, *new] if new else [], upto


def _commit(
    work: UnitOfWork, session: Session, order: _Order, summary: Summary, spent: Json
) -> None:
    """A rewind would have discarded this job, so its messages are all still active."""
    state, requested = State.of(session), bool(session.jobs[SUMMARY].waiters)
    loaded = windows.load(work, session, state)
    now = loaded.latest()
    if now.window.compaction.written_upto >= order.upto:
        _fall_back(work, session)
        return
    after = loaded.fitter.with_written(now, compaction.Written(text=summary.text, upto=order.upto))
    cut, sizes = after.window.compaction, summary.provenance
    freed = now.rendered.estimate - after.rendered.estimate
    replaces_digest = now.window.compaction.written_upto < now.window.compaction.upto
    if sizes.tokens_after >= sizes.tokens_before or not (freed > 0 or replaces_digest):
        raise SummaryRejected("The summary was no smaller than what it would replace.")
    if sizes.tokens_after > budget.FULL * now.budget.until_limit > 0:
        raise SummaryRejected("The summary would leave no room in the window.")
    unsummarised = after.rendered.estimate + sizes.tokens_before - sizes.tokens_after
    provenance = {
        "source": sizes.source,
        "source_ids": [each.id for each in order.entries if each.position not in cut.pinned],
        "tokens_before": now.budget.meter.tokens(unsummarised) if replaces_digest else now.tokens,
        "tokens_after": after.tokens,
        "reason": order.reason,
        **spent,
    }
    number = windows.record(
        work, session, state, after, provenance, now.window.compaction.written_in
    )
    state.ready, state.ready_frees = number, state.ready_frees + freed
    if requested:
        state.estimate -= state.ready_frees
        state.adopt(number)
    state.owed = cut.written_upto < cut.upto and order.more
    state.failures = 0
    work.end_job(session, SUMMARY, lambda _: _provenance(work, session, number))
    upkeep.want_summary(work, session, state)
    _save(work, session, state)


def _give_up(work: UnitOfWork, session: Session, _: OffturnError) -> None:
    state, (shortest, longest) = State.of(session), _PAUSE_SECONDS
    state.retry_at = work.now + min(longest, shortest * 2 ** min(state.failures, 10))
    state.failures += 1
    state.save(session)
    _fall_back(work, session)


def _fall_back(work: UnitOfWork, session: Session) -> None:
    """Ends the job. Those who wait for it get one digest between them."""
    answer = cache(lambda: _at_once(work, session))
    work.end_job(session, SUMMARY, lambda _: answer())


def _retry(work: UnitOfWork, session: Session) -> None:
    state = State.of(session)
    state.retry_at = state.idle_below = 0
    upkeep.want_summary(work, session, state)
    state.save(session)


def _save(work: UnitOfWork, session: Session, state: State) -> None:
    state.save(session)
    if PREPARE in session.jobs:
        work.start_job(session, PREPARE, Queue.QUICK)  # It began from the cut before this one.


def _provenance(work: UnitOfWork, session: Session, number: int) -> Json:
    (row,) = compactions.numbered(work.tx, session.id, [number])
    return windows.provenance_of(row)


JOB_TYPE = JobType(name=SUMMARY, run=_run, give_up=_give_up, retry=_retry)
