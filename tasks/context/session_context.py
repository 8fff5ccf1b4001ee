"""One session's context during a transaction: its state, its limits and its cached history.

A handler makes a `SessionContext`, changes its `state`, and ends with `jobs.reconcile`, which
saves the state and starts the jobs that it calls for.
"""

from dataclasses import replace
from typing import cast

from msgspec import structs

from offturn.context.budget import Limits
from offturn.context.cached_history import CachedHistory
from offturn.context.chat_model import ChatModel, Resolved, resolve
from offturn.context.history import History
from offturn.context.measure import Fitted
from offturn.context.options import FitOptions
from offturn.context.shrink import SHRINKERS
from offturn.context.state import (
    HEAVY_TOKENS,
    ServedContext,
    State,
    break_reason,
    needs_compaction_now,
)
from offturn.context.steps.shrink import rules_of, unshrunk_characters, unshrunk_entries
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

_LIGHT_SHRINK_BYTES = 4 * HEAVY_TOKENS
_LIGHT_READ_BYTES = 2**20


def state_of(session: Session) -> State:
    record = upgrades.context_state(session.context)
    return records.read(State, record, version=upgrades.CONTEXT_VERSION)


class SessionContext:
    def __init__(self, work: UnitOfWork, session: Session) -> None:
        self.work, self.session, self.state = work, session, state_of(session)
        self.use_model(self.state.model)
        self._cached: CachedHistory | None = None
        self.most_to_shrink = _LIGHT_SHRINK_BYTES
        """More unshrunk output than this is left to the fit job."""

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

    def served_context(self, context_id: str | None) -> ServedContext | None:
        """Returns the record of the context with this id, or with no id of the last one."""
        last = self.state.served.context
        if last is None or context_id in (None, last.context_id):
            return last
        _, number = parse_context_id(context_id) or (0, 0)
        found = compactions.served(self.work.tx, self.session.id, first=number, last=number)
        return next((each for each in found if each.context_id == context_id), None)

    def options(self, cached: CachedHistory, format: str | None = None) -> FitOptions:
        state = self.state
        return FitOptions(
            settings=self.settings,
            limits=self.limits,
            shrinkers=(*self.work.service.shrinkers, *SHRINKERS),
            load_original=cache.original_loader(self.work.tx, self.session.id),
            format=cast("Format | None", format or self.settings.format or state.format),
            calibration=state.estimate.calibration,
            refused=state.estimate.refused,
            has_summariser=self.has_summariser,
            ready=cached.ready,
            served_upto=state.served.upto,
            earlier=cached.rendered,
        )

    def cached(self) -> CachedHistory | None:
        """Returns this worker's copy of the history, which may be out of date."""
        return self._cached or self.work.service.histories.get(self.session.id)

    def remember(self, cached: CachedHistory) -> CachedHistory:
        """Caches a copy that agrees with the state as it is now."""
        self._cached = cached = cached._replace(changes=self.state.changes)
        self.work.service.histories.put(self.session.id, cached, size=cached.memory)
        return cached

    def log_change(self, start: int) -> None:
        """Tells every worker to read its copy again from this position, or whole for 0."""
        self.state.changes = cache.with_change(self.state.changes, start)

    def load(self, *, max_bytes: int | None = None) -> CachedHistory:
        """Returns the history, or as much of it as the cached copy and `max_bytes` more make."""
        self._cached = cache.refreshed(
            self.work.tx, self.session, self.state, self.cached(), max_bytes=max_bytes
        )
        return self._cached

    def load_if_light(self) -> CachedHistory | None:
        """Returns the history, or None if reading or fitting it would hold up other sessions."""
        total = self.state.estimate.total
        if total > HEAVY_TOKENS and self.needs_compaction_now(total):
            return None
        cached = self.load(max_bytes=_LIGHT_READ_BYTES)
        rules = rules_of(self.settings, cached.history.tools)
        to_shrink = sum(
            unshrunk_characters(each, rules) for each in unshrunk_entries(cached.history, rules)
        )
        is_whole = cached.upto == self.session.last_position
        return cached if is_whole and to_shrink <= self.most_to_shrink else None

    def store_shrunk(self, cached: CachedHistory, history: History) -> CachedHistory:
        """Stores the overlays that were made from `cached`, and returns the copy that has them."""
        self.state.estimate.total -= history.tally.saved_tokens - cached.history.tally.saved_tokens
        return self.remember(self._store_overlays(cached, history))

    def store_fitted(
        self, cached: CachedHistory, fitted: Fitted, *, unseen: int = 0
    ) -> CachedHistory:
        """Stores the overlays and the compaction that were made from `cached`.

        `unseen` is the tokens of the messages that have arrived since the copy was made.
        """
        state, compaction = self.state, fitted.history.compaction
        reason = break_reason(cached.history, fitted.history, state.served.upto)
        cached = self._store_overlays(cached, fitted.history)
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
            cached = cached._replace(
                history=replace(cached.history, compaction=compaction), ready=None
            )
        state.estimate.total = fitted.rendered.estimate + unseen
        state.served.break_reason = reason or state.served.break_reason
        compacts_at_once = not self.has_summariser or self.limits.passes_price_step(fitted.tokens)
        if fitted.is_due and compacts_at_once:
            state.pause_compacting(fitted)
        return self.remember(cached._replace(rendered=fitted.rendered))

    def _store_overlays(self, cached: CachedHistory, history: History) -> CachedHistory:
        cached, start = cache.store_overlays(
            self.work, self.session, cached, history, served=self.state.served.count
        )
        # The log begins when a worker first has a copy to prove.
        if start is not None or not self.state.changes:
            self.log_change(start or 0)
        return cached


def parse_context_id(context_id: str | None) -> tuple[int, int] | None:
    """Returns the session's revision and the context's number, which make up its id."""
    revision, _, number = (context_id or "").partition("-")
    digits = revision + number
    if not (revision and number and digits.isascii() and digits.isdigit() and len(digits) < 18):
        return None
    return int(revision), int(number)
