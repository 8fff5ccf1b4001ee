"""Brings a session's history within its limits, changing as little as possible of what was served.

Each step takes the measured history and returns it, changed or not. They go from the smallest
loss to the largest, and the first one that compacts or refuses is the last to run.
"""

from collections.abc import Callable
from dataclasses import replace

from offturn.context import budget
from offturn.context.compaction.compact import compact_if_due, follow_provider_summary, under
from offturn.context.history import History
from offturn.context.measure import Fitted, measure
from offturn.context.options import FitOptions, Recall
from offturn.context.steps import additions
from offturn.context.steps.clear import clear_stale
from offturn.context.steps.media import limit_media
from offturn.context.steps.truncate import SMALLEST_CAP, Cap

Step = Callable[[Fitted, FitOptions], Fitted]


def fit(history: History, options: FitOptions) -> Fitted:
    if options.volatile:
        history = additions.with_volatile(
            history, options.volatile, served_upto=options.served_upto
        )
    fitted = _make_room(history, options)
    if options.recall and not fitted.refusal:
        fitted = _with_recall(fitted, options, options.recall)
    return fitted


def _make_room(history: History, options: FitOptions) -> Fitted:
    steps: tuple[Step, ...] = (
        use_ready_summary,
        limit_media,
        refuse_if_unfit,
        follow_provider_summary,
        truncate_oversized,
        clear_stale,
        clear_to_price_step,
        compact_if_due,
    )
    now = measure(history, options)
    for step in steps:
        now = step(now, options)
        if now.provenance or now.refusal:
            break
    return now


def use_ready_summary(now: Fitted, options: FitOptions) -> Fitted:
    """Starts using a summary that was written in the background.

    Below the limit and any price step, that waits for the end of a tool loop if it would void the
    loop's thinking, or if it only replaces a digest and so frees nothing.
    """
    ready, in_use = options.ready, now.history.compaction
    if ready is None or ready is in_use:
        return now
    waits = now.would_lose_thinking or (now.rendered.in_loop and ready.upto == in_use.upto)
    is_time = (
        now.is_over
        or options.limits.passes_price_step(now.tokens)
        or (options.is_serving and not waits)
    )
    return under(now.history, ready, options) if is_time else now


def refuse_if_unfit(now: Fitted, options: FitOptions) -> Fitted:
    """Refuses if the system prompt, the tools and the latest user message alone pass the limit.

    What we added to that message is dropped first.
    """
    if now.budget.available_to_limit >= 0:
        return now
    now = measure(additions.without_additions(now.history), options)
    return replace(now, refusal=now.budget.refusal(options.limits))


def truncate_oversized(now: Fitted, options: FitOptions) -> Fitted:
    """Truncates huge results and arguments that were never served, which keeps the cache."""
    if not now.is_over:
        return now
    above = max(SMALLEST_CAP, int(budget.OVERSIZED * now.budget.available_to_limit))
    to = max(SMALLEST_CAP, int(budget.TRUNCATED * now.budget.available_to_limit))
    return measure(now.history, options, Cap(above=above, to=to, after=options.served_upto))


def clear_to_price_step(now: Fitted, options: FitOptions) -> Fitted:
    """Sets output aside to get under a price step, for a caller whose history we do not compact."""
    step = options.limits.price_step
    if not (step and options.limits.leave_to_client and now.tokens > step):
        return now
    due = replace(
        now, budget=replace(now.budget, threshold=now.budget.calibration.to_estimate(step))
    )
    after = clear_stale(due, options)
    return after if after.tokens <= step else now


def _with_recall(fitted: Fitted, options: FitOptions, recall: Recall) -> Fitted:
    """Quotes compacted messages beside the ask. That may cause a compaction, but never a second."""
    if not fitted.provenance:
        quoting = additions.with_recalled(fitted.history, recall(fitted.history))
        if quoting is fitted.history:
            return fitted
        before, fitted = fitted.history.compaction, _make_room(quoting, options)
        if fitted.history.compaction is before:
            return fitted
    # The messages that were compacted just now may be the ones to recall.
    after = measure(additions.with_recalled(fitted.history, recall(fitted.history)), options)
    return fitted if after.is_over else replace(after, provenance=fitted.provenance)
