"""Brings a window within its limit, changing as little as possible of what was served."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from offturn.context import budget, compaction
from offturn.context.budget import Budget
from offturn.context.preparation import SMALLEST_CAP, Cap, level, prepare, reducible
from offturn.context.render import Rendered, render
from offturn.context.shrink import Shrinker
from offturn.context.tokens.sizes import Meter
from offturn.context.views import View
from offturn.context.window import Compaction, Window
from offturn.errors import CannotFit
from offturn.history import blocks
from offturn.jsonio import Json
from offturn.settings import SessionSettings


@dataclass(frozen=True, kw_only=True)
class Fitted:
    window: Window
    rendered: Rendered
    budget: Budget
    provenance: Json | None = None
    """The provenance of the window's cut, if it is new."""
    refusal: CannotFit | None = None

    @property
    def is_over(self) -> bool:
        return self.rendered.estimate > self.budget.limit

    @property
    def is_due(self) -> bool:
        return self.budget.is_due(self.rendered.estimate)

    @property
    def tokens(self) -> int:
        return self.budget.meter.tokens(self.rendered.estimate)


@dataclass(frozen=True, kw_only=True)
class Fitter:
    settings: SessionSettings
    shrinkers: Sequence[Shrinker]
    format: str
    meter: Meter = field(default_factory=Meter)
    served_upto: int = 0
    has_summariser: bool = False
    """Whether a summariser in the background sees to the threshold."""

    def measure(self, window: Window, cap: Cap | None = None) -> Fitted:
        window = prepare(window, self.settings, self.shrinkers, cap)
        room = Budget.of(window, self.settings, self.meter)
        rendered = render(window, self.format)
        return Fitted(
            window=window, rendered=rendered, budget=room, refusal=room.refusal(self.settings)
        )

    def fit(
        self, window: Window, *, ready: Compaction | None = None, serving: bool = True
    ) -> Fitted:
        """`ready` is a summary that waits for the moment at which it costs least."""
        now = self.measure(window)
        if ready and (now.is_over or (serving and not _disturbs(now, ready))):
            now, ready = self.measure(now.window.under(ready)), None
        if now.refusal:
            return now
        if superseded := self._behind_signed_block(now):
            return superseded
        if now.is_over:
            # What was never served can give way without breaking the cache.
            above, to = (
                int(share * now.budget.until_limit) for share in (budget.OVERSIZED, budget.CUT_DOWN)
            )
            cap = Cap(
                above=max(SMALLEST_CAP, above), to=max(SMALLEST_CAP, to), after=self.served_upto
            )
            now = self.measure(now.window, cap)
        if now.is_over:
            reason = f"{now.tokens:,} tokens passed the limit of {self.settings.limit:,}."
            return self._forced(now, reason)
        if now.is_due and not (self.has_summariser or ready or _would_lose_thinking(now)):
            after = self._attempt(now, self.place(now), self.threshold_reason(now))
            freed = now.rendered.estimate - after.rendered.estimate
            by_size = not self.settings.trim and self.settings.keep_last is None
            if freed >= now.budget.worthwhile(patient=by_size) and self._is_useful(after):
                return after
        return now

    def compact(self, now: Fitted, reason: str) -> Fitted:
        """Compacts whatever the threshold, if that makes the context smaller."""
        if now.is_over:
            return self._forced(now, reason)
        after = self._attempt(now, self.place(now), reason)
        return after if self._is_useful(after) and after.tokens < now.tokens else now

    def threshold_reason(self, now: Fitted) -> str:
        return f"{now.tokens:,} tokens reached the threshold of {self.settings.threshold:,}."

    def place(self, now: Fitted) -> int:
        """The position at which the session's policy cuts."""
        settings, room = self.settings, now.budget
        history = min(room.until_threshold, now.rendered.estimate - room.fixed)
        count = None if settings.trim == "max_tokens" else settings.keep_last
        if settings.trim == "max_tokens" and settings.trim_tokens:
            tokens = min(
                room.meter.capacity(settings.trim_tokens) - room.fixed,
                budget.FULL * room.until_limit,
            )
        elif count is not None:
            tokens = budget.REQUESTED_TAIL * room.until_limit
        else:
            tokens = (budget.REQUESTED_TAIL if settings.trim else budget.TAIL) * history
        return compaction.place(now.window, tokens=int(tokens), count=count)

    def frees(self, now: Fitted, upto: int) -> int:
        """The tokens that a cut there would take out."""
        keep = compaction.pins(now.window, self.settings)
        cut = Compaction(upto=upto, pinned=[each.position for each in keep])
        return sum(each.tokens for each in compaction.taken(now.window, cut))

    def summary_room(self, now: Fitted, upto: int) -> int:
        """The tokens for a summary that leave room to grow beside what a cut there keeps."""
        room = now.budget
        history = sum(each.tokens for each in now.window.entries if not each.is_system)
        kept = history - self.frees(now, upto) - room.latest_user
        share = budget.FULL if self.settings.keep_last is None else budget.ROOMY
        useful = min(budget.USEFUL_SUMMARY, budget.FULL * room.until_limit - kept)
        return int(
            min(
                room.summary,
                max(share * room.until_limit - kept, useful, budget.TAIL * room.until_limit),
            )
        )

    def with_written(self, now: Fitted, written: compaction.Written) -> Fitted:
        """The window under a summary. A digest that has since gone further keeps that part."""
        window, settings = now.window, self.settings
        upto = max(written.upto, window.compaction.upto)
        cut = compaction.trimmed(
            window, settings, upto=upto, keep=compaction.pins(window, settings)
        )
        tokens = self.summary_room(now, upto)
        return self.measure(
            window.under(
                compaction.summarised(window, settings, cut, tokens=tokens, written=written)
            )
        )

    def _is_useful(self, after: Fitted) -> bool:
        took = after.provenance and after.provenance["source_ids"]
        return bool(took and (after.window.compaction.summary or self.settings.trim))

    def _forced(self, now: Fitted, reason: str) -> Fitted:
        for after in self._deeper(now, reason):
            cut = after.window.compaction
            if cut.summary == now.window.compaction.summary and not compaction.taken(
                now.window, cut
            ):
                # There is nothing to take out here. Cutting output down may do, in the same epoch.
                squeezed = self._squeezed(now)
                if not squeezed.is_over and self._served(squeezed) == self._served(now):
                    return squeezed
            if after.is_over:
                after = self._squeezed(after)
            if not after.is_over:
                return _recorded(now, after, reason, self._source)
        raise AssertionError("the last cut keeps only what is known to fit")

    def _served(self, now: Fitted) -> list[View]:
        return [each.view for each in now.window.entries if each.position <= self.served_upto]

    def _deeper(self, now: Fitted, reason: str) -> Iterator[Fitted]:
        window, end = now.window, now.window.entries[-1].position
        yield self._attempt(now, self.place(now), reason)
        yield self._attempt(now, compaction.place(window, tokens=0, count=None), reason)
        end = max(end, window.compaction.upto)
        yield self._attempt(now, end, reason)
        latest = [window.latest_user] if window.latest_user else []
        cut = compaction.trimmed(window, self.settings, upto=end, keep=latest)
        tokens = int(budget.SUMMARY * now.budget.until_limit)
        yield self.measure(
            window.under(compaction.summarised(window, self.settings, cut, tokens=tokens))
        )
        yield self.measure(window.under(cut))

    def _attempt(self, now: Fitted, upto: int, reason: str) -> Fitted:
        window, settings, room = now.window, self.settings, now.budget
        first: list[int] = []
        if settings.trim == "keep_first_and_last":
            first = compaction.opening(
                window, settings.keep_first, int(budget.WORTHWHILE * room.until_limit)
            )
        keep = compaction.pins(window, settings)
        cut = compaction.trimmed(window, settings, upto=upto, keep=keep, first=first)
        if not settings.trim:
            cut = compaction.summarised(window, settings, cut, tokens=self.summary_room(now, upto))
        return _recorded(now, self.measure(window.under(cut)), reason, self._source)

    def _squeezed(self, now: Fitted) -> Fitted:
        """Cuts the largest results and arguments down to one size."""
        target = now.budget.fixed + int(budget.FULL * now.budget.until_limit)
        most = max(SMALLEST_CAP, level(reducible(now.window), now.rendered.estimate - target))
        return self.measure(now.window, Cap(above=most, to=most))

    def _behind_signed_block(self, now: Fitted) -> Fitted | None:
        """Anthropic's signed compaction block must come first, in place of what it summarises."""
        window = now.window
        history = [each for each in window.entries if not each.is_system]
        signed = [
            each
            for each in window.tail
            if any(block.get("signature") for block in blocks.compactions(each.message))
        ]
        if not signed or (signed[-1] is history[0] and not window.compaction.summary):
            return None
        keep = compaction.pins(window, self.settings)
        cut = compaction.trimmed(window, self.settings, upto=signed[-1].position, keep=keep)
        # The block stands for those messages, so no summariser is to read them again.
        after = self.measure(window.under(replace(cut, written_upto=cut.upto)))
        reason = "The provider's compaction block stands for these messages."
        return _recorded(
            now, self._forced(after, reason) if after.is_over else after, reason, "trim"
        )

    @property
    def _source(self) -> str:
        return "trim" if self.settings.trim else "digest"


def _recorded(before: Fitted, after: Fitted, reason: str, source: str) -> Fitted:
    provenance = {
        "source": source,
        "source_ids": [
            each.id for each in compaction.taken(before.window, after.window.compaction)
        ],
        "tokens_before": before.tokens,
        "tokens_after": after.tokens,
        "reason": reason,
    }
    return replace(after, provenance=provenance)


def _would_lose_thinking(now: Fitted) -> bool:
    return now.rendered.in_loop and now.rendered.thinking_kept


def _disturbs(now: Fitted, ready: Compaction) -> bool:
    """Whether the summary had better wait for the end of the turn."""
    frees_nothing = ready.upto == now.window.compaction.upto
    return _would_lose_thinking(now) or (now.rendered.in_loop and frees_nothing)
