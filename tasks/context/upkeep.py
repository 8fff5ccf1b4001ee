"""What a turn, a new setting and a rewind do to a context, before anyone asks for one."""

from collections.abc import Sequence

import structlog

from offturn.context.preparation import SHORT, prepare
from offturn.context.settings import ContextSettings
from offturn.context.tokens.sizes import content_tokens, message_tokens
from offturn.context.window import Window
from offturn.errors import Invalid
from offturn.history import blocks, tools
from offturn.jsonio import Json
from offturn.settings import SessionSettings
from offturn.store import compactions, messages
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.tasks.context import windows
from offturn.tasks.context.state import State
from offturn.tasks.context.windows import HEAVY_BYTES, PREPARE, SUMMARY, Loaded
from offturn.tasks.service import Queue, Service
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Turn

log = structlog.get_logger()


def after_turn(
    work: UnitOfWork,
    session: Session,
    event: Turn,
    stored: Sequence[Stored],
    *,
    replaced: bool,
    system_changed: bool,
) -> None:
    state, settings = State.of(session), work.settings(session)
    serving = _serving(work, session, state, event.context_id)
    if event.usage and serving and (reported := blocks.input_tokens(event.usage)):
        state.usage = vars(state.meter.told(serving["estimate"], reported))
    if replaced:
        _forget(work, session, state, start=0)
        state.estimate, state.shape = state.prompt_estimate, None
    if system_changed:
        before, state.prompt_estimate = state.prompt_estimate, content_tokens(event.system)
        state.estimate += state.prompt_estimate - before
    heavy = sum(each.size for each in stored) > HEAVY_BYTES
    shrinkable = False
    for each in stored:
        state.estimate += each.size // 4 if heavy else message_tokens(each.message)
        results = tools.results(each.message)
        if exchanged := results or tools.calls(each.message):
            state.shape = exchanged[0].shape
        shrinkable = shrinkable or any(len(result.text) >= SHORT for result in results)
        if blocks.has_thinking(each.message):
            basis = _basis(session, event, state, serving, stored[0].position)
            messages.set_view(work.tx, session.id, each.position, {"basis": basis})
    if heavy and PREPARE not in session.jobs:
        work.start_job(session, PREPARE, Queue.QUICK)
    keep_up(work, session, state, shrink=shrinkable and settings.shrink)


def check_settings(service: Service, settings: SessionSettings) -> None:
    """Refuses what only the deployment can know to be wrong."""
    known = ("llm", "digest", *service.summarisers)
    if settings.summariser not in known:
        raise Invalid(f"settings.summariser: must be one of {', '.join(known)}")


def after_configure(work: UnitOfWork, session: Session, before: SessionSettings) -> None:
    settings, state = work.settings(session), State.of(session)
    changed = (getattr(settings, x) != getattr(before, x) for x in ContextSettings.model_fields)
    if session.spans and any(changed):
        _restart_jobs(work, session)
        state.idle_below = state.failures = 0
        state.retry_at = 0
        keep_up(work, session, state, shrink=True)


def after_rewind(work: UnitOfWork, session: Session, start: int, kept: Sequence[Stored]) -> None:
    """The estimate stays as an upper bound until the next look, which spares an undo the window."""
    state = State.of(session)
    _forget(work, session, state, start=start)
    state.save(session)


def want_summary(work: UnitOfWork, session: Session, state: State) -> None:
    settings = work.settings(session)
    due = state.meter.tokens(state.estimate - state.ready_frees) >= settings.threshold
    wanted = state.owed or (due and state.estimate >= state.idle_below)
    free = SUMMARY not in session.jobs and work.now >= state.retry_at
    if wanted and free and windows.writes(work, settings):
        start_summary(work, session)


def start_summary(work: UnitOfWork, session: Session, *, delay: float = 0) -> None:
    slow = windows.writes(work, work.settings(session))
    work.start_job(session, SUMMARY, Queue.SUMMARIES if slow else Queue.QUICK, delay=delay)


