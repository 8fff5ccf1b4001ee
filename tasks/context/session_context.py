"""One session's context during a transaction: its state, its limits and its cached history.

A handler makes a `SessionContext`, changes its `state`, and ends with `jobs.reconcile`, which
saves the state and starts the jobs that it calls for.
"""

from dataclasses import replace
from typing import cast

from msgspec import structs

from offturn.context.budget import Limits
from offturn.context.chat_model import ChatModel, Resolved, resolve
from offturn.context.measure import Fitted
from offturn.context.options import FitOptions
from offturn.context.shrink import SHRINKERS
from offturn.context.snapshot import Snapshot
from offturn.context.state import (
    HEAVY_TOKENS,
    Serving,
    State,
    break_reason,
    needs_compaction_now,
)
from offturn.context.steps.shrink import rules_of, unprepared, unprepared_entries
from offturn.context.window import Window
from offturn.messages import Format
from offturn.settings import SessionSettings
from offturn.store import compactions, records, upgrades
from offturn.store.session import Session
from offturn.tasks.context import cache, provenance
from offturn.tasks.service import Queue
from offturn.tasks.unit_of_work import UnitOfWork

# These are the kinds under which the two jobs are stored.
FIT = "prepare"
SUMMARY = "summary"

HEAVY_BYTES = 4 * HEAVY_TOKENS
"""More new text than this is left to the fit job."""

_LIGHT_READ_BYTES = 2**20


def state_of(session: Session) -> State:
    record = upgrades.context_state(session.context)
    return records.read(State, record, version=upgrades.CONTEXT_VERSION)


