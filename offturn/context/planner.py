"""Decides what happens to a context next. It does no I/O, and never looks at a message.

`plan` takes the state and what happened, and returns the next state and the actions to take.
The planner works from a running estimate, and so knows only when the window is worth a look.
Whether a compaction is then due is answered by `Budget.is_due`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from offturn.context import happenings as told
from offturn.context.budget import Budget
from offturn.context.changes import Change, Changes, logged
from offturn.context.happenings import Action, Happening
from offturn.context.state import (
    EpochReason,
    Preparation,
    ReadySummary,
    Serving,
    State,
    Summarising,
    Transition,
)

HEAVY_TOKENS = 64 * 1024
"""Work on more than this is left to a job, so that it holds up no other session."""


class Conditions(NamedTuple):
    """What a decision depends on, beside the state."""

    threshold: int
    limit: int
    has_summariser: bool
    """Whether summaries are written in the background, rather than made at once."""
    now: float


class Plan(NamedTuple):
    state: State
    actions: tuple[Action, ...] = ()

    def then(self, step: Callable[[State], "Plan"]) -> "Plan":
        state, actions = step(self.state)
        return Plan(state, self.actions + actions)


def plan(state: State, happening: Happening, conditions: Conditions) -> Plan:
    return _RULES[type(happening)](state, happening, conditions)


def is_pressed(state: State, conditions: Conditions) -> bool:
    """Whether the context may need a digest or a trim now, with no summary to wait for."""
    if _is_far_from_full(state, conditions):
        return False
    budget = budget_of(state, conditions)
    at_once = not conditions.has_summariser and state.estimate >= state.idle_below
    return budget.is_over(state.estimate) or (at_once and budget.is_due(state.estimate))


def _is_far_from_full(state: State, conditions: Conditions) -> bool:
    """Spares the usual turn the budget."""
    return not state.refused and 2 * state.meter.tokens(state.estimate) < conditions.threshold


def budget_of(state: State, conditions: Conditions) -> Budget:
    """Returns the budget as far as it is known without the window."""
    meter = state.meter
    limit, threshold = meter.capacity(conditions.limit), meter.capacity(conditions.threshold)
    return Budget(limit=limit, threshold=threshold, meter=meter).below(state.refused)


def is_heavy(state: State, conditions: Conditions) -> bool:
    """Whether a long window may have to be compacted, which is work for the preparation job."""
    return state.estimate > HEAVY_TOKENS and is_pressed(state, conditions)


def _began(state: State, began: told.Began, _: Conditions) -> Plan:
    return Plan(state._replace(first_revision=began.revision))


def _appended(state: State, appended: told.Appended, conditions: Conditions) -> Plan:
    state = state._replace(
        estimate=state.estimate + appended.tokens,
        format=appended.format or state.format,
        changes=_with(state, appended.change),
    )
    if appended.is_heavy:
        return _prepare(state)
    return _keep_up(state, conditions, may_shrink=appended.may_shrink)


def _prompt_changed(state: State, prompt: told.PromptChanged, _: Conditions) -> Plan:
    state = state._replace(
        estimate=state.estimate - state.prompt_estimate + prompt.tokens,
        prompt_estimate=prompt.tokens,
        tools=prompt.tools,
        disturbed_by=EpochReason.SYSTEM if prompt.tools == state.tools else EpochReason.TOOLS,
    )
    return Plan(state)


def _usage_reported(state: State, usage: told.UsageReported, conditions: Conditions) -> Plan:
    meter = state.meter.told(usage.estimate, usage.tokens)
    # A refusal that the corrected count explains says nothing more about the window.
    is_explained = meter.tokens(state.refused) > conditions.limit
    return Plan(state._replace(meter=meter, refused=0 if is_explained else state.refused))


def _refused(state: State, refused: told.Refused, _: Conditions) -> Plan:
    smallest = min(refused.estimate, state.refused or refused.estimate)
    return Plan(state._replace(refused=smallest, idle_below=0))


def _model_called(state: State, called: told.ModelCalled, _: Conditions) -> Plan:
    return Plan(state._replace(totals=state.totals.plus(called.added), last_request=called.request))


def _forked(state: State, forked: told.Forked, _: Conditions) -> Plan:
    source = forked.source
    state = state._replace(
        estimate=source.estimate,
        prompt_estimate=source.prompt_estimate,
        meter=source.meter,
        refused=source.refused,
        format=source.format,
        tools=source.tools,
        changes=_with(state, forked.change),
        compactions=source.compactions,
        compaction=source.compaction,
        shows_last_user=source.shows_last_user,
        ready=source.ready,
        digest_stands_in=source.digest_stands_in,
    )
    return Plan(_without(state, forked.retired))


def _rewound(state: State, rewound: told.Rewound, _: Conditions) -> Plan:
    """The estimate stays as an upper bound until the next look, which spares an undo the window."""
    before, state, change = state, _without(state, rewound.retired), rewound.change
    if state.compaction != before.compaction:
        change = change._replace(start=0)
    if not rewound.change.start:
        state = state._replace(estimate=state.prompt_estimate, format=None)
    if state.last_served and change.start <= state.last_served.upto:
        state = state._replace(disturbed_by=rewound.reason)
    return _restart_jobs(state._replace(idle_below=0, changes=_with(state, change)))


def _reconfigured(state: State, changed: told.Reconfigured, conditions: Conditions) -> Plan:
    state = state._replace(refused=0) if changed.limit_changed else state
    reason = state.disturbed_by or EpochReason.SETTINGS
    restarted = _restart_jobs(_resumed(state._replace(failures=0, disturbed_by=reason)))
    return restarted.then(lambda state: _keep_up(state, conditions, may_shrink=True))


def _shrunk(state: State, shrunk: told.Shrunk, _: Conditions) -> Plan:
    estimate = state.estimate - shrunk.saved
    return Plan(state._replace(estimate=estimate, changes=_with(state, shrunk.change)))


def _window_fitted(state: State, fitted: told.WindowFitted, _: Conditions) -> Plan:
    if fitted.compaction > state.compactions:
        state = state._replace(
            compactions=fitted.compaction, digest_stands_in=fitted.digest_stands_in
        )
    if fitted.compaction != state.compaction:
        state = _using(state, fitted.compaction)
    state = state._replace(
        estimate=fitted.estimate,
        idle_below=fitted.estimate + fitted.idle_for if fitted.idle_for else state.idle_below,
        changes=_with(state, fitted.change),
        disturbed_by=fitted.reason or state.disturbed_by,
    )
    return Plan(state)


def _too_heavy(state: State, heavy: told.TooHeavy, _: Conditions) -> Plan:
    if not heavy.only_to_inspect:
        return _prepare(state)
    if state.preparation is Preparation.IDLE:
        state = state._replace(preparation=Preparation.PREVIEWING)
        return Plan(state, (Action.START_PREPARATION,))
    return Plan(state)


def _prepared(state: State, prepared: told.Prepared, conditions: Conditions) -> Plan:
    was_preview = state.preparation is Preparation.PREVIEWING
    ended = Plan(state._replace(preparation=Preparation.IDLE))
    if state.summarising is Summarising.HELD:
        ended = ended.then(_start_summary)
    if prepared.is_behind:
        return ended.then(lambda state: _keep_up(state, conditions, may_shrink=True))
    if was_preview or prepared.failed:
        return ended
    return ended.then(lambda state: _summarise_if_wanted(state, conditions))


def _served(state: State, served: told.Served, conditions: Conditions) -> Plan:
    last = state.last_served
    if last is None:
        epoch, reason = 1, EpochReason.FIRST
    elif last.frame == served.frame and (not last.hash or last.hash in reversed(served.hashes)):
        epoch, reason = last.epoch, last.epoch_reason or EpochReason.FIRST
    elif last.format not in (None, served.format):
        epoch, reason = last.epoch + 1, EpochReason.FORMAT
    else:
        epoch, reason = last.epoch + 1, state.disturbed_by or EpochReason.REPAIR
    serving = Serving(
        # The revision outlives a `delete`, so an id is never used twice.
        context_id=f"{served.revision}-{state.servings + 1}",
        epoch=epoch,
        epoch_reason=reason,
        estimate=served.estimate,
        hash=served.hash,
        frame=served.frame,
        upto=served.upto,
        format=served.format,
        at=served.at,
        tokens=served.tokens,
        raw_tokens=served.raw_tokens,
    )
    state = state._replace(
        servings=state.servings + 1,
        last_served=serving,
        shows_last_user=served.shows_last_user,
        disturbed_by=None,
    )
    return _summarise_if_wanted(state, conditions)


def _compact_asked(state: State, _: told.CompactAsked, __: Conditions) -> Plan:
    return _start_summary(state._replace(compact_waits=True))


def _summary_blocked(state: State, _: told.SummaryBlocked, __: Conditions) -> Plan:
    return _start_summary(state)


def _summary_needless(state: State, needless: told.SummaryNeedless, _: Conditions) -> Plan:
    estimate, compacts = needless.estimate + state.ready_frees, state.compact_waits
    state = _summary_ended(state, Transition.FINISH)._replace(
        estimate=estimate,
        idle_below=estimate + needless.idle_for,
        digest_stands_in=False,
    )
    return _restart_preparation(state) if compacts else Plan(state)


def _summary_written(state: State, written: told.SummaryWritten, conditions: Conditions) -> Plan:
    ready = ReadySummary(number=state.compactions + 1, frees=state.ready_frees + written.frees)
    change = written.change
    state = state._replace(compactions=ready.number, ready=ready)
    if state.compact_waits:
        # Whoever asked for it wants it now, whatever that costs the cache.
        state = _using(state, ready.number)._replace(estimate=state.estimate - ready.frees)
        change = change._replace(start=0)
    state = _summary_ended(state, Transition.FINISH)._replace(
        digest_stands_in=written.is_partial,
        failures=0,
        changes=_with(state, change),
    )
    return _restart_preparation(state).then(lambda state: _summarise_if_wanted(state, conditions))


def _summary_failed(state: State, failed: told.SummaryFailed, conditions: Conditions) -> Plan:
    compacts = state.compact_waits
    state = _summary_ended(state, Transition.FAIL)._replace(
        failures=state.failures + 1,
        retry_at=conditions.now + failed.pause,
    )
    # Those who wait get a digest, which outdates the preparation.
    return _restart_preparation(state) if compacts else Plan(state)


def _retry_asked(state: State, _: told.RetryAsked, conditions: Conditions) -> Plan:
    return _summarise_if_wanted(_resumed(state), conditions)


def _keep_up(state: State, conditions: Conditions, *, may_shrink: bool) -> Plan:
    """Does what the estimate calls for. Mostly that is nothing."""
    if state.preparation is not Preparation.IDLE:
        return Plan(state)
    if may_shrink or is_pressed(state, conditions):
        return Plan(state, (Action.FIT,))
    return _summarise_if_wanted(state, conditions)


def _caught_up(state: State, _: told.CaughtUp, conditions: Conditions) -> Plan:
    return _summarise_if_wanted(state, conditions)


def _summarise_if_wanted(state: State, conditions: Conditions) -> Plan:
    if not conditions.has_summariser or state.has_summary_job or conditions.now < state.retry_at:
        return Plan(state)
    is_full = budget_of(state, conditions).is_due(state.estimate - state.ready_frees)
    if state.digest_stands_in or (is_full and state.estimate >= state.idle_below):
        return _start_summary(state)
    return Plan(state)


def _start_summary(state: State) -> Plan:
    """A summary is written from a prepared window, so it is held while there is none."""
    transition, action = Transition.START, Action.START_SUMMARY
    if state.preparation is not Preparation.IDLE:
        transition, action = Transition.HOLD, Action.HOLD_SUMMARY
    phase = transition.after(state.summarising)
    return Plan(state._replace(summarising=phase, retry_at=0), (action,))


def _summary_ended(state: State, transition: Transition) -> State:
    return state._replace(summarising=transition.after(state.summarising), compact_waits=False)


def _resumed(state: State) -> State:
    """Forgets every reason to put off the next compaction."""
    phase = state.summarising
    if not state.has_summary_job:
        phase = Transition.RESUME.after(phase)
    return state._replace(summarising=phase, retry_at=0, idle_below=0)


def _prepare(state: State) -> Plan:
    if state.preparation is Preparation.FITTING:
        return Plan(state)
    return Plan(state._replace(preparation=Preparation.FITTING), (Action.START_PREPARATION,))


def _restart_preparation(state: State) -> Plan:
    is_pending = state.preparation is not Preparation.IDLE
    return Plan(state, (Action.START_PREPARATION,) if is_pending else ())


def _restart_jobs(state: State) -> Plan:
    """Discards the work in flight. Events that wait for it are answered by fresh jobs."""
    restarted = _restart_preparation(state)
    if state.compact_waits:
        return restarted.then(_start_summary)
    if state.has_summary_job:
        cancelled = _summary_ended(state, Transition.CANCEL)
        return Plan(cancelled, (*restarted.actions, Action.CANCEL_SUMMARY))
    return restarted


def _without(state: State, retired: told.Retired | None) -> State:
    if retired is None:
        return state
    if state.compaction < retired.first:
        return state._replace(ready=None)
    # What returns is at most what the first retired compaction found.
    estimate = state.meter.capacity(retired.tokens_before)
    return _using(state, retired.last_left)._replace(estimate=estimate, digest_stands_in=False)


def _using(state: State, compaction: int) -> State:
    return state._replace(
        compaction=compaction,
        shows_last_user=False,
        ready=None,
        idle_below=0,
        disturbed_by=EpochReason.COMPACTION,
    )


def _with(state: State, change: Change | None) -> Changes:
    return logged(state.changes, change) if change else state.changes


_RULES: dict[type, Callable[[State, Any, Conditions], Plan]] = {
    told.Began: _began,
    told.Appended: _appended,
    told.PromptChanged: _prompt_changed,
    told.UsageReported: _usage_reported,
    told.Refused: _refused,
    told.ModelCalled: _model_called,
    told.Forked: _forked,
    told.Rewound: _rewound,
    told.Reconfigured: _reconfigured,
    told.Shrunk: _shrunk,
    told.WindowFitted: _window_fitted,
    told.CaughtUp: _caught_up,
    told.TooHeavy: _too_heavy,
    told.Prepared: _prepared,
    told.Served: _served,
    told.CompactAsked: _compact_asked,
    told.SummaryBlocked: _summary_blocked,
    told.SummaryNeedless: _summary_needless,
    told.SummaryWritten: _summary_written,
    told.SummaryFailed: _summary_failed,
    told.RetryAsked: _retry_asked,
}
