"""What a session remembers about its context, and which background jobs that calls for.

The state lives in the session's row, so a plain turn reads nothing else. Each class here is a
stored record whose fields are its keys: add fields with defaults, and never rename one.
"""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct, field

from offturn.context.budget import Budget, Limits
from offturn.context.chat_model import ChatModel
from offturn.context.history import History
from offturn.context.measure import Fitted
from offturn.context.overlays import Overlay, Reduction
from offturn.context.tokens.sizes import Calibration

HEAVY_TOKENS = 64 * 1024
"""Work on more than this is left to the fit job, so that it holds up no other session."""

_REFUSAL_SECONDS = 24 * 3600
"""A provider's "too long" is believed for this long, so that a mistaken one passes."""


class EpochReason(StrEnum):
    """Why a context does not begin with the one before it."""

    FIRST = "first"
    COMPACTION = "compaction"
    SET_ASIDE = "set_aside"
    MEDIA = "media"
    TRUNCATED = "truncated"
    RESTORED = "restored"
    REWIND = "rewind"
    SYSTEM = "system"
    TOOLS = "tools"
    FORMAT = "format"
    SETTINGS = "settings"
    SPEAKERS = "speakers"
    REPAIR = "repair"


class TokenEstimate(Struct, omit_defaults=True):
    """Our count of the next context's tokens, and what the provider has said about our counts."""

    total: int = 0
    """It is exact after each fit, and a sum of parts in between."""
    prompt: int = 0
    """The part of `total` that the system prompt and the tools make up."""
    largest_ask: int = 0
    calibration: Calibration = Calibration()
    refused: int = 0
    """The `total` of the smallest context that the provider has called too long, or 0."""
    refused_at: float = 0

    def budget(self, limits: Limits) -> Budget:
        """Returns the budget as far as it is known without loading the messages."""
        calibration = self.calibration
        limit, threshold = (
            calibration.to_estimate(limits.limit),
            calibration.to_estimate(limits.threshold),
        )
        return Budget(limit=limit, threshold=threshold, calibration=calibration).below(self.refused)

    def note_refusal(self, estimate: int, now: float) -> None:
        self.refused, self.refused_at = min(estimate, self.refused or estimate), now

    def note_usage(self, estimate: int, tokens: int, *, limit: int, now: float) -> None:
        """Calibrates by the provider's count of a context that it accepted.

        A refusal is forgotten if that context was as large, if the new count shows that the
        refused one was over `limit` anyway, or if it is old.
        """
        self.calibration = self.calibration.with_usage(estimate, tokens)
        is_explained = estimate >= self.refused or self.calibration.tokens(self.refused) > limit
        if is_explained or now - self.refused_at > _REFUSAL_SECONDS:
            self.refused, self.refused_at = 0, 0


class CompactionState(Struct, omit_defaults=True):
    """Which compaction applies, and when to try for the next. They are numbered from 1."""

    count: int = 0
    in_use: int = 0
    shows_last_user: bool = False
    """Whether a served context has shown the last user message that `in_use` covers."""
    digest_stands_in: bool = False
    """Whether `in_use` has a digest that a written summary is to replace."""
    ready: int = 0
    """A written summary that comes into use at the moment when that costs least."""
    ready_frees: int = 0
    """The tokens that using `ready` will take out."""
    paused_below: int = 0
    """The last try freed too little, so the next waits until the estimate has grown to this."""
    failures: int = 0
    """How many summary jobs in a row have failed. The next one waits until `retry_at`."""
    retry_at: float = 0
    summary_is_held: bool = False
    """Whether the summary job is put off until the fit job has ended."""

    @property
    def newest(self) -> int:
        return self.ready or self.in_use

    def resume(self) -> None:
        """Forgets every reason to put off the next compaction."""
        self.retry_at, self.paused_below = 0, 0


