"""What the planner can be told, and what it can ask for in return."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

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


class Began(NamedTuple):
    """The session began: for the first time, or again after a delete."""

    revision: int


class Appended(NamedTuple):
    """Messages were stored. Every turn ends with this, even one that has no messages."""

    tokens: int
    change: Change | None
    format: str | None = None
    is_heavy: bool = False
    may_shrink: bool = False


class PromptChanged(NamedTuple):
    """The system prompt or the tools changed, and now come to these tokens together."""

    tokens: int
    tools: str | None


class UsageReported(NamedTuple):
    """The provider counted `tokens` in a context for which we had this estimate."""

    estimate: int
    tokens: int


class Refused(NamedTuple):
    """The provider called a context with this estimate too long."""

    estimate: int


class ModelCalled(NamedTuple):
    """The gateway reported a call of its chat model, which adds this to the totals."""

    added: Totals
    request: Request | None


class Retired(NamedTuple):
    """The compactions from number `first` on covered messages that are now undone."""

    first: int
    tokens_before: int
    """The size of the context that the first of them found."""
    last_left: int
    """The number of the newest compaction that is left, or 0."""


class Rewound(NamedTuple):
    """The messages from position `change.start` on were set aside. From 0, they all were."""

    change: Change
    retired: Retired | None = None
    reason: EpochReason = EpochReason.REWIND
    """`RESTORED` says that no message was set aside, but the window grew."""


class Forked(NamedTuple):
    """The session began as a copy of another. `retired` is the compactions that it did not get."""

    source: State
    retired: Retired | None
    change: Change


class Reconfigured(NamedTuple):
    """A setting that bears on contexts changed."""

    limit_changed: bool = False


class Shrunk(NamedTuple):
    """New results got their views, and nothing else was looked at."""

    saved: int
    change: Change | None


class WindowFitted(NamedTuple):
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


class CaughtUp(NamedTuple):
    """`Action.FIT` has been carried out."""


class TooHeavy(NamedTuple):
    """The window needs more work than intake may do."""

    only_to_inspect: bool = False


class Prepared(NamedTuple):
    """The preparation job ended."""

    is_behind: bool = False
    """Whether messages arrived that it did not see."""
    failed: bool = False


class Served(NamedTuple):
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


class CompactAsked(NamedTuple):
    """A `compact` event has to wait for a job."""


class SummaryBlocked(NamedTuple):
    """The summary job started, and found the window unprepared."""


class SummaryNeedless(NamedTuple):
    """The summary job found nothing that is worth summarising in a window of this estimate."""

    estimate: int
    idle_for: int


class SummaryWritten(NamedTuple):
    """The summary job stored a compaction with the next number."""

    frees: int
    change: Change
    is_partial: bool
    """Whether a digest still stands in for messages that the job did not get to."""


class SummaryFailed(NamedTuple):
    """The summary job has used up its attempts, or passed its deadline."""

    pause: float


class RetryAsked(NamedTuple):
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
