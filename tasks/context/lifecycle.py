"""What the events of a session mean for its context, before anyone asks for one.

Every message that is stored, undone or changed must pass through here, or cached histories would
go stale.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from msgspec import structs

from offturn.context.budget import Limits
from offturn.context.compaction.boundary import restorable
from offturn.context.entries import HistoryEntry, needs_overlay
from offturn.context.overlays import Overlay
from offturn.context.settings import ContextSettings
from offturn.context.state import EpochReason, LastServed, ServedContext
from offturn.context.tokens.sizes import content_tokens, message_tokens, tools_tokens
from offturn.errors import Invalid
from offturn.jsonio import dumps
from offturn.messages import Format, Message, new_message, parse, traits
from offturn.messages.formats.marks import lifetime, unmarked
from offturn.messages.formats.usage import read_usage
from offturn.messages.hashing import hash_of
from offturn.messages.speakers import speaker_of
from offturn.settings import SessionSettings
from offturn.store import compactions, histories, messages, prompts
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.tasks.context import cache, costs, jobs, provenance
from offturn.tasks.context.session_context import (
    HEAVY_BYTES,
    SessionContext,
    parse_context_id,
    state_of,
)
from offturn.tasks.service import Service
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Turn
from offturn.wire.events.context import AboutModel

_RESTORED_COMPACTIONS = 100
_HEAVY_MEDIA_BYTES = 2 * 2**20
_SPEAKERS_SOUGHT = 64
_NO_OVERLAY = Overlay()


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


def after_turn(
    work: UnitOfWork,
    session: Session,
    event: Turn,
    stored: Sequence[Stored],
    *,
    system_changed: bool,
) -> None:
    """Takes in a turn: its model, the provider's report, its prompts and its messages."""
    context = SessionContext(work, session)
    served = None if event.context_lost else context.served_context(event.context_id)
    take_model(context, event)
    parsed = [parse(each.message) for each in stored]
    if event.cache_seconds is None:
        marked = [each.raw for each in parsed if not each.is_plain]
        marked += [{"content": each} for each in (event.system, event.tools) if each]
        _lengthen_cache(context, lifetime(marked) if marked else None)
    _take_report(context, event, served, stored, parsed)
    if system_changed or session.tools != context.state.tools:
        _take_prompts(context, event)
    basis = _basis(context, event, served, stored[0].position) if stored else ""
    _append(context, stored, parsed, basis=basis, format=event.format)
    jobs.reconcile(context)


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
        _invalidate(context, start, EpochReason.REWIND)
        jobs.restart_fit(context)
    if not context.state.compactions.in_use:
        _set_basis(context, cache.system_basis(session), first=start, last=session.last_position)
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


def _take_report(
    context: SessionContext,
    event: Turn,
    served: ServedContext | None,
    stored: Sequence[Stored],
    answer: Sequence[Message],
) -> None:
    """Takes in what the provider said about the call that a turn answers."""
    state, now = context.state, context.work.now
    if served and event.too_long and not event.shadow:
        state.estimate.note_refusal(served.estimate, now)
        state.compactions.paused_below = 0
    if event.thinking_refused:
        last = stored[0].position - 1 if stored else context.session.last_position
        _set_basis(context, "", first=1, last=last)
        _invalidate(context, 0, EpochReason.REPAIR)
        jobs.restart_fit(context)
    if not event.usage:
        return
    usage = read_usage(event.usage, answer)
    if usage.total_input or usage.output:
        costs.record_call(context, event, usage, served, answer)
    if usage.cache_write_1h and event.cache_seconds is None:
        _lengthen_cache(context, state.model.facts.long_cache_seconds)
    if served and (tokens := usage.context_tokens) and not event.shadow:
        state.estimate.note_usage(served.estimate, tokens, limit=context.limits.limit, now=now)


def _lengthen_cache(context: SessionContext, seconds: float | None) -> None:
    """Takes a lifetime that a gateway's cache marks or usage show, if it is the longest known."""
    model = context.state.model
    if seconds and seconds > (model.facts.cache_seconds or 0):
        context.use_model(model.updated(cache_seconds=seconds))


def _take_prompts(context: SessionContext, event: Turn) -> None:
    """Counts a new system prompt or new tools, and notes whether they break the cache.

    Cache marks and deferred tools are no part of what a provider caches, so they break nothing.
    """
    tx, session, state = context.work.tx, context.session, context.state
    system = prompts.system(tx, session) if event.system is None else event.system
    tools = prompts.tools(tx, session) if event.tools is None else event.tools
    tokens = content_tokens(system) + tools_tokens(tools)
    state.estimate.total += tokens - state.estimate.prompt
    state.estimate.prompt, state.tools = tokens, session.tools
    loaded = [unmarked(tool) for tool in tools or () if not tool.get("defer_loading")]
    texts = new_message("system", system).texts
    before = state.cached_prompt
    state.cached_prompt = (
        hash_of(dumps(loaded)) if loaded else "",
        hash_of(*texts) if system else "",
    )
    if before not in (None, state.cached_prompt):
        same_tools = before and before[0] == state.cached_prompt[0]
        state.served.break_reason = EpochReason.SYSTEM if same_tools else EpochReason.TOOLS


