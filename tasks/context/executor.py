"""Holds one session's context during a transaction, and carries out the planner's actions.

Handlers and jobs `tell` it what happened. Nothing else changes the state or starts these jobs.
"""

import secrets
from dataclasses import replace
from typing import cast

import structlog

from offturn.context import happenings as told
from offturn.context import planner
from offturn.context.changes import Change
from offturn.context.entries import LoadOriginal
from offturn.context.fit import fit
from offturn.context.happenings import Action, Happening
from offturn.context.measure import Fitted
from offturn.context.options import FitOptions
from offturn.context.shrink import SHRINKERS
from offturn.context.snapshot import Snapshot
from offturn.context.state import Preparation, State, cache_break
from offturn.context.state_records import read_state, write_state
from offturn.context.steps.shrink import prepare, rules_of, unprepared, unprepared_entries
from offturn.context.window import Window
from offturn.messages import Format
from offturn.settings import SessionSettings
from offturn.store.session import Session
from offturn.tasks.context import provenance, windows
from offturn.tasks.service import Queue, Service
from offturn.tasks.unit_of_work import UnitOfWork

PREPARE = "prepare"
SUMMARY = "summary"

HEAVY_BYTES = 4 * planner.HEAVY_TOKENS
"""More new text than this is left to the preparation job."""

_LIGHT_READ_BYTES = 2**20
_HOLD_SECONDS = 60
"""The end of the preparation starts a held summary. Should that job be lost, this does."""

log = structlog.get_logger()


def state_of(session: Session) -> State:
    summary = session.jobs.get(SUMMARY)
    return read_state(
        session.context,
        preparing=PREPARE in session.jobs,
        summarising=summary is not None,
        compact_waits=bool(summary and summary.waiters),
    )


def new_change(start: int) -> Change:
    return Change(secrets.randbits(48), start)


def has_summariser(service: Service, settings: SessionSettings) -> bool:
    """Whether summaries are written in the background, rather than made at once."""
    by_model = settings.summariser == "llm" and service.has_model(Queue.SUMMARIES)
    return not settings.trim and (by_model or settings.summariser in service.summarisers)


def options_for(
    service: Service,
    session: Session,
    state: State,
    copy: Snapshot,
    load_original: LoadOriginal,
    format: str | None = None,
) -> FitOptions:
    settings = service.settings(session)
    return FitOptions(
        load_original=load_original,
        ready=copy.ready,
        settings=settings,
        shrinkers=(*service.shrinkers, *SHRINKERS),
        format=cast("Format | None", format or settings.format or state.format),
        meter=state.meter,
        refused=state.refused,
        served_upto=state.last_served.upto if state.last_served else 0,
        has_summariser=has_summariser(service, settings),
        earlier=copy.rendered,
    )


