"""Compacts a history as deeply as its budget demands, with a digest or a trim."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from offturn.context import budget
from offturn.context.compaction import boundary
from offturn.context.compaction.summary_text import Written, summarised
from offturn.context.entries import HistoryEntry
from offturn.context.history import Compaction, History
from offturn.context.measure import Fitted, measure
from offturn.context.options import FitOptions
from offturn.context.overlays import Overlay
from offturn.context.steps.additions import without_old_additions
from offturn.context.steps.truncate import SMALLEST_CAP, Cap, level, reducible
from offturn.errors import CannotFit
from offturn.messages.formats import placement


def follow_provider_summary(now: Fitted, options: FitOptions) -> Fitted:
    """The step that drops what precedes a provider's signed summary, which must come first."""
    history = now.history
    holders = [e for e in history.tally.provider_summaries if e.position > history.compaction.upto]
    signed = [each for each in holders if any(p.signed for p in each.message.compactions)]
    if not signed:
        return now
    first = next(each for each in history.entries if not each.is_system)
    if signed[-1] is first and not history.compaction.summary:
        return now
    cut = _trimmed(now, options, signed[-1].position)
    # The block stands for those messages, so no summariser is to read them again.
    after = under(history, replace(cut, written_upto=cut.upto, is_final=True), options)
    reason = "The provider's compaction block stands for these messages."
    after = _force(after, options, reason) if after.is_over else after
    return _with_provenance(now, after, options, reason, source="trim")


def compact_if_due(now: Fitted, options: FitOptions) -> Fitted:
    """The step that compacts above the limit, and at the threshold if that frees enough.

    The threshold is left to the summary job if there is one, and waits for a tool loop's end if a
    compaction would void the loop's thinking. Neither is waited for above a price step.
    """
    settings = options.settings
    if now.is_over:
        limit = min(options.limits.limit, now.budget.calibration.tokens(now.budget.limit + 1))
        return _force(now, options, f"{now.tokens:,} tokens passed the limit of {limit:,}.")
    summary_waits = options.ready is not None and options.ready is not now.history.compaction
    can_wait = options.has_summariser or summary_waits or now.would_lose_thinking
    is_dear = options.limits.passes_price_step(now.tokens)
    if not now.is_due or (can_wait and not is_dear):
        return now
    after = _cut_at(cut_position(now, options), now, options)
    after = _with_provenance(now, after, options, threshold_reason(now, options))
    freed = now.rendered.estimate - after.rendered.estimate
    by_size = not settings.trim and settings.keep_last is None
    pays = freed >= now.budget.worthwhile(patient=by_size)
    if can_wait:
        pays = pays and not options.limits.passes_price_step(after.tokens)
    return after if pays and _took_something(after, options) else now


def compact_now(now: Fitted, options: FitOptions, reason: str) -> Fitted:
    """Compacts whatever the threshold, if that makes the context smaller."""
    if now.is_over:
        return _force(now, options, reason)
    after = _cut_at(cut_position(now, options), now, options, is_final=True)
    after = _with_provenance(now, after, options, reason)
    return after if _took_something(after, options) and after.tokens < now.tokens else now


def with_written(now: Fitted, options: FitOptions, written: Written, *, is_final: bool) -> Fitted:
    """Returns the history under a written summary. A digest that goes further keeps that part."""
    history, upto = now.history, max(written.upto, now.history.compaction.upto)
    cut = _trimmed(now, options, upto)
    tokens, room = summary_room(now, options, upto), now.budget.available_to_limit
    cut = summarised(history, options, cut, tokens=tokens, room=room, written=written)
    return under(history, replace(cut, is_final=is_final), options)


def under(history: History, compaction: Compaction, options: FitOptions) -> Fitted:
    """Measures the history as it is once the compaction applies."""
    return measure(without_old_additions(history.under(compaction)), options)


def threshold_reason(now: Fitted, options: FitOptions) -> str:
    return f"{now.tokens:,} tokens reached the threshold of {options.limits.threshold:,}."


def cut_position(now: Fitted, options: FitOptions) -> int:
    """Returns the position of the last message that a compaction takes, by the settings."""
    settings, room = options.settings, now.budget
    size = min(room.available_to_threshold, now.rendered.estimate - room.fixed)
    count = None if settings.trim == "max_tokens" else settings.keep_last
    if settings.trim == "max_tokens" and settings.trim_tokens:
        wanted = room.calibration.to_estimate(settings.trim_tokens) - room.fixed
        tokens = min(wanted, budget.FULL * room.available_to_limit)
    elif count is not None:
        tokens = budget.REQUESTED_TAIL * room.available_to_limit
    else:
        tokens = (budget.REQUESTED_TAIL if settings.trim else budget.TAIL) * size
    return boundary.place(now.history, tokens=int(tokens), count=count)


def tokens_taken(now: Fitted, options: FitOptions, upto: int) -> int:
    """Returns the tokens that a compaction up to that position would take out."""
    pinned = [each.position for each in boundary.pins(now.history, options.settings)]
    gone = boundary.taken(now.history, Compaction(upto=upto, pinned=pinned))
    return sum(each.tokens for each in gone)


