"""What the events of a session mean for its context, before anyone asks for one.

Every message that is undone or changed must pass through here, and every new one through `turns`,
or cached histories would go stale.
"""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from offturn.context.budget import Limits
from offturn.context.compaction.boundary import restorable
from offturn.context.overlays import Overlay
from offturn.context.settings import ContextSettings
from offturn.context.state import EpochReason, LastServed
from offturn.errors import Invalid
from offturn.messages import parse
from offturn.settings import SessionSettings
from offturn.store import compactions, histories
from offturn.store.session import Session
from offturn.tasks.context import cache, jobs, provenance
from offturn.tasks.context.session_context import (
    SessionContext,
    parse_context_id,
    state_of,
)
from offturn.tasks.service import Service
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events.context import AboutModel

_RESTORED_COMPACTIONS = 100


def after_begin(work: UnitOfWork, session: Session) -> None:
    if session.revision:
        context = SessionContext(work, session)
        context.state.first_revision = session.revision
        context.save()


def after_delete(work: UnitOfWork, session: Session) -> None:
    work.service.histories.discard(session.id)


def predates_delete(session: Session, context_id: str | None) -> bool:
    """Whether the context with this id was served before the session was last deleted."""
    if (numbers := parse_context_id(context_id)) is None:
        return False
    return numbers[0] < (state_of(session).first_revision if session.live else session.revision)


def take_model(context: SessionContext, event: AboutModel) -> None:
    """Keeps what an event says of the chat model, and follows a change of its window."""
    model = context.state.model.updated(
        name=event.model,
        cache_seconds=event.cache_seconds,
        max_tokens=event.max_tokens,
        client_compacts=event.client_compacts,
        context_window=event.context_window,
    )
    if model == context.state.model:
        return
    before, limits = context.settings, context.limits
    context.use_model(model)
    if context.settings.limit != before.limit:
        _after_new_settings(context, before, limits)


def after_configure(work: UnitOfWork, session: Session, before: SessionSettings) -> None:
    context = SessionContext(work, session)
    resolved, now = context.resolve(before), context.settings
    was, limits = resolved.settings, resolved.limits(context.must_hold)
    differs = any(getattr(was, name) != getattr(now, name) for name in ContextSettings.model_fields)
    if session.spans and (differs or limits != context.limits):
        _after_new_settings(context, was, limits)
        jobs.catch_up(context, may_shrink=True)
        jobs.reconcile(context)


def after_rewind(work: UnitOfWork, session: Session, start: int) -> None:
    """Takes note that the messages from position `start` on were undone."""
    context = SessionContext(work, session)
    _rewind(context, start=start)
    context.save()


def after_rewrite(
    work: UnitOfWork, session: Session, start: int, *, retire_summaries: bool
) -> None:
    """Takes note that the caller replaced or dropped messages from position `start` on.

    The caller made that change itself, so the thinking after it counts as valid for as long as
    the context has the messages as they were sent. Under a compaction it never has.
    """
    context = SessionContext(work, session)
    if retire_summaries:
        _rewind(context, start=start)
    else:
        # This may happen on every call, so a summary that is being written is left to finish.
        invalidate(context, start, EpochReason.REWIND)
        jobs.restart_fit(context)
    if not context.state.compactions.in_use:
        set_basis(context, cache.system_basis(session), first=start, last=session.last_position)
    context.save()


def after_erase(work: UnitOfWork, session: Session, positions: Sequence[int]) -> None:
    """Removes every overlay and compaction that may quote these messages. They are made anew.

    An undone row may once have stood anywhere in the history, so for one of those they all go.
    """
    are_active = all(any(a <= each <= b for a, b in session.spans) for each in positions)
    context, start = SessionContext(work, session), min(positions) if are_active else 1
    overlays = histories.active_overlays(
        work.tx, session.id, first=start, last=session.last_position
    )
    histories.remove_overlays(work.tx, session.id, first=start)
    for position, overlay, _ in overlays:
        # The thinking was signed over the erased text, so no context is a valid basis for it.
        bare = Overlay(basis=None if overlay.basis is None else "", format=overlay.format)
        histories.put_overlay(work.tx, session.id, position, bare, None)
    _rewind(context, start=start)
    context.state.only_speaker = ""
    compactions.remove(work.tx, session.id, start=start)
    work.service.histories.discard(session.id)
    context.save()