class ServedContext(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The record of one context that was served."""

    context_id: str
    epoch: int
    epoch_reason: EpochReason
    estimate: int
    tokens: int
    raw_tokens: int
    """What the caller would have sent without us."""
    hash: str
    """The prefix hash of its messages."""
    system_hash: str
    """The hash of its `system` field."""
    upto: int
    """The session's last position when it was served."""
    compaction: int | None = None
    """The number of the compaction that it was under, or 0. Earlier releases did not keep it."""
    shows_last_user: bool = False
    format: str | None = None
    at: float | None = None

    @property
    def number(self) -> int:
        """Its place among the session's contexts, from 1."""
        return int(self.context_id.rpartition("-")[2])


class LastServed(Struct, omit_defaults=True):
    """What the provider's cache holds, which is the last context unless something broke it."""

    count: int = 0
    context: ServedContext | None = None
    break_reason: EpochReason | None = None
    """What has changed that context's beginning since it was served."""
    forked_upto: int = 0
    """How far a fork shares the cache of its source, until it has a context of its own."""

    @property
    def upto(self) -> int:
        """The position of the last message that the provider has been sent."""
        return self.context.upto if self.context else self.forked_upto

    def is_cold(self, at: float, lifetime: float | None) -> bool:
        """Whether the cache is sure to be of no use at that time. An unknown lifetime is long."""
        lost = (EpochReason.SYSTEM, EpochReason.TOOLS, EpochReason.COMPACTION)
        if lifetime == 0 or self.break_reason in lost:
            return True
        served_at = self.context.at if self.context else None
        return lifetime is not None and served_at is not None and at - served_at > lifetime

    def record(self, fitted: Fitted, *, revision: int, upto: int, at: float) -> ServedContext:
        """Makes this the last context. It begins a new epoch unless it extends the one before."""
        last, rendered = self.context, fitted.rendered
        if last is None:
            epoch, reason = 1, EpochReason.FIRST
        elif rendered.begins_with(last.system_hash, last.hash):
            epoch, reason = last.epoch, last.epoch_reason
        elif last.format not in (None, rendered.format):
            epoch, reason = last.epoch + 1, EpochReason.FORMAT
        else:
            epoch, reason = last.epoch + 1, self.break_reason or EpochReason.REPAIR
        self.count, self.break_reason = self.count + 1, None
        self.context = ServedContext(
            # The revision outlives a `delete`, so an id is never used twice.
            context_id=f"{revision}-{self.count}",
            epoch=epoch,
            epoch_reason=reason,
            estimate=rendered.estimate,
            tokens=fitted.tokens,
            raw_tokens=fitted.budget.calibration.tokens(
                fitted.history.raw_tokens(rendered.estimate)
            ),
            hash=rendered.hashes[-1] if rendered.hashes else "",
            system_hash=rendered.system_hash,
            upto=upto,
            compaction=fitted.history.compaction.number,
            shows_last_user=fitted.history.shows_last_user,
            format=rendered.format,
            at=at,
        )
        return self.context


class State(Struct, omit_defaults=True):
    estimate: TokenEstimate = field(default_factory=TokenEstimate)
    compactions: CompactionState = field(default_factory=CompactionState)
    served: LastServed = field(default_factory=LastServed)
    model: ChatModel = ChatModel()
    format: str | None = None
    """The format of the messages that were last sent, where that is known."""
    tools: str | None = None
    """The stored hash of the tools that the estimate includes."""
    cached_prompt: tuple[str, str] | None = ("", "")
    """Hashes of the tools and the system prompt as a provider caches them, or None if unknown."""
    is_group: bool = False
    """Whether the session has ever had two speakers. Each user message then names its own."""
    only_speaker: str = ""
    """Until then, a hash of the one speaker that has been named."""
    changes: tuple[tuple[int, int], ...] = ()
    """The log by which a worker proves that its cached history is current."""
    needs_fit_job: bool = False
    """Whether the history was found too heavy to fit during intake."""
    first_revision: int = 0
    """The session's revision when it began. It is above 0 if the id was deleted before."""

    def use_compaction(self, number: int) -> None:
        compactions = self.compactions
        compactions.in_use, compactions.shows_last_user = number, False
        compactions.ready = compactions.ready_frees = compactions.paused_below = 0
        self.served.break_reason = EpochReason.COMPACTION

    def retire_compactions(self, *, first: int, tokens_before: int, last_left: int) -> None:
        """Stops using the compactions from number `first` on, which found `tokens_before`."""
        if self.compactions.in_use >= first:
            self.use_compaction(last_left)
            self.compactions.digest_stands_in = False
            self.estimate.total = self.estimate.calibration.to_estimate(tokens_before)
        self.compactions.ready = self.compactions.ready_frees = 0

    def pause_compacting(self, now: Fitted) -> None:
        """Puts off the next try until the history has grown, since this one freed too little."""
        growth = now.is_due * max(0, now.budget.available_to_threshold) // 50
        self.compactions.paused_below = self.estimate.total + 1 + growth


class JobsWanted(NamedTuple):
    fit: bool
    summary: bool


def jobs_wanted(state: State, limits: Limits, *, has_summariser: bool, now: float) -> JobsWanted:
    """Returns the jobs that the state calls for, whether or not they are pending already."""
    compactions, total = state.compactions, state.estimate.total
    summary = has_summariser and now >= compactions.retry_at
    if summary and not compactions.digest_stands_in:
        is_due = state.estimate.budget(limits).is_due(total - compactions.ready_frees)
        summary = is_due and total >= compactions.paused_below
    return JobsWanted(fit=state.needs_fit_job, summary=summary)


def needs_compaction_now(state: State, limits: Limits, total: int, *, has_summariser: bool) -> bool:
    """Whether a context of this estimate may need a digest or a trim, with no summary to await."""
    estimate, tokens = state.estimate, state.estimate.calibration.tokens(total)
    # Most turns end here, without the cost of working out a budget.
    if not estimate.refused and 2 * tokens < limits.threshold:
        return False
    budget = estimate.budget(limits)
    at_once = not has_summariser or limits.passes_price_step(tokens)
    is_paused = total < state.compactions.paused_below
    return budget.is_over(total) or (at_once and not is_paused and budget.is_due(total))


def break_reason(before: History, after: History, served_upto: int) -> EpochReason | None:
    """Returns how fitting changed the messages that had been served, if it did."""
    if after.compaction is not before.compaction:
        return EpochReason.COMPACTION
    if after.entries is before.entries:
        return None
    pairs = zip(before.entries, after.entries, strict=True)
    changed = [(a, b) for a, b in pairs if a is not b and a.position <= served_upto]
    return next(filter(None, (_overlay_change(a.overlay, b.overlay) for a, b in changed)), None)


def _overlay_change(before: Overlay, after: Overlay) -> EpochReason | None:
    new = [each.reduction for n, each in after.results.items() if each != before.results.get(n)]
    if len(after.media) > len(before.media):
        return EpochReason.MEDIA
    if Reduction.SET_ASIDE in new:
        return EpochReason.SET_ASIDE
    if Reduction.TRUNCATED in new:
        return EpochReason.TRUNCATED
    # Arguments that were served are truncated only together with a compaction.
    return EpochReason.SET_ASIDE if after.arguments.keys() > before.arguments.keys() else None
