"""The `context` and `inspect` events, and the job that does heavy work ahead of them."""

from offturn.context.fitter import Fitted
from offturn.jsonio import Json
from offturn.store import compactions
from offturn.store.session import Session
from offturn.tasks.context import upkeep, windows
from offturn.tasks.context.state import State
from offturn.tasks.context.windows import PREPARE, Loaded
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.service import Queue
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import GetContext, Inspect

_SERVINGS_SHOWN = 500
_COMPACTIONS_SHOWN = 100


def serve(work: UnitOfWork, event: GetContext | Inspect) -> Json | None:
    session = work.existing(event.session)
    state = State.of(session)
    if PREPARE not in session.jobs and not windows.is_far_over(state, work.settings(session)):
        loaded = windows.load(work, session, state, event.format)
        if not loaded.is_heavy:
            return _answer(work, session, loaded, event.type)
    work.check_room(session, PREPARE)
    if PREPARE not in session.jobs:
        work.start_job(session, PREPARE, Queue.QUICK)
    work.wait_for(session, PREPARE, event, deadline=False)
    return None


def _answer(work: UnitOfWork, session: Session, loaded: Loaded, type: str) -> Json:
    fitted = loaded.fit(serving=True)
    if fitted.refusal:
        raise fitted.refusal
    rendered = fitted.rendered
    reply = {
        "messages": rendered.messages,
        "system": rendered.system,
        "format": rendered.format,
        "tokens": fitted.tokens,
    }
    if type == "inspect":
        return {**reply, "marks": rendered.marks, **_history(work, session)}
    state = State.of(session)
    windows.store(work, session, state, loaded, fitted)
    serving = _note_served(work, session, state, fitted)
    upkeep.want_summary(work, session, state)
    state.save(session)
    return {
        **reply,
        "context_id": serving["context_id"],
        "epoch": serving["epoch"],
        "revision": session.revision,
        "thinking_dropped": rendered.thinking_dropped,
    }


def _note_served(work: UnitOfWork, session: Session, state: State, fitted: Fitted) -> Json:
    window, rendered, last = fitted.window, fitted.rendered, state.last
    hashes = ["", *rendered.hashes]
    grew = last is not None and last["frame"] == rendered.frame and last["hash"] in hashes
    state.servings += 1
    state.recall = window.shows_last_user
    state.last = {
        # The revision outlives a `delete`, so an id is never used twice.
        "context_id": f"{session.revision}-{state.servings}",
        "epoch": (last["epoch"] if last else 0) + (not grew),
        "estimate": rendered.estimate,
        "hash": hashes[-1],
        "frame": rendered.frame,
        "upto": session.last_position,
    }
    raw = window.raw_tokens(rendered.estimate)
    sizes = {"tokens": fitted.tokens, "raw_tokens": fitted.budget.meter.tokens(raw)}
    saved = max(0, sizes["raw_tokens"] - sizes["tokens"])
    session.tokens_saved += saved
    compactions.put_serving(work.tx, session.id, state.servings, state.last | sizes, now=work.now)
    return state.last


def _history(work: UnitOfWork, session: Session) -> Json:
    last = State.of(session).servings
    served = compactions.served(work.tx, session.id, first=last - _SERVINGS_SHOWN + 1, last=last)
    names = ("context_id", "epoch", "tokens", "raw_tokens")
    return {
        "compactions": windows.records(work, session, last=_COMPACTIONS_SHOWN),
        "served": [{name: each[name] for name in names} for each in served],
    }


def _prepare(attempt: Attempt) -> None:
    """Nothing is served while this is pending, and whatever would outdate it starts it afresh."""

    def load(work: UnitOfWork, session: Session) -> tuple[Loaded, int, int]:
        state = State.of(session)
        return windows.load(work, session, state), state.estimate, session.revision

    loaded, estimate, revision = attempt.step(load)
    fitted = loaded.fit(serving=False)

    def commit(work: UnitOfWork, session: Session) -> None:
        state = State.of(session)
        added = state.estimate - estimate
        windows.store(work, session, state, loaded, fitted)
        state.estimate += added
        state.save(session)
        if session.revision != revision and (
            windows.is_far_over(state, work.settings(session))
            or windows.load(work, session, state).is_heavy
        ):
            work.start_job(session, PREPARE, Queue.QUICK)
            return

        def answer(event: Json) -> Json:
            now = windows.load(work, session, State.of(session), event["format"])
            return _answer(work, session, now, event["type"])

        work.end_job(session, PREPARE, answer)
        if session.revision != revision:
            upkeep.keep_up(work, session, State.of(session), shrink=True)
        else:
            upkeep.want_summary(work, session, State.of(session))

    attempt.step(commit)


# With no fallback, the events that wait get the job's error, and the next one tries again.
JOB_TYPE = JobType(name=PREPARE, run=_prepare)
