"""The `context` and `inspect` events, from the event to its reply."""

from dataclasses import replace

from offturn.context.cached_history import CachedHistory
from offturn.context.fit import fit
from offturn.context.measure import Fitted, measure
from offturn.context.render.rendered import Rendered
from offturn.context.state import ServedContext
from offturn.errors import CannotFit, Conflict, OffturnError, Overloaded
from offturn.jsonio import Json
from offturn.messages import Format
from offturn.store import compactions
from offturn.store.messages import position_of
from offturn.store.session import Session
from offturn.tasks.context import inspection, jobs
from offturn.tasks.context.lifecycle import take_model
from offturn.tasks.context.session_context import FIT, SessionContext
from offturn.tasks.search.recall import recall_for
from offturn.tasks.sessions import prefixes
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import GetContext, Inspect


def serve(work: UnitOfWork, event: GetContext | Inspect) -> Json | None:
    """Answers at once, unless the history is heavy. The fit job then calls `answer`."""
    context = SessionContext(work, work.existing(event.session))
    if isinstance(event, Inspect) and event.message_id:
        return inspection.describe_earlier(context, event.message_id, event.format)
    if isinstance(event, GetContext) and not event.read_only:
        take_model(context, event)
    if cached := jobs.load_unless_busy(context):
        return answer(context, cached, event)
    _wait(context, event)
    return None


class _AfterChange(GetContext):
    """A request for a context that came with a change, as it waits for the fit job."""

    changes = True
    reply: Json
    """The reply to the change."""


def with_context(work: UnitOfWork, reply: Json, request: GetContext) -> Json | None:
    """Adds the session's context to the reply to a change, or returns None if a job will do so.

    A context that is refused becomes `context_error`, since the change stands all the same.
    """
    context = SessionContext(work, work.existing(request.session))
    try:
        if cached := jobs.load_unless_busy(context):
            return {**reply, "context": answer(context, cached, request)}
        _wait(context, _AfterChange.model_construct(**vars(request), reply=reply))
    except (CannotFit, Conflict, Overloaded) as error:
        return {**reply, "context_error": error.to_wire()}
    return None


def answer_waiter(context: SessionContext, fields: Json) -> Json:
    """Answers an event that has waited for the fit job."""
    event = (Inspect if fields["type"] == "inspect" else GetContext).model_validate(fields)
    try:
        found = answer(context, context.load(), event)
    except OffturnError as error:
        return refuse_waiter(error, fields)
    return {**fields["reply"], "context": found} if "reply" in fields else found


def refuse_waiter(error: OffturnError, fields: Json) -> Json:
    """Raises the error, unless the waiting event made a change, which must not be refused."""
    if "reply" not in fields:
        raise error
    return {**fields["reply"], "context_error": error.to_wire()}


def _wait(context: SessionContext, event: GetContext | Inspect) -> None:
    context.work.check_room(context.session, FIT)
    context.state.needs_fit_job |= isinstance(event, GetContext) and not event.read_only
    if FIT not in context.session.jobs:
        jobs.start_fit(context)
    context.work.wait_for(context.session, FIT, event, deadline=False)
    jobs.reconcile(context)


def answer(context: SessionContext, cached: CachedHistory, event: GetContext | Inspect) -> Json:
    if isinstance(event, GetContext) and event.read_only:
        return _as_cached(context, cached, event)
    at = context.work.now if event.at is None else event.at
    options = context.options(cached, event.format)
    options = replace(
        options,
        is_serving=True,
        is_cache_cold=context.state.served.is_cold(at, context.settings.cache_seconds),
        volatile=event.volatile if isinstance(event, GetContext) else None,
        recall=recall_for(context.work, context.session, cached.history, options),
    )
    fitted = fit(cached.history, options)
    if fitted.refusal and not (isinstance(event, Inspect) and event.allow_unfit):
        raise fitted.refusal
    if isinstance(event, Inspect):
        return inspection.describe(context, fitted)
    context.store_fitted(cached._replace(served=fitted.rendered), fitted)
    served = _record_served(context, fitted, at)
    if context.session.syncing:
        prefixes.note_served(context.work, context.session, fitted.rendered, served.epoch)
    jobs.reconcile(context)
    return _context_reply(context, fitted, served, event, earlier=cached.served)


def _as_cached(context: SessionContext, cached: CachedHistory, event: GetContext) -> Json:
    """Returns the context as the provider's cache holds it, without fitting or recording it."""
    history, served = cached.history, context.state.served.context
    upto = position_of(event.upto) if event.upto else context.session.last_position
    if served is None or upto is None or upto < history.compaction.upto:
        raise Conflict("No context has been served for those messages.")
    history = replace(history, entries=[each for each in history.entries if each.position <= upto])
    fitted = measure(history, context.options(cached, event.format))
    return _context_reply(context, fitted, served, event, earlier=cached.served)


def _context_reply(
    context: SessionContext,
    fitted: Fitted,
    served: ServedContext,
    event: GetContext,
    *,
    earlier: Rendered | None,
) -> Json:
    """Leaves out what the caller holds: the context's beginning, or else messages of `earlier`."""
    rendered = fitted.rendered
    held = rendered.messages_held(event.holds)
    messages, reused = rendered.messages[held:], []
    if event.reuse and not held and earlier and earlier.fingerprint == event.holds:
        reused = rendered.places_in(earlier)
    for index, _ in reused:
        messages[index] = {}
    return {
        "messages": messages,
        **({"reused": reused} if reused else {}),
        "system": None if held else rendered.system,
        "changed": [index - held for index in rendered.changed if index >= held],
        "format": rendered.format,
        "tokens": fitted.tokens,
        **({"omitted": held} if held else {}),
        "fingerprint": rendered.fingerprint,
        "context_id": served.context_id,
        "epoch": served.epoch,
        "epoch_reason": served.epoch_reason,
        "revision": context.session.revision,
        "thinking_dropped": rendered.thinking_dropped,
        "unconverted": rendered.unconverted,
    }


def peek(work: UnitOfWork, session: Session, format: Format | None) -> Rendered:
    """Returns the context as it stands, without serving it."""
    context = SessionContext(work, session)
    cached = context.load()
    return measure(cached.history, context.options(cached, format)).rendered


def _record_served(context: SessionContext, fitted: Fitted, at: float) -> ServedContext:
    work, session, state = context.work, context.session, context.state
    served = state.served.record(
        fitted, revision=session.revision, upto=session.last_position, at=at
    )
    state.compactions.shows_last_user = fitted.history.shows_last_user
    compactions.put_served(work.tx, session.id, state.served.count, served, now=work.now)
    return served