class SessionContext:
    def __init__(self, work: UnitOfWork, session: Session) -> None:
        self.work, self.session, self.state = work, session, state_of(session)
        self.use_model(self.state.model)
        self._copy: Snapshot | None = None

    def save(self) -> None:
        self.session.context = records.write(self.state, version=upgrades.CONTEXT_VERSION)

    def use_model(self, model: ChatModel) -> None:
        """Sets the chat model, and with it the `settings` that the rules go by."""
        work, self.state.model = self.work, model
        self._resolved = self.resolve(work.settings(self.session))
        self.settings = settings = self._resolved.settings
        uses_model = settings.summariser == "llm" and not self.session.provisional
        is_written = settings.summariser in work.service.summarisers or (
            uses_model and work.has_model(Queue.SUMMARIES)
        )
        self.has_summariser = is_written and not settings.trim
        """Whether summaries are written in the background, rather than made at once."""

    def resolve(self, settings: SessionSettings) -> Resolved:
        model = self.state.model
        if model.context_window and "context_window" in self.session.settings:
            model = structs.replace(model, context_window=0)
        return resolve(settings, model, model.facts)

    @property
    def must_hold(self) -> int:
        return self.state.estimate.prompt + self.state.estimate.largest_ask

    @property
    def limits(self) -> Limits:
        resolved = self._resolved
        return resolved.limits(self.must_hold) if resolved.stepped else resolved.plain

    def needs_compaction_now(self, total: int) -> bool:
        state, has_summariser = self.state, self.has_summariser
        return needs_compaction_now(state, self.limits, total, has_summariser=has_summariser)

    def serving(self, context_id: str | None) -> Serving | None:
        """Returns the record of the context with this id, or with no id of the last one."""
        last = self.state.served.context
        if last is None or context_id in (None, last.context_id):
            return last
        _, number = parse_context_id(context_id) or (0, 0)
        found = compactions.served(self.work.tx, self.session.id, first=number, last=number)
        return next((each for each in found if each.context_id == context_id), None)

    def options(self, copy: Snapshot, format: str | None = None) -> FitOptions:
        state = self.state
        return FitOptions(
            settings=self.settings,
            limits=self.limits,
            shrinkers=(*self.work.service.shrinkers, *SHRINKERS),
            load_original=cache.original_loader(self.work.tx, self.session.id),
            format=cast("Format | None", format or self.settings.format or state.format),
            meter=state.estimate.meter,
            refused=state.estimate.refused,
            has_summariser=self.has_summariser,
            ready=copy.ready,
            served_upto=state.served.upto,
            earlier=copy.rendered,
        )

    def cached(self) -> Snapshot | None:
        """Returns this worker's copy of the history, which may be out of date."""
        return self._copy or self.work.service.windows.get(self.session.id)

    def remember(self, copy: Snapshot) -> Snapshot:
        """Caches a copy that agrees with the state as it is now."""
        self._copy = copy = copy._replace(changes=self.state.changes)
        self.work.service.windows.put(self.session.id, copy, size=copy.memory)
        return copy

    def log_change(self, start: int) -> None:
        """Tells every worker to read its copy again from this position, or whole for 0."""
        self.state.changes = cache.with_change(self.state.changes, start)

    def load(self, *, max_bytes: int | None = None) -> Snapshot:
        """Returns the history, or as much of it as the cached copy and `max_bytes` more make."""
        self._copy = cache.refreshed(
            self.work.tx, self.session, self.state, self.cached(), max_bytes=max_bytes
        )
        return self._copy

    def load_if_light(self) -> Snapshot | None:
        """Returns the history, or None if reading or fitting it would hold up other sessions."""
        total = self.state.estimate.total
        if total > HEAVY_TOKENS and self.needs_compaction_now(total):
            return None
        copy = self.load(max_bytes=_LIGHT_READ_BYTES)
        rules = rules_of(self.settings, copy.window.tools)
        to_shrink = sum(unprepared(each, rules) for each in unprepared_entries(copy.window, rules))
        is_whole = copy.upto == self.session.last_position
        return copy if is_whole and to_shrink <= HEAVY_BYTES else None

    def store_shrunk(self, copy: Snapshot, window: Window) -> Snapshot:
        """Stores the views that were made from `copy`, and returns the copy that has them."""
        self.state.estimate.total -= window.tally.saved_tokens - copy.window.tally.saved_tokens
        return self.remember(self._store_views(copy, window))

    def store_fitted(self, copy: Snapshot, fitted: Fitted, *, unseen: int = 0) -> Snapshot:
        """Stores the views and the compaction that were made from `copy`.

        `unseen` is the tokens of the messages that have arrived since the copy was made.
        """
        state, compaction = self.state, fitted.window.compaction
        reason = break_reason(copy.window, fitted.window, state.served.upto)
        copy = self._store_views(copy, fitted.window)
        if fitted.provenance:
            previous = state.compactions.newest
            compaction = provenance.record(
                self.work, self.session, state, compaction, fitted.provenance, previous=previous
            )
            is_digest = compaction.written_upto < compaction.upto
            state.compactions.digest_stands_in = is_digest and self.has_summariser
        if compaction.number != state.compactions.in_use:
            state.use_compaction(compaction.number)
            self.log_change(0)
            copy = copy._replace(window=replace(copy.window, compaction=compaction), ready=None)
        state.estimate.total = fitted.rendered.estimate + unseen
        state.served.break_reason = reason or state.served.break_reason
        compacts_at_once = not self.has_summariser or self.limits.passes_price_step(fitted.tokens)
        if fitted.is_due and compacts_at_once:
            state.pause_compacting(fitted)
        return self.remember(copy._replace(rendered=fitted.rendered))

    def _store_views(self, copy: Snapshot, window: Window) -> Snapshot:
        copy, start = cache.store_views(
            self.work, self.session, copy, window, served=self.state.served.count
        )
        # The log begins when a worker first has a copy to prove.
        if start is not None or not self.state.changes:
            self.log_change(start or 0)
        return copy


def parse_context_id(context_id: str | None) -> tuple[int, int] | None:
    """Returns the session's revision and the context's number, which make up its id."""
    revision, _, number = (context_id or "").partition("-")
    digits = revision + number
    if not (revision and number and digits.isascii() and digits.isdigit() and len(digits) < 18):
        return None
    return int(revision), int(number)