class Executor:
    def __init__(self, work: UnitOfWork, session: Session) -> None:
        self.work, self.session, self.state = work, session, state_of(session)
        self.settings = settings = work.settings(session)
        self.conditions = planner.Conditions(
            threshold=settings.threshold,
            limit=settings.limit,
            has_summariser=has_summariser(work.service, settings),
            now=work.now,
        )
        self._copy: Snapshot | None = None

    def tell(self, happening: Happening, copy: Snapshot | None = None) -> None:
        """Plans, saves the state and acts. `copy` is the window after what happened, if known."""
        self.state, actions = planner.plan(self.state, happening, self.conditions)
        self.session.context = write_state(self.state)
        if copy is not None:
            self.remember(copy)
        for action in actions:
            self._carry_out(action)

    def _carry_out(self, action: Action) -> None:
        work, session = self.work, self.session
        queue = Queue.SUMMARIES if self.conditions.has_summariser else Queue.QUICK
        match action:
            case Action.FIT:
                self.tell(told.CaughtUp() if self._catch_up() else told.TooHeavy())
            case Action.START_PREPARATION:
                work.start_job(session, PREPARE, Queue.QUICK)
            case Action.START_SUMMARY:
                work.start_job(session, SUMMARY, queue)
            case Action.HOLD_SUMMARY:
                work.start_job(session, SUMMARY, queue, delay=_HOLD_SECONDS)
            case Action.CANCEL_SUMMARY:
                work.end_job(session, SUMMARY)

    def _catch_up(self) -> bool:
        """Shrinks what is new and, if that is not enough, compacts. Says whether it could."""
        if (copy := self.load_if_light()) is None:
            return False
        options = self.options(copy)
        try:
            window = prepare(copy.window, options)
            smaller = self.state._replace(estimate=self.state.estimate - _saved(copy, window))
            pressed = planner.is_pressed(smaller, self.conditions)
            fitted = fit(window, options) if pressed else None
        except Exception:
            # A fault of ours must not cost the turn its messages. The job reports it if it recurs.
            log.exception("fitting a context failed", session=self.session.id)
            return False
        if fitted is None:
            self.keep_views(copy, window)
        else:
            self.keep(copy, fitted)
        return True

    def cached(self) -> Snapshot | None:
        return self._copy or self.work.service.windows.get(self.session.id)

    def remember(self, copy: Snapshot) -> None:
        """Caches a copy that agrees with the state as it is now."""
        self._copy = copy = copy._replace(changes=self.state.changes)
        self.work.service.windows.put(self.session.id, copy, size=copy.memory)

    def load(self, *, max_bytes: int | None = None) -> Snapshot:
        """Returns the window, or as much of it as the cached copy and `max_bytes` more make."""
        self._copy = windows.refreshed(
            self.work.tx, self.session, self.state, self.cached(), max_bytes=max_bytes
        )
        return self._copy

    def load_if_light(self) -> Snapshot | None:
        """Returns the window, or None if it would hold up other sessions to read or to fit it."""
        is_preparing = self.state.preparation is not Preparation.IDLE
        return None if is_preparing else self.read_if_light()

    def read_if_light(self) -> Snapshot | None:
        if planner.is_heavy(self.state, self.conditions):
            return None
        copy = self.load(max_bytes=_LIGHT_READ_BYTES)
        rules = rules_of(self.settings, copy.window.tools)
        to_shrink = sum(unprepared(each, rules) for each in unprepared_entries(copy.window, rules))
        is_whole = copy.upto == self.session.last_position
        return copy if is_whole and to_shrink <= HEAVY_BYTES else None

    def options(self, copy: Snapshot, format: str | None = None) -> FitOptions:
        load = windows.original_loader(self.work.tx, self.session.id)
        return options_for(self.work.service, self.session, self.state, copy, load, format)

    def keep_views(self, copy: Snapshot, window: Window) -> Snapshot:
        """Stores the views that were made from `copy`, and returns the copy that has them."""
        saved = _saved(copy, window)
        copy, start = windows.store_views(self.work, self.session, copy, window)
        self.tell(told.Shrunk(saved=saved, change=self._change(start)), copy)
        return copy

    def keep(self, copy: Snapshot, fitted: Fitted, *, unseen: int = 0) -> Snapshot:
        """Stores the views and the compaction that were made from `copy`.

        `unseen` is the tokens of the messages that have arrived since the copy was made.
        """
        state, compaction = self.state, fitted.window.compaction
        served_upto = state.last_served.upto if state.last_served else 0
        reason = cache_break(copy.window, fitted.window, served_upto)
        copy, start = windows.store_views(self.work, self.session, copy, fitted.window)
        if fitted.provenance:
            compaction = provenance.record(
                self.work,
                self.session,
                compaction,
                fitted.provenance,
                number=state.compactions + 1,
                previous=state.newest_compaction,
            )
        if compaction.number != state.compaction:
            window = replace(copy.window, compaction=compaction)
            copy, start = copy._replace(window=window, ready=None), 0
        copy = copy._replace(rendered=fitted.rendered)
        is_stuck = fitted.is_due and not self.conditions.has_summariser
        is_digest = compaction.written_upto < compaction.upto
        happening = told.WindowFitted(
            estimate=fitted.rendered.estimate + unseen,
            compaction=compaction.number,
            change=self._change(start),
            digest_stands_in=is_digest and self.conditions.has_summariser,
            reason=reason,
            idle_for=fitted.budget.until_threshold // 50 if is_stuck else 0,
        )
        self.tell(happening, copy)
        return copy

    def _change(self, start: int | None) -> Change | None:
        """A state of the first release has no log, and needs one before a copy can be proved."""
        if not self.state.changes:
            return new_change(0)
        return None if start is None else new_change(start)


def _saved(copy: Snapshot, window: Window) -> int:
    """Returns how many tokens more the views of `window` save than those of its copy."""
    return window.tally.saved_tokens - copy.window.tally.saved_tokens
