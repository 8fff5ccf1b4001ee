"""Brings a window within its limits, changing as little as possible of what was served.

The steps go from the cheapest loss to the dearest: leave out old media, truncate what is new and
oversized, set aside what is stale, and only then compact.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from offturn.context import additions, budget
from offturn.context.compaction.compact import Compactor, Fitted, Reason
from offturn.context.steps.clear import SHORT_SESSION_TOKENS, set_aside
from offturn.context.steps.markers import Retrieval
from offturn.context.steps.media import Load, bound_media
from offturn.context.steps.truncate import SMALLEST_CAP, Cap
from offturn.context.views import Recalled, Reduction, View
from offturn.context.window import Compaction, Window

__all__ = ["Fitted", "Fitter"]

Recall = Callable[[Window], Recalled | None]
"""Chooses the compacted messages to quote beside the window's latest user message."""

# The price rule reads the whole window, so it runs only when that has grown by some messages: at
# least this many, and this share of it. Its cost for each message is then constant.
_CHECK_MESSAGES = 8
_CHECK_SHARE = 1 / 50


@dataclass(frozen=True, kw_only=True)
class Fitter(Compactor):
    has_summariser: bool = False
    """Whether a summariser in the background deals with the threshold."""
    idle_seconds: float | None = None
    """The time since the last context was served, if that is known."""
    volatile: str | None = None
    """The gateway's text of the moment, for the context that is being served."""

    def fit(
        self,
        window: Window,
        *,
        ready: Compaction | None = None,
        serving: bool = True,
        recall: Recall | None = None,
    ) -> Fitted:
        """Fits the window. `ready` is a summary that waits for the moment when it costs least."""
        noted = window
        if serving and self.volatile:
            noted = additions.with_volatile(window, self.volatile, served_upto=self.served_upto)
        fitted = self._fit(noted, ready, serving)
        if recall and not fitted.refusal:
            waiting = None if fitted.window.compaction is ready else ready
            fitted = self._with_recall(fitted, recall, waiting)
        return replace(fitted, reason=self._reason(window, fitted.window))

    def _fit(self, window: Window, ready: Compaction | None, serving: bool) -> Fitted:
        now = self.measure(window)
        if ready and (now.is_over or (serving and not _disturbs(now, ready))):
            now, ready = self.under(now.window, ready), None
        now = self._within_media_bounds(now)
        if now.refusal:
            now = self.measure(additions.without_additions(now.window))
        if now.refusal:
            return now
        if superseded := self.behind_provider_summary(now):
            return superseded
        if now.is_over:
            now = self._without_oversized(now)
        now = self._with_stale_set_aside(now, serving)
        if now.is_over:
            limit = min(self.settings.limit, now.budget.meter.tokens(now.budget.limit + 1))
            reason = f"{now.tokens:,} tokens passed the limit of {limit:,}."
            return self.compact(now, reason)
        if now.is_due and not (self.has_summariser or ready or _would_lose_thinking(now)):
            return self.compact_if_worthwhile(now)
        return now

    def _within_media_bounds(self, now: Fitted) -> Fitted:
        load = Load(now.rendered.size, now.rendered.images)
        limit = Load.limit(self.settings, now.window, now.rendered)
        bounded = bound_media(now.window, self.settings, load, limit)
        return now if bounded is now.window else self.measure(bounded)

    def _without_oversized(self, now: Fitted) -> Fitted:
        """Truncates only what was never served, which does not break the cache."""
        above = max(SMALLEST_CAP, int(budget.OVERSIZED * now.budget.until_limit))
        to = max(SMALLEST_CAP, int(budget.TRUNCATED * now.budget.until_limit))
        return self.measure(now.window, Cap(above=above, to=to, after=self.served_upto))

    def _with_stale_set_aside(self, now: Fitted, serving: bool) -> Fitted:
        settings, window = self.settings, now.window
        is_short = now.rendered.estimate - now.budget.fixed < SHORT_SESSION_TOKENS
        if is_short or not settings.set_aside or (_would_lose_thinking(now) and not now.is_over):
            return now
        is_cold = settings.cache_seconds == 0 or (self.idle_seconds or 0) > settings.cache_seconds
        is_time = serving and (is_cold or self._is_time_to_check(now))
        if not ((is_time or now.is_due) and Retrieval.of(settings, window.tools).is_confirmed):
            return now
        # The compaction that is due would rewrite everything too, and lose more.
        cached_upto = 0 if is_cold or now.is_due else self.served_upto
        lighter = set_aside(window, settings, cached_upto=cached_upto)
        if lighter is window:
            return now
        after = self.measure(lighter)
        freed = now.rendered.estimate - after.rendered.estimate
        falls_short = now.is_due and (after.is_due or freed < now.budget.worthwhile())
        return now if falls_short else after

    def _is_time_to_check(self, now: Fitted) -> bool:
        entries, since = now.window.entries, self.served_upto
        newest = entries[-1].position
        if newest > since and not now.rendered.in_loop:
            # Thinking may have kept the rule from running at any time since the last ask.
            asks = (each for each in reversed(entries) if each.user_content)
            since = next((each.position for each in asks if each.position <= since), 0)
        step = max(_CHECK_MESSAGES, int(_CHECK_SHARE * len(entries)))
        return newest // step > since // step

    def _with_recall(self, fitted: Fitted, recall: Recall, ready: Compaction | None) -> Fitted:
        """Makes room for recalled text by compacting, but never by a second compaction."""
        if not fitted.provenance:
            quoting = additions.with_recalled(fitted.window, recall(fitted.window))
            if quoting is fitted.window:
                return fitted
            before, fitted = fitted.window.compaction, self._fit(quoting, ready, serving=True)
            if fitted.window.compaction is before:
                return fitted
        # The messages that were compacted just now may be the ones to recall.
        after = self.measure(additions.with_recalled(fitted.window, recall(fitted.window)))
        return fitted if after.is_over else replace(after, provenance=fitted.provenance)

    def _reason(self, before: Window, after: Window) -> Reason | None:
        if after.compaction is not before.compaction:
            return "compaction"
        if after.entries is before.entries:
            return None
        pairs = zip(before.entries, after.entries, strict=True)
        changed = [(a, b) for a, b in pairs if a is not b and a.position <= self.served_upto]
        return next(filter(None, (_change(a.view, b.view) for a, b in changed)), None)


def _change(before: View, after: View) -> Reason | None:
    new: Sequence[Reduction] = [
        each.reduction for n, each in after.results.items() if each != before.results.get(n)
    ]
    if len(after.media) > len(before.media):
        return "media"
    if Reduction.SET_ASIDE in new:
        return "set_aside"
    if Reduction.TRUNCATED in new:
        return "truncated"
    # Arguments that were served are truncated only together with a compaction.
    return "set_aside" if after.arguments.keys() > before.arguments.keys() else None


def _would_lose_thinking(now: Fitted) -> bool:
    return now.rendered.in_loop and now.rendered.thinking_kept


def _disturbs(now: Fitted, ready: Compaction) -> bool:
    """Whether the summary had better wait for the end of the turn."""
    frees_nothing = ready.upto == now.window.compaction.upto
    return _would_lose_thinking(now) or (now.rendered.in_loop and frees_nothing)
