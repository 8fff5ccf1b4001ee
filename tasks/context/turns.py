"""What a turn means for its session's context: the provider's report, the prompts, the messages."""

from collections.abc import Sequence
from itertools import islice

from offturn.context.cached_history import CachedHistory
from offturn.context.entries import HistoryEntry, needs_overlay
from offturn.context.overlays import Overlay
from offturn.context.state import EpochReason, ServedContext
from offturn.context.tokens.sizes import content_tokens, message_tokens, tools_tokens
from offturn.jsonio import dumps
from offturn.messages import Format, Message, new_message, parse, traits
from offturn.messages.formats.marks import lifetime, unmarked
from offturn.messages.formats.usage import read_usage
from offturn.messages.hashing import hash_of
from offturn.messages.speakers import speaker_of
from offturn.store import histories, messages, prompts
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.tasks.context import cache, costs, jobs
from offturn.tasks.context.lifecycle import invalidate, set_basis, take_model
from offturn.tasks.context.session_context import (
    SessionContext,
)
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Turn

_HEAVY_TEXT_BYTES = 2**20
_HEAVY_MEDIA_BYTES = 2 * 2**20
"""A turn with more text or media than these is left to the fit job."""
_SPEAKERS_SOUGHT = 64
_NO_OVERLAY = Overlay()


def after_turn(
    work: UnitOfWork,
    session: Session,
    event: Turn,
    stored: Sequence[Stored],
    parsed: Sequence[Message],
    *,
    system_changed: bool,
) -> None:
    """Takes in a turn: its model, the provider's report, its prompts and its messages."""
    context = SessionContext(work, session)
    served = None if event.context_lost else context.served_context(event.context_id)
    take_model(context, event)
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
        set_basis(context, "", first=1, last=last)
        invalidate(context, 0, EpochReason.REPAIR)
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
    if stored and stored[0].position == 1 and not is_heavy and any(x.has_results for x in parsed):
        # The results are about to be shrunk, and with a copy they need not be read back for that.
        context.log_change(0)
        context.remember(CachedHistory())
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
        # Intake batches a large event apart, so shrinking what it brought holds up no small one.
        context.most_to_shrink = max(context.most_to_shrink, sum([each.size for each in stored]))
        jobs.catch_up(context, may_shrink=may_shrink and context.settings.shrink)


def _is_heavy(stored: Sequence[Stored], parsed: Sequence[Message]) -> bool:
    """Whether new messages are the fit job's to count and shrink. Images take far less work."""
    size = sum([each.size for each in stored])
    if size <= _HEAVY_TEXT_BYTES:
        return False
    return size > _HEAVY_MEDIA_BYTES or sum(map(_text_bytes, stored, parsed)) > _HEAVY_TEXT_BYTES


def _text_bytes(stored: Stored, message: Message) -> int:
    return stored.size - sum(each.size for each in message.media if each.kind == "image")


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
        invalidate(context, 0, EpochReason.SPEAKERS)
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