def after_fork(work: UnitOfWork, source: Session, session: Session, *, offset: int = 0) -> None:
    """Starts a fork's context from its source's, so that it keeps the summaries and the cache.

    Call this once the messages are copied, each to its old position plus `offset`. Shrunk output
    and summaries name messages by position, so where those have moved the fork makes its own.
    """
    tx, upto = work.tx, session.last_position - offset
    for position, overlay, reduced in histories.active_overlays(tx, source.id, first=0, last=upto):
        if offset:
            overlay, reduced = Overlay(basis=overlay.basis, format=overlay.format), None
        histories.put_overlay(tx, session.id, position + offset, overlay, reduced)
    standing = [row for row in compactions.history(tx, source.id) if row.active]
    copied = [row for row in standing if row.compaction.upto <= upto and not offset]
    for row in copied:
        compactions.put(tx, session.id, row)
    context = SessionContext(work, session)
    theirs, own = state_of(source), context.state
    context.state = state = structs.replace(
        theirs,
        served=LastServed(forked_upto=0 if offset else min(upto, theirs.served.upto)),
        changes=own.changes,
        needs_fit_job=False,
        first_revision=own.first_revision,
    )
    state.compactions.resume()
    if left := standing[len(copied) :]:
        state.retire_compactions(
            first=left[0].compaction.number,
            tokens_before=left[0].provenance["tokens_before"],
            last_left=copied[-1].compaction.number if copied else 0,
        )
    context.log_change(0)
    context.save()


def check_settings(service: Service, settings: SessionSettings) -> None:
    """Refuses what only the deployment can know to be wrong."""
    known = ("llm", "digest", *service.summarisers)
    if settings.summariser not in known:
        raise Invalid(f"settings.summariser: must be one of {', '.join(known)}")


def set_basis(context: SessionContext, basis: str, *, first: int, last: int) -> None:
    """Says which context the signed thinking of these messages is valid after."""
    tx, id = context.work.tx, context.session.id
    for row in histories.between(tx, id, first=first, last=last):
        if row.overlay.basis != basis and parse(row.message).has_signed_reasoning:
            reduced = row.message if row.is_reduced else None
            histories.put_overlay(tx, id, row.position, replace(row.overlay, basis=basis), reduced)


def _after_new_settings(context: SessionContext, before: SessionSettings, limits: Limits) -> None:
    """Forgets what was learnt under the earlier settings, and uses the room of a larger window."""
    state = context.state
    if context.settings.limit != before.limit:
        state.estimate.refused = 0
    if context.limits.threshold > limits.threshold and state.compactions.count:
        _restore(context)
    state.served.break_reason = state.served.break_reason or EpochReason.SETTINGS
    state.compactions.failures = 0
    state.compactions.resume()
    jobs.restart(context)


def _restore(context: SessionContext) -> None:
    """Retires the compactions whose messages fit again."""
    state = context.state
    after = state.compactions.count - _RESTORED_COMPACTIONS
    rows = compactions.history(context.work.tx, context.session.id, after=after)
    active = [row.compaction for row in rows if row.active]
    budget = structs.replace(state.estimate, refused=0).budget(context.limits)
    if start := restorable(active, state.estimate.total - state.compactions.ready_frees, budget):
        _rewind(context, start=start, reason=EpochReason.RESTORED)


def _rewind(
    context: SessionContext, *, start: int, reason: EpochReason = EpochReason.REWIND
) -> None:
    """Retires every summary of the messages from position `start` on, made or in the making.

    This leaves the token estimate too high, so that it need not load the messages. The next fit
    corrects it.
    """
    work, session, state = context.work, context.session, context.state
    in_use = state.compactions.in_use
    if state.compactions.count:
        first, last_left = compactions.retire(work.tx, session.id, start=start)
        if first is not None:
            before = provenance.of_number(work, session, first)["tokens_before"]
            state.retire_compactions(first=first, tokens_before=before, last_left=last_left)
    state.compactions.paused_below = 0
    invalidate(context, start if state.compactions.in_use == in_use else 0, reason)
    jobs.restart(context)


def invalidate(context: SessionContext, start: int, reason: EpochReason) -> None:
    """Notes that the workers' copies and the provider's cache are wrong from this position on."""
    context.log_change(start)
    if context.state.served.context and start <= context.state.served.upto:
        context.state.served.break_reason = reason
