"""The planner keeps jobs, phases and epochs in agreement, whatever happens in whatever order."""

import json

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from offturn.context import happenings as told
from offturn.context.changes import Change, first_difference, logged
from offturn.context.happenings import Action
from offturn.context.planner import Conditions, is_heavy, is_pressed, plan
from offturn.context.state import Preparation, ReadySummary, State, Summarising
from offturn.context.state_records import read_serving, read_state, write_state
from offturn.errors import OffturnError

THRESHOLD, LIMIT = 80_000, 100_000
NO_JOBS = {"preparing": False, "summarising": False, "compact_waits": False}


class Life(RuleBasedStateMachine):
    """Stands in for the executor. A message is only its size, and a compaction its position."""

    def __init__(self):
        super().__init__()
        self.state, self.now, self.has_summariser = State(), 1000.0, True
        self.sizes, self.position, self.stamps = {}, 0, 0
        self.compactions, self.retired = {0: (0, 0)}, set()
        self.preparing, self.summary_job, self.compact_waits = False, None, False
        self.served, self.paused_until = None, 0

    @property
    def conditions(self):
        return Conditions(
            threshold=THRESHOLD, limit=LIMIT, has_summariser=self.has_summariser, now=self.now
        )

    def tell(self, happening):
        self.state, actions = plan(self.state, happening, self.conditions)
        for action in actions:
            if action is Action.FIT:
                assert not self.preparing
                heavy = is_heavy(self.state, self.conditions)
                if not heavy and is_pressed(self.state, self.conditions):
                    self.fit(serving=False)
                self.tell(told.TooHeavy() if heavy else told.CaughtUp())
            elif action is Action.START_PREPARATION:
                self.preparing = True
            elif action is Action.CANCEL_SUMMARY:
                assert not self.compact_waits
                self.summary_job = None
            else:
                assert self.compact_waits or self.summary_job or self.now >= self.paused_until
                assert (action is Action.HOLD_SUMMARY) == self.preparing
                self.summary_job, self.paused_until = action, 0

    def change(self, start):
        self.stamps += 1
        return Change(self.stamps, start)

    def size(self, number):
        upto, _ = self.compactions[number]
        return sum(size for position, size in self.sizes.items() if position > upto)

    def new_compaction(self):
        number = len(self.compactions)
        self.compactions[number] = max(self.sizes), self.size(self.state.newest_compaction)
        return number

    def fit(self, *, serving, forced=False):
        number = self.state.compaction
        if serving or self.size(number) > LIMIT:
            number = self.state.newest_compaction
        most = LIMIT if self.has_summariser else THRESHOLD - 1
        if self.sizes and (forced or self.size(number) > most):
            number = self.new_compaction()
        fitted = told.WindowFitted(
            estimate=self.size(number),
            compaction=number,
            change=self.change(0),
            digest_stands_in=self.has_summariser,
        )
        self.tell(fitted)

    def end_summary(self, happening, *, digest):
        waits, self.summary_job, self.compact_waits = self.compact_waits, None, False
        self.tell(happening)
        if waits and digest:
            self.fit(serving=False, forced=True)

    @rule(tokens=st.sampled_from([50, 30_000, 70_000]), may_shrink=st.booleans())
    def turn(self, tokens, may_shrink):
        self.position += 1
        self.sizes[self.position] = tokens
        change, heavy = self.change(self.position), tokens > 65_000
        self.tell(
            told.Appended(tokens=tokens, change=change, is_heavy=heavy, may_shrink=may_shrink)
        )

    @precondition(lambda self: self.sizes)
    @rule(count=st.integers(1, 4))
    def rewind(self, count):
        start = list(self.sizes)[-count:][0]
        self.sizes = {position: size for position, size in self.sizes.items() if position < start}
        standing = self.compactions.keys() - self.retired
        gone = {number for number in standing if self.compactions[number][0] >= start}
        self.retired |= gone
        retired = None
        if gone:
            before, left = self.compactions[min(gone)][1], max(standing - gone)
            retired = told.Retired(first=min(gone), tokens_before=before, last_left=left)
        self.tell(told.Rewound(change=self.change(start), retired=retired))
        assert self.compact_waits or not self.summary_job

    @rule(has_summariser=st.booleans())
    def configure(self, has_summariser):
        self.has_summariser, self.paused_until = has_summariser, 0
        self.tell(told.Reconfigured())

    @rule()
    def context(self):
        if self.preparing or is_heavy(self.state, self.conditions):
            self.tell(told.TooHeavy())
            assert self.state.preparation is Preparation.FITTING
            return
        self.fit(serving=True)
        number, before = self.state.compaction, self.state.last_served
        shown = [number, *(at for at in self.sizes if at > self.compactions[number][0])]
        hashes = [str(shown[:count]) for count in range(1, len(shown) + 1)]
        sizes = dict.fromkeys(("estimate", "tokens", "raw_tokens"), self.size(number))
        served = told.Served(
            revision=self.stamps,
            upto=self.position,
            format="openai",
            at=self.now,
            hashes=hashes,
            hash=hashes[-1],
            frame="",
            shows_last_user=False,
            **sizes,
        )
        self.tell(served)
        after = self.state.last_served
        assert after.tokens <= LIMIT
        if before:
            grew = shown[: len(self.served)] == self.served
            assert after.epoch == before.epoch + (not grew)
            assert after.context_id != before.context_id
            assert after.epoch_reason in (
                [before.epoch_reason] if grew else ["compaction", "rewind"]
            )
        self.served = shown

    @rule()
    def inspect(self):
        before = self.state
        self.tell(told.TooHeavy(only_to_inspect=True))
        if before.preparation is Preparation.IDLE:
            self.finish_preparing(fails=False)
        assert self.state == before

    @precondition(lambda self: self.preparing)
    @rule(fails=st.booleans())
    def finish_preparing(self, fails):
        if self.state.preparation is Preparation.FITTING and not fails:
            self.fit(serving=False)
        self.preparing = False
        self.tell(told.Prepared(failed=fails))

    @rule()
    def compact(self):
        self.compact_waits = True
        self.tell(told.CompactAsked())

    @precondition(lambda self: self.summary_job is Action.START_SUMMARY)
    @rule()
    def run_summary_job(self):
        left = self.size(self.state.newest_compaction)
        if self.preparing:
            self.tell(told.SummaryBlocked())
        elif self.has_summariser and left:
            number, asked = self.new_compaction(), self.compact_waits
            written = told.SummaryWritten(frees=left, change=self.change(1), is_partial=False)
            self.end_summary(written, digest=False)
            assert self.state.newest_compaction == number
            assert (self.state.compaction == number) == asked
        else:
            self.end_summary(told.SummaryNeedless(estimate=left, idle_for=1), digest=True)
            assert not self.summary_job

    @precondition(lambda self: self.summary_job)
    @rule()
    def summary_fails(self):
        self.paused_until = self.now + 30
        self.end_summary(told.SummaryFailed(pause=30), digest=True)
        assert self.state.summarising is Summarising.BACKING_OFF

    @rule()
    def operator_retries(self):
        self.paused_until = 0
        self.tell(told.RetryAsked())

    @rule()
    def time_passes(self):
        self.now += 20

    @invariant()
    def the_phases_agree_with_the_jobs(self):
        state = self.state
        assert (state.preparation is not Preparation.IDLE) == self.preparing
        assert state.has_summary_job == bool(self.summary_job)
        assert (state.summarising is Summarising.HELD) == (self.summary_job is Action.HOLD_SUMMARY)
        assert state.compact_waits == self.compact_waits

    @invariant()
    def nobody_waits_for_a_job_that_will_not_run(self):
        assert self.summary_job or not self.compact_waits
        assert self.preparing or self.summary_job is not Action.HOLD_SUMMARY

    @invariant()
    def no_summary_of_undone_messages_is_used(self):
        assert not {self.state.compaction, self.state.newest_compaction} & self.retired
        assert self.state.compactions == len(self.compactions) - 1

    @invariant()
    def the_state_survives_being_stored(self):
        record = json.loads(json.dumps(write_state(self.state)))
        jobs = {"preparing": self.preparing, "summarising": bool(self.summary_job)}
        assert read_state(record, **jobs, compact_waits=self.compact_waits) == self.state


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=60, stateful_step_count=40)


