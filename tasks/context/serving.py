"""The `context` and `inspect` events, from the event to its reply."""

from dataclasses import replace

from offturn.context import happenings as told
from offturn.context.fit import Fitted
from offturn.context.render.fingerprints import fingerprint, messages_held
from offturn.context.render.losses import what_is_lost
from offturn.context.render.rendered import Rendered
from offturn.context.snapshot import Snapshot
from offturn.context.state import Serving
from offturn.context.state_records import read_serving, write_serving
from offturn.jsonio import Json
from offturn.messages import Format
from offturn.store import compactions
from offturn.store.session import Session
from offturn.tasks.context import provenance
from offturn.tasks.context.executor import PREPARE, Executor
from offturn.tasks.search.recall import recall_for
from offturn.tasks.sessions import prefixes
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import GetContext, Inspect

_SERVINGS_SHOWN = 500
_COMPACTIONS_SHOWN = 100


def serve(work: UnitOfWork, event: GetContext | Inspect) -> Json | None:
    """Answers at once, unless the window is heavy. The preparation job then calls `answer`."""
    context = Executor(work, work.existing(event.session))
    if copy := context.load_if_light():
        return answer(context, copy, event)
    work.check_room(context.session, PREPARE)
    context.tell(told.TooHeavy(only_to_inspect=isinstance(event, Inspect)))
    work.wait_for(context.session, PREPARE, event, deadline=False)
    return None


def answer(context: Executor, copy: Snapshot, event: GetContext | Inspect) -> Json:
    at = context.work.now if event.at is None else event.at
    fitter = context.fitter(copy, event.format)
    volatile = event.volatile if isinstance(event, GetContext) else None
    fitter = replace(fitter, idle_seconds=context.state.idle_seconds(at), volatile=volatile)
    recall = recall_for(context.work, context.session, copy.window, served_upto=fitter.served_upto)
    fitted = fitter.fit(copy.window, ready=copy.ready, serving=True, recall=recall)
    if fitted.refusal and not (isinstance(event, Inspect) and event.allow_unfit):
        raise fitted.refusal
    rendered = fitted.rendered
    reply = {
        "messages": rendered.messages,
        "system": rendered.system,
        "format": rendered.format,
        "tokens": fitted.tokens,
    }
    if isinstance(event, Inspect):
        reply |= {"marks": rendered.marks, "refusal": fitted.refusal and fitted.refusal.to_wire()}
        return {**reply, **what_is_lost(fitted.window, rendered), **_history(context)}
    context.keep(copy, fitted)
    serving = _record_serving(context, fitted, at)
    if context.session.syncing:
        prefixes.note_served(context.work, context.session, rendered, serving.epoch)
    if held := messages_held(rendered, event.holds):
        reply |= {"messages": rendered.messages[held:], "system": None, "omitted": held}
    return {
        **reply,
        "fingerprint": fingerprint(rendered),
        "context_id": serving.context_id,
        "epoch": serving.epoch,
        "epoch_reason": serving.epoch_reason,
        "revision": context.session.revision,
        "thinking_dropped": rendered.thinking_dropped,
        "unconverted": rendered.unconverted,
    }


def peek(work: UnitOfWork, session: Session, format: Format | None) -> Rendered:
    """Returns the context as it stands, without serving it."""
    context = Executor(work, session)
    copy = context.load()
    return context.fitter(copy, format).measure(copy.window).rendered


def _record_serving(context: Executor, fitted: Fitted, at: float) -> Serving:
    work, session, last = context.work, context.session, context.state.last_served
    window, rendered = fitted.window, fitted.rendered
    served = told.Served(
        revision=session.revision,
        upto=session.last_position,
        format=rendered.format,
        at=at,
        hashes=rendered.hashes,
        hash=rendered.hashes[-1] if rendered.hashes else "",
        frame=rendered.frame,
        estimate=rendered.estimate,
        tokens=fitted.tokens,
        raw_tokens=fitted.budget.meter.tokens(window.raw_tokens(rendered.estimate)),
        shows_last_user=window.shows_last_user,
    )
    context.tell(served)
    serving, number = context.state.last_served, context.state.servings
    assert serving is not None
    compactions.put_serving(work.tx, session.id, number, write_serving(serving), now=work.now)
    # A context that is asked for again, with no new message between, saves nothing more.
    if last is None or last.upto != serving.upto:
        session.tokens_saved += max(0, serving.raw_tokens - serving.tokens)
    return serving


def _history(context: Executor) -> Json:
    tx, id, state = context.work.tx, context.session.id, context.state
    rows = compactions.history(tx, id, after=state.compactions - _COMPACTIONS_SHOWN)
    first = state.servings - _SERVINGS_SHOWN + 1
    servings = map(read_serving, compactions.served(tx, id, first=first, last=state.servings))
    names = ("context_id", "epoch", "epoch_reason", "tokens", "raw_tokens")
    return {
        "compactions": provenance.described(state, rows),
        "served": [{name: getattr(each, name) for name in names} for each in servings],
    }