def _append(
    context: SessionContext,
    stored: Sequence[Stored],
    parsed: Sequence[Message],
    *,
    basis: str,
    format: Format | None,
) -> None:
    state, is_heavy = context.state, _is_heavy(stored, parsed)
    named = [speaker_of(each) for each in parsed if "meta" in each.raw or "name" in each.raw]
    if not state.is_group and (speakers := set(filter(None, named))):
        _take_speakers(context, speakers, before=stored[0].position)
    entries, may_shrink = [], False
    for each, message in zip(stored, parsed, strict=True):
        overlay = _NO_OVERLAY
        if not message.is_plain:
            overlay = _first_overlay(context, each, message, basis=basis, format=format)
            message = parse(each.message, overlay.format) if overlay.format else message
            if message.results or message.calls or traits(message.format).reply_is_several_items:
                state.format = message.format
            may_shrink = may_shrink or any(map(needs_overlay, message.results))
        tokens = _text_bytes(each, message) // 4 if is_heavy else message_tokens(message)
        state.estimate.total += tokens
        if message.role == "user" and (message.is_plain or not message.results):
            state.estimate.largest_ask = max(state.estimate.largest_ask, tokens)
        # Without a log of changes, no worker has a copy of the history to add it to.
        if state.changes:
            entries.append(
                HistoryEntry(each.position, message, overlay, each.at, False, state.is_group)
            )
    state.format = format or state.format
    if entries:
        _extend_copy(context, entries)
    if is_heavy:
        state.needs_fit_job = True
    else:
        jobs.catch_up(context, may_shrink=may_shrink and context.settings.shrink)


def _is_heavy(stored: Sequence[Stored], parsed: Sequence[Message]) -> bool:
    """Whether new messages are the fit job's to count and shrink. Images take far less work."""
    size = sum([each.size for each in stored])
    if size <= HEAVY_BYTES:
        return False
    return size > _HEAVY_MEDIA_BYTES or sum(map(_text_bytes, stored, parsed)) > HEAVY_BYTES


def _text_bytes(stored: Stored, message: Message) -> int:
    return stored.size - sum(len(each.data) for each in message.media if each.kind == "image")


def _take_speakers(context: SessionContext, speakers: set[str], *, before: int) -> None:
    """Makes the session a group once a second person speaks, which changes every user message."""
    state = context.state
    if not state.only_speaker and before > 1:
        # The session may be older than this rule.
        earlier = messages.backwards(context.work.tx, context.session.id, before=before)
        found = (speaker_of(parse(each.message)) for each in islice(earlier, _SPEAKERS_SOUGHT))
        speakers = speakers.union(filter(None, found))
    first, *others = {*map(hash_of, speakers), state.only_speaker} - {""}
    state.is_group, state.only_speaker = bool(others), "" if others else first
    if others:
        _invalidate(context, 0, EpochReason.SPEAKERS)
        jobs.restart_fit(context)


def _first_overlay(
    context: SessionContext, stored: Stored, message: Message, *, basis: str, format: Format | None
) -> Overlay:
    """Stores what only the turn knows about a message."""
    if message.has_signed_reasoning:
        overlay = Overlay(basis=basis)
    elif format and message.is_system:
        overlay = Overlay(format=format)  # It then keeps its place in the history.
    else:
        return _NO_OVERLAY
    histories.put_overlay(context.work.tx, context.session.id, stored.position, overlay, None)
    return overlay


def _extend_copy(context: SessionContext, entries: Sequence[HistoryEntry]) -> None:
    """Logs the new messages, and adds them to this worker's copy if that is current."""
    cached, state, first = context.cached(), context.state, entries[0].position
    is_current = cached and (cached.changes, cached.upto) == (state.changes, first - 1)
    context.log_change(first)
    if cached and is_current:
        history = cached.history.extended(entries, keep_last_user=state.compactions.shows_last_user)
        context.remember(cached._replace(history=history, upto=entries[-1].position))


def _basis(context: SessionContext, event: Turn, served: ServedContext | None, first: int) -> str:
    """Returns the hash of the context that the turn's thinking follows, or "" if it is unknown."""
    if context.state.served.context is None or event.shadow or event.bypassed:
        return cache.system_basis(context.session)
    # A message that came in while the model was answering precedes the answer, yet it never saw it.
    overtaken = event.context_id and served and served.upto != first - 1
    return served.hash if served and not overtaken else ""


def _set_basis(context: SessionContext, basis: str, *, first: int, last: int) -> None:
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
    _invalidate(context, start if state.compactions.in_use == in_use else 0, reason)
    jobs.restart(context)


def _invalidate(context: SessionContext, start: int, reason: EpochReason) -> None:
    """Notes that the workers' copies and the provider's cache are wrong from this position on."""
    context.log_change(start)
    if context.state.served.context and start <= context.state.served.upto:
        context.state.served.break_reason = reason