def summary_room(now: Fitted, options: FitOptions, upto: int) -> int:
    """Returns the size of a summary that leaves room to grow beside the messages that stay."""
    room = now.budget.available_to_limit
    size = sum(each.tokens for each in now.history.entries if not each.is_system)
    kept = size - tokens_taken(now, options, upto) - now.budget.latest_user
    share = budget.FULL if options.settings.keep_last is None else budget.ROOMY
    useful = min(budget.USEFUL_SUMMARY_TOKENS, budget.FULL * room - kept)
    return int(min(now.budget.summary, max(share * room - kept, useful, budget.TAIL * room)))


def _force(now: Fitted, options: FitOptions, reason: str) -> Fitted:
    """Returns the shallowest compaction that fits the limit, or a refusal if none does."""
    for after in _ever_deeper(now, options):
        cut = after.history.compaction
        if cut.summary == now.history.compaction.summary and not boundary.taken(now.history, cut):
            # This cut takes nothing out. Truncating new output may do, and keeps the cache.
            truncated = _truncate_largest(now, options)
            keeps_cache = _served_overlays(truncated, options) == _served_overlays(now, options)
            if keeps_cache and not truncated.is_over:
                return truncated
        if after.is_over:
            after = _truncate_largest(after, options)
        if not after.is_over:
            return _with_provenance(now, after, options, reason)
    # The budget leaves out the few tokens that frame a request, and the lines that we add.
    sizes = f"may have {options.limits.limit:,} tokens, and must hold {after.tokens:,}"
    return replace(now, refusal=CannotFit(f"A context {sizes}."))


def _ever_deeper(now: Fitted, options: FitOptions) -> Iterator[Fitted]:
    """Yields compactions that keep less and less, down to the latest user message alone."""
    history, room = now.history, now.budget.available_to_limit
    yield _cut_at(cut_position(now, options), now, options)
    yield _cut_at(boundary.place(history, tokens=0, count=None), now, options)
    end = max([history.compaction.upto, *(each.position for each in history.entries[-1:])])
    yield _cut_at(end, now, options)
    latest = [history.latest_user] if history.latest_user else []
    cut = _trimmed(now, options, end, keep=latest)
    tokens = int(budget.SUMMARY * room)
    yield under(history, summarised(history, options, cut, tokens=tokens, room=room), options)
    yield under(history, cut, options)


def _cut_at(upto: int, now: Fitted, options: FitOptions, *, is_final: bool = False) -> Fitted:
    history, settings, room = now.history, options.settings, now.budget.available_to_limit
    first: list[int] = []
    if settings.trim == "keep_first_and_last":
        first = boundary.opening(history, settings.keep_first, int(budget.WORTHWHILE * room))
    cut = _trimmed(now, options, upto, first=first)
    if not settings.trim:
        cut = summarised(history, options, cut, tokens=summary_room(now, options, upto), room=room)
    return under(history, replace(cut, is_final=is_final), options)


def _trimmed(
    now: Fitted,
    options: FitOptions,
    upto: int,
    *,
    keep: Sequence[HistoryEntry] | None = None,
    first: Sequence[int] = (),
) -> Compaction:
    """Returns a compaction with no summary. By default it keeps the latest ask."""
    history, settings = now.history, options.settings
    keep = boundary.pins(history, settings) if keep is None else keep
    cut = boundary.trimmed(
        history, settings, upto=upto, keep=keep, first=first, room=now.budget.available_to_limit
    )
    replies = [each.message for each in history.entries if each.message.role == "assistant"]
    pads = placement.pads_reasoning(replies) if replies else history.compaction.pads_reasoning
    return replace(cut, pads_reasoning=pads)


def _truncate_largest(now: Fitted, options: FitOptions) -> Fitted:
    """Truncates the largest results and arguments to one size, so that the context has room."""
    target = now.budget.fixed + int(budget.FULL * now.budget.available_to_limit)
    most = max(SMALLEST_CAP, level(reducible(now.history), now.rendered.estimate - target))
    return measure(now.history, options, Cap(above=most, to=most))


def _served_overlays(now: Fitted, options: FitOptions) -> list[Overlay]:
    return [each.overlay for each in now.history.entries if each.position <= options.served_upto]


def _took_something(after: Fitted, options: FitOptions) -> bool:
    """Whether the compaction took messages out, and left a summary unless it is a trim."""
    took = after.provenance and after.provenance["source_ids"]
    return bool(took and (after.history.compaction.summary or options.settings.trim))


def _with_provenance(
    before: Fitted, after: Fitted, options: FitOptions, reason: str, source: str = ""
) -> Fitted:
    gone = boundary.taken(before.history, after.history.compaction)
    provenance = {
        "source": source or ("trim" if options.settings.trim else "digest"),
        "source_ids": [each.id for each in gone],
        "tokens_before": before.tokens,
        "tokens_after": after.tokens,
        "reason": reason,
    }
    return replace(after, provenance=provenance)
