"""What a session remembers about its context, so that a plain turn reads nothing else.

Only the planner makes a new state. `state_records` stores it. The values are named tuples, since
every turn reads and copies them, and that costs a frozen dataclass several times as much.
"""

from enum import Enum, StrEnum
from math import inf
from typing import NamedTuple

from offturn.context.changes import Changes
from offturn.context.costs import Request, Totals
from offturn.context.tokens.sizes import Meter
from offturn.context.views import Reduction, View
from offturn.context.window import Window


class Preparation(StrEnum):
    """Whether a job is working on a window that is too heavy for intake. Contexts wait for it."""

    IDLE = "idle"
    FITTING = "fitting"
    """The job shrinks what is new, and compacts if it must."""
    PREVIEWING = "previewing"
    """Only an `inspect` asked for the job, so it must not compact."""


class Summarising(StrEnum):
    """Where the session's next summary stands."""

    IDLE = "idle"
    HELD = "held"
    """Its job exists, but starts only once the window has been prepared."""
    WRITING = "writing"
    BACKING_OFF = "backing_off"
    """The last job failed for good. The next one waits until `State.retry_at`."""


class Transition(Enum):
    """The steps between the phases of `Summarising`: each one's sources, then its target."""

    START = tuple(Summarising), Summarising.WRITING
    HOLD = tuple(Summarising), Summarising.HELD
    FINISH = (Summarising.WRITING,), Summarising.IDLE
    CANCEL = (Summarising.WRITING, Summarising.HELD), Summarising.IDLE
    FAIL = (Summarising.WRITING, Summarising.HELD), Summarising.BACKING_OFF
    RESUME = (Summarising.BACKING_OFF, Summarising.IDLE), Summarising.IDLE

    def after(self, phase: Summarising) -> Summarising:
        sources, target = self.value
        if phase not in sources:
            raise AssertionError(f"a summary that is {phase} cannot {self.name.lower()}")
        return Summarising(target)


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
    REPAIR = "repair"


class Serving(NamedTuple):
    """The record of one context that was served."""

    context_id: str
    epoch: int
    epoch_reason: EpochReason | None
    """Records of the first release have none."""
    estimate: int
    hash: str
    """The running hash of its messages."""
    frame: str
    """The hash of what it has outside its messages, such as a `system` field."""
    upto: int
    """The session's last position when it was served."""
    format: str | None
    at: float | None
    tokens: int
    raw_tokens: int
    """What the whole transcript would have come to."""


class ReadySummary(NamedTuple):
    """A summary that is stored, and comes into use at the moment when that costs least."""

    number: int
    frees: int


class State(NamedTuple):
    preparation: Preparation = Preparation.IDLE
    summarising: Summarising = Summarising.IDLE
    compact_waits: bool = False
    """Whether a `compact` event is waiting for the summary."""

    estimate: int = 0
    """The next context's size. It is exact after each fitting, and a sum of parts in between."""
    prompt_estimate: int = 0
    """The part of the estimate that the system prompt and the tools make up."""
    meter: Meter = Meter()
    refused: int = 0
    """The estimate of the smallest context that the provider has called too long, or 0."""
    format: str | None = None
    """The format of the messages that were last sent, where that is known."""
    tools: str | None = None
    """The digest of the tools that the estimate includes."""
    changes: Changes = ()

    compactions: int = 0
    """How many compactions there have been. Each has the next number."""
    compaction: int = 0
    """The number of the compaction in use, or 0."""
    shows_last_user: bool = False
    """Whether a served context has shown the last user message that the compaction covers."""
    ready: ReadySummary | None = None
    digest_stands_in: bool = False
    """Whether the compaction in use has a digest that a summary is to replace."""
    idle_below: int = 0
    """The last try freed too little, so the next waits until the estimate has grown to this."""
    failures: int = 0
    """How many summary jobs in a row have failed."""
    retry_at: float = 0

    servings: int = 0
    last_served: Serving | None = None
    disturbed_by: EpochReason | None = None
    """What has changed messages of the last served context since it was served."""
    first_revision: int = 0
    """The session's revision when it began. It is above 0 if the id was deleted before."""

    totals: Totals = Totals()
    """What the calls of the chat model have come to."""
    last_request: Request | None = None
    """The last of those calls, if it was made from one of our contexts."""

    @property
    def newest_compaction(self) -> int:
        return self.ready.number if self.ready else self.compaction

    @property
    def ready_frees(self) -> int:
        return self.ready.frees if self.ready else 0

    def idle_seconds(self, at: float) -> float | None:
        """Returns the age of what the provider has cached. It is infinite if that is of no use."""
        if self.disturbed_by in (EpochReason.SYSTEM, EpochReason.TOOLS, EpochReason.COMPACTION):
            return inf
        last = self.last_served
        return at - last.at if last and last.at is not None else None

    @property
    def has_summary_job(self) -> bool:
        return self.summarising in (Summarising.HELD, Summarising.WRITING)


def cache_break(before: Window, after: Window, served_upto: int) -> EpochReason | None:
    """Returns how fitting changed the messages that had been served, if it did."""
    if after.compaction is not before.compaction:
        return EpochReason.COMPACTION
    if after.entries is before.entries:
        return None
    pairs = zip(before.entries, after.entries, strict=True)
    changed = [(a, b) for a, b in pairs if a is not b and a.position <= served_upto]
    return next(filter(None, (_view_change(a.view, b.view) for a, b in changed)), None)


def _view_change(before: View, after: View) -> EpochReason | None:
    new = [each.reduction for n, each in after.results.items() if each != before.results.get(n)]
    if len(after.media) > len(before.media):
        return EpochReason.MEDIA
    if Reduction.SET_ASIDE in new:
        return EpochReason.SET_ASIDE
    if Reduction.TRUNCATED in new:
        return EpochReason.TRUNCATED
    # Arguments that were served are truncated only together with a compaction.
    return EpochReason.SET_ASIDE if after.arguments.keys() > before.arguments.keys() else None
