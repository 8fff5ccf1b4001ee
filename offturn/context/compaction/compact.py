"""Measures a window, and compacts it as deeply as its budget demands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from offturn.context import budget
from offturn.context.additions import without_old_additions
from offturn.context.budget import Budget
from offturn.context.compaction import boundary
from offturn.context.compaction.summary_text import Written, summarised
from offturn.context.render.render import Rendered, render
from offturn.context.shrink import Shrinker
from offturn.context.steps.shrink import prepare
from offturn.context.steps.truncate import SMALLEST_CAP, Cap, level, reducible
from offturn.context.tokens.sizes import Meter
from offturn.context.views import View
from offturn.context.window import Compaction, Window
from offturn.errors import CannotFit
from offturn.jsonio import Json
from offturn.messages import Format
from offturn.settings import SessionSettings

Reason = Literal["compaction", "set_aside", "media", "truncated"]


@dataclass(frozen=True, kw_only=True)
class Fitted:
    """A window, the context that it renders to, and the budget that this is held against."""

    window: Window
    rendered: Rendered
    budget: Budget
    provenance: Json | None = None
    """Where the window's compaction came from, if it is new."""
    refusal: CannotFit | None = None
    reason: Reason | None = None
    """Why messages that had been served changed, if any did."""

    @property
    def is_over(self) -> bool:
        return self.budget.is_over(self.rendered.estimate)

    @property
    def is_due(self) -> bool:
        return self.budget.is_due(self.rendered.estimate)

    @property
    def tokens(self) -> int:
        """The context's size as the provider will count it."""
        return self.budget.meter.tokens(self.rendered.estimate)


