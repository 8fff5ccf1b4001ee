"""What the planner can be told, and what it can ask for in return."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from offturn.context.changes import Change
from offturn.context.costs import Request, Totals
from offturn.context.state import EpochReason, State


class Action(Enum):
    FIT = auto()
    """Shrink what is new and, if the context is pressed for room, compact. Tell what came of it."""
    START_PREPARATION = auto()
    """Start the job that prepares the window, in place of a pending one."""
    START_SUMMARY = auto()
    """Start the summary job, in place of a pending one."""
    HOLD_SUMMARY = auto()
    """Put a summary job in place that does not run yet, so that events can wait for it."""
    CANCEL_SUMMARY = auto()


@dataclass(frozen=True, kw_only=True, slots=True)
class Began:
    """The session began: for the first time, or again after a delete."""

    revision: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Appended:
    """Messages were stored. Every turn ends with this, even one that has no messages."""

    tokens: int
    change: Change | None
    format: str | None = None
    is_heavy: bool = False
    may_shrink: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class PromptChanged:
    """The system prompt or the tools changed, and now come to these tokens together."""

    tokens: int
    tools: str | None


@dataclass(frozen=True, kw_only=True, slots=True)
class UsageReported:
    """The provider counted `tokens` in a context for which we had this estimate."""

    estimate: int
    tokens: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Refused:
    """The provider called a context with this estimate too long."""

    estimate: int


@dataclass(frozen=True, kw_only=True, slots=True)
class ModelCalled:
    """The gateway reported a call of its chat model, which adds this to the totals."""

    added: Totals
    request: Request | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Retired:
    """The compactions from number `first` on covered messages that are now undone."""

    first: int
    tokens_before: int
    """The size of the context that the first of them found."""
    last_left: int
    """The number of the newest compaction that is left, or 0."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Rewound:
    """The messages from position `change.start` on were set aside. From 0, they all were."""

    change: Change
    retired: Retired | None = None
    reason: EpochReason = EpochReason.REWIND
    """`RESTORED` says that no message was set aside, but the window grew."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Forked:
    """The session began as a copy of another. `retired` is the compactions that it did not get."""

    source: State
    retired: Retired | None
    change: Change


@dataclass(frozen=True, kw_only=True, slots=True)
class Reconfigured:
    """A setting that bears on contexts changed."""

    limit_changed: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class Shrunk:
    """New results got their views, and nothing else was looked at."""

    saved: int
    change: Change | None


@dataclass(frozen=True, kw_only=True, slots=True)
class WindowFitted:
    """The window was fitted and stored, and is now under the compaction with this number."""

    estimate: int
    compaction: int
    change: Change | None
    digest_stands_in: bool = False
    """Whether the compaction, if it is new, has a digest that a summary is to replace."""
    reason: EpochReason | None = None
    """Why messages that had been served changed, if any did."""
    idle_for: int = 0
    """The tokens to wait for before the next try, if a compaction was due but freed too little."""


@dataclass(frozen=True, kw_only=True, slots=True)
class CaughtUp:
    """`Action.FIT` has been carried out."""


@dataclass(frozen=True, kw_only=True, slots=True)
class TooHeavy:
    """The window needs more work than intake may do."""

    only_to_inspect: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class Prepared:
    """The preparation job ended."""

    is_behind: bool = False
    """Whether messages arrived that it did not see."""
    failed: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class Served:
    """A context was served."""

    revision: int
    upto: int
    format: str
    at: float
    hashes: Sequence[str]
    """The running hash after each of its messages."""
    hash: str
    frame: str
    estimate: int
    tokens: int
    raw_tokens: int
    shows_last_user: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class CompactAsked:
    """A `compact` event has to wait for a job."""


@dataclass(frozen=True, kw_only=True, slots=True)
class SummaryBlocked:
    """The summary job started, and found the window unprepared."""


@dataclass(frozen=True, kw_only=True, slots=True)
class SummaryNeedless:
    """The summary job found nothing that is worth summarising in a window of this estimate."""

    estimate: int
    idle_for: int


@dataclass(frozen=True, kw_only=True, slots=True)
class SummaryWritten:
    """The summary job stored a compaction with the next number."""

    frees: int
    change: Change
    is_partial: bool
    """Whether a digest still stands in for messages that the job did not get to."""


@dataclass(frozen=True, kw_only=True, slots=True)
class SummaryFailed:
    """The summary job has used up its attempts, or passed its deadline."""

    pause: float


@dataclass(frozen=True, kw_only=True, slots=True)
class RetryAsked:
    """An operator asked for the failed summary to be tried again."""


Happening = (
    Began
    | Appended
    | PromptChanged
    | UsageReported
    | Refused
    | ModelCalled
    | Rewound
    | Forked
    | Reconfigured
    | Shrunk
    | WindowFitted
    | CaughtUp
    | TooHeavy
    | Prepared
    | Served
    | CompactAsked
    | SummaryBlocked
    | SummaryNeedless
    | SummaryWritten
    | SummaryFailed
    | RetryAsked
)