def keep_up(work: UnitOfWork, session: Session, state: State, *, shrink: bool) -> None:
    """Does what the estimate calls for, and saves the state. Mostly that is nothing."""
    settings = work.settings(session)
    if PREPARE not in session.jobs and (shrink or _is_pressed(work, settings, state)):
        loaded = (
            None if windows.is_far_over(state, settings) else windows.load(work, session, state)
        )
        if loaded is None or loaded.is_heavy or not _work_on(work, session, state, loaded):
            work.start_job(session, PREPARE, Queue.QUICK)
    if PREPARE not in session.jobs:
        want_summary(work, session, state)
    state.save(session)


def _is_pressed(work: UnitOfWork, settings: SessionSettings, state: State) -> bool:
    tokens = state.meter.tokens(state.estimate)
    if tokens < settings.threshold:
        return False
    at_once = state.estimate >= state.idle_below and not windows.writes(work, settings)
    return at_once or tokens > settings.limit


def _work_on(work: UnitOfWork, session: Session, state: State, loaded: Loaded) -> bool:
    """Shrinks what is new and, if that is not enough, compacts. Says whether it could."""
    fitter, before = loaded.fitter, loaded.window
    try:
        window = prepare(before, fitter.settings, fitter.shrinkers)
        state.estimate += _saved(before) - _saved(window)
        pressed = _is_pressed(work, fitter.settings, state)
        fitted = fitter.fit(window, ready=loaded.ready, serving=False) if pressed else None
    except Exception:
        # A fault of ours must not cost the turn its messages. The job reports it if it recurs.
        log.exception("fitting a context failed", session=session.id)
        return False
    if fitted is None:
        windows.store_views(work, session, before, window)
        return True
    windows.store(work, session, state, loaded, fitted)
    if fitted.is_due and not fitter.has_summariser:
        state.idle_below = state.estimate + fitted.budget.until_threshold // 50
    return True


def _saved(window: Window) -> int:
    return sum(each.saved_tokens for each in window.tail if each.view)


def _serving(
    work: UnitOfWork, session: Session, state: State, context_id: str | None
) -> Json | None:
    """The record of the context that the turn's answer was written from."""
    if state.last is None or context_id in (None, state.last["context_id"]):
        return state.last
    digits = str(context_id).rpartition("-")[2]
    number = int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 16 else 0
    found = compactions.served(work.tx, session.id, first=number, last=number)
    return next((each for each in found if each["context_id"] == context_id), None)


def _basis(session: Session, event: Turn, state: State, serving: Json | None, first: int) -> str:
    """The context from which the turn's thinking was written, or "" if that cannot be known."""
    if state.last is None:
        return windows.system_basis(session)
    # A message that came in while the model was answering precedes the answer, yet it never saw it.
    overtaken = event.context_id and serving and serving["upto"] != first - 1
    return str(serving["hash"]) if serving and not overtaken else ""


def _forget(work: UnitOfWork, session: Session, state: State, *, start: int) -> None:
    """Retires every summary of the messages from position `start` on, made or in the making."""
    _restart_jobs(work, session)
    state.idle_below = 0
    if not state.cuts:
        return
    first, left = compactions.retire(work.tx, session.id, start=start)
    if first is None:
        return
    if state.cut < first:
        state.ready = state.ready_frees = 0
        return
    state.adopt(left)
    (retired,) = compactions.numbered(work.tx, session.id, [first])
    # What returns is at most what that compaction found.
    state.estimate = state.meter.capacity(retired.body["provenance"]["tokens_before"])
    state.owed = False


def _restart_jobs(work: UnitOfWork, session: Session) -> None:
    """Discards work in flight. Events that wait for it are answered by a fresh job."""
    if PREPARE in session.jobs:
        work.start_job(session, PREPARE, Queue.QUICK)
    if SUMMARY in session.jobs and session.jobs[SUMMARY].waiters:
        start_summary(work, session)
    else:
        work.end_job(session, SUMMARY)