@dataclass(frozen=True, kw_only=True)
class Compactor:
    settings: SessionSettings
    shrinkers: Sequence[Shrinker]
    format: Format | None
    meter: Meter = field(default_factory=Meter)
    served_upto: int = 0
    """The last position in the context that was served before this one."""
    refused: int = 0
    """Our estimate of the smallest context that the provider has called too long, or 0."""
    earlier: Rendered | None = None
    """A context of this session from which rendering may go on, to spare it the same work."""

    def measure(self, window: Window, cap: Cap | None = None) -> Fitted:
        """Makes the views that are missing, and renders the window."""
        window = prepare(window, self.settings, self.shrinkers, cap)
        room = Budget.of(window, self.settings, self.meter, self.refused, self.format)
        rendered = render(window, self.format, self.earlier)
        return Fitted(
            window=window, rendered=rendered, budget=room, refusal=room.refusal(self.settings)
        )

    def under(self, window: Window, applied: Compaction) -> Fitted:
        return self.measure(without_old_additions(window.under(applied)))

    def compact(self, now: Fitted, reason: str) -> Fitted:
        """Compacts whatever the threshold, if that makes the context smaller."""
        if now.is_over:
            return self._forced(now, reason)
        after = self._recorded(now, self._attempt(now, self.place(now), is_final=True), reason)
        return after if self._is_useful(after) and after.tokens < now.tokens else now

    def compact_if_worthwhile(self, now: Fitted) -> Fitted:
        """Compacts a window that has reached the threshold, if that frees enough."""
        after = self._attempt(now, self.place(now))
        after = self._recorded(now, after, self.threshold_reason(now))
        freed = now.rendered.estimate - after.rendered.estimate
        by_size = not self.settings.trim and self.settings.keep_last is None
        pays = freed >= now.budget.worthwhile(patient=by_size)
        return after if pays and self._is_useful(after) else now

    def threshold_reason(self, now: Fitted) -> str:
        return f"{now.tokens:,} tokens reached the threshold of {self.settings.threshold:,}."

    def place(self, now: Fitted) -> int:
        """Returns the position at which the session's settings cut."""
        settings, room = self.settings, now.budget
        history = min(room.until_threshold, now.rendered.estimate - room.fixed)
        count = None if settings.trim == "max_tokens" else settings.keep_last
        if settings.trim == "max_tokens" and settings.trim_tokens:
            wanted = room.meter.capacity(settings.trim_tokens) - room.fixed
            tokens = min(wanted, budget.FULL * room.until_limit)
        elif count is not None:
            tokens = budget.REQUESTED_TAIL * room.until_limit
        else:
            tokens = (budget.REQUESTED_TAIL if settings.trim else budget.TAIL) * history
        return boundary.place(now.window, tokens=int(tokens), count=count)

    def frees(self, now: Fitted, upto: int) -> int:
        """Returns the tokens that a compaction up to that position would take out."""
        pinned = [each.position for each in boundary.pins(now.window, self.settings)]
        gone = boundary.taken(now.window, Compaction(upto=upto, pinned=pinned))
        return sum(each.tokens for each in gone)

    def summary_room(self, now: Fitted, upto: int) -> int:
        """Returns the size of a summary that leaves room to grow beside the messages that stay."""
        room = now.budget.until_limit
        history = sum(each.tokens for each in now.window.entries if not each.is_system)
        kept = history - self.frees(now, upto) - now.budget.latest_user
        share = budget.FULL if self.settings.keep_last is None else budget.ROOMY
        useful = min(budget.USEFUL_SUMMARY_TOKENS, budget.FULL * room - kept)
        return int(min(now.budget.summary, max(share * room - kept, useful, budget.TAIL * room)))

    def with_written(self, now: Fitted, written: Written, *, is_final: bool = False) -> Fitted:
        """Returns the window under a summary. A digest that has gone further keeps that part."""
        window, settings = now.window, self.settings
        upto = max(written.upto, window.compaction.upto)
        keep = boundary.pins(window, settings)
        cut = boundary.trimmed(window, settings, upto=upto, keep=keep)
        tokens = self.summary_room(now, upto)
        cut = summarised(
            window, settings, cut, tokens=tokens, room=now.budget.until_limit, written=written
        )
        return self.under(window, replace(cut, is_final=is_final))

    def behind_provider_summary(self, now: Fitted) -> Fitted | None:
        """Drops what precedes a provider's signed summary, which must come first in its place."""
        window = now.window
        holders = [
            e for e in window.tally.provider_summaries if e.position > window.compaction.upto
        ]
        signed = [each for each in holders if any(p.signed for p in each.message.compactions)]
        if not signed:
            return None
        first = next(each for each in window.entries if not each.is_system)
        if signed[-1] is first and not window.compaction.summary:
            return None
        keep = boundary.pins(window, self.settings)
        cut = boundary.trimmed(window, self.settings, upto=signed[-1].position, keep=keep)
        # The block stands for those messages, so no summariser is to read them again.
        after = self.under(window, replace(cut, written_upto=cut.upto, is_final=True))
        reason = "The provider's compaction block stands for these messages."
        after = self._forced(after, reason) if after.is_over else after
        return self._recorded(now, after, reason, source="trim")

    def _is_useful(self, after: Fitted) -> bool:
        took = after.provenance and after.provenance["source_ids"]
        return bool(took and (after.window.compaction.summary or self.settings.trim))

    def _forced(self, now: Fitted, reason: str) -> Fitted:
        for after in self._deeper(now):
            cut = after.window.compaction
            is_same = cut.summary == now.window.compaction.summary
            if is_same and not boundary.taken(now.window, cut):
                # There is nothing to take out here. Truncating output may do, in the same epoch.
                squeezed = self._squeezed(now)
                if not squeezed.is_over and self._served(squeezed) == self._served(now):
                    return squeezed
            if after.is_over:
                after = self._squeezed(after)
            if not after.is_over:
                return self._recorded(now, after, reason)
        # The budget leaves out the few tokens that frame a request, and the lines that we add.
        sizes = f"may have {self.settings.limit:,} tokens, and must hold {after.tokens:,}"
        return replace(now, refusal=CannotFit(f"A context {sizes}."))

    def _served(self, now: Fitted) -> list[View]:
        return [each.view for each in now.window.entries if each.position <= self.served_upto]

    def _deeper(self, now: Fitted) -> Iterator[Fitted]:
        """Yields compactions that keep less and less, down to the latest user message alone."""
        window = now.window
        yield self._attempt(now, self.place(now))
        yield self._attempt(now, boundary.place(window, tokens=0, count=None))
        end = max([window.compaction.upto, *(each.position for each in window.entries[-1:])])
        yield self._attempt(now, end)
        latest = [window.latest_user] if window.latest_user else []
        cut = boundary.trimmed(window, self.settings, upto=end, keep=latest)
        tokens = int(budget.SUMMARY * now.budget.until_limit)
        yield self.under(
            window,
            summarised(window, self.settings, cut, tokens=tokens, room=now.budget.until_limit),
        )
        yield self.under(window, cut)

    def _attempt(self, now: Fitted, upto: int, *, is_final: bool = False) -> Fitted:
        window, settings = now.window, self.settings
        first: list[int] = []
        if settings.trim == "keep_first_and_last":
            tokens = int(budget.WORTHWHILE * now.budget.until_limit)
            first = boundary.opening(window, settings.keep_first, tokens)
        keep = boundary.pins(window, settings)
        cut = boundary.trimmed(window, settings, upto=upto, keep=keep, first=first)
        if not settings.trim:
            cut = summarised(
                window,
                settings,
                cut,
                tokens=self.summary_room(now, upto),
                room=now.budget.until_limit,
            )
        return self.under(window, replace(cut, is_final=is_final))

    def _squeezed(self, now: Fitted) -> Fitted:
        """Truncates the largest results and arguments to one size."""
        target = now.budget.fixed + int(budget.FULL * now.budget.until_limit)
        most = max(SMALLEST_CAP, level(reducible(now.window), now.rendered.estimate - target))
        return self.measure(now.window, Cap(above=most, to=most))

    def _recorded(self, before: Fitted, after: Fitted, reason: str, source: str = "") -> Fitted:
        gone = boundary.taken(before.window, after.window.compaction)
        provenance = {
            "source": source or ("trim" if self.settings.trim else "digest"),
            "source_ids": [each.id for each in gone],
            "tokens_before": before.tokens,
            "tokens_after": after.tokens,
            "reason": reason,
        }
        return replace(after, provenance=provenance)