def test_a_state_of_the_first_release_is_read_and_unknown_keys_are_ignored():
    last = {"context_id": "7-2", "epoch": 2, "estimate": 90, "hash": "h", "frame": "f", "upto": 9}
    usage = {"estimated": 80, "reported": 100, "scale": 1.0, "evidence": 1000.0, "new": 1}
    record = {"estimate": 95, "cuts": 3, "cut": 2, "ready": 3, "ready_frees": 40, "owed": True}
    record |= {"usage": usage, "retry_at": 5.0, "last": last | {"new": 1}, "unheard_of": [1]}
    state = read_state(record, **NO_JOBS)
    assert (state.compaction, state.ready) == (2, ReadySummary(number=3, frees=40))
    assert (state.summarising, state.digest_stands_in) == (Summarising.BACKING_OFF, True)
    assert state.meter.tokens(80) == 100
    assert state.last_served == read_serving(last | {"tokens": 90, "raw_tokens": 90})
    pending = read_state(record, preparing=True, summarising=True, compact_waits=False)
    assert (pending.preparation, pending.summarising) == (Preparation.FITTING, Summarising.WRITING)


def test_a_state_from_a_newer_version_is_refused():
    with pytest.raises(OffturnError, match="Upgrade this worker"):
        read_state({"version": 99}, **NO_JOBS)


def test_a_copy_is_read_again_from_the_first_change_that_either_side_lacks():
    common = (Change(1, 0), Change(2, 5))
    assert first_difference(common, common) is None
    assert first_difference(common, (*common, Change(3, 9), Change(4, 7))) == 7
    rolled_back = (*common, Change(5, 6))
    assert first_difference(rolled_back, common) == 6
    assert first_difference(rolled_back, (*common, Change(6, 8))) == 6


def test_a_copy_with_no_change_in_common_is_read_again_whole():
    old = log = (Change(0, 3),)
    for stamp in range(1, 20):
        log = logged(log, Change(stamp, 50))
    assert first_difference(old, log) == first_difference((), ()) == 0
