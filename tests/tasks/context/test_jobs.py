"""The state, the jobs and the epochs agree, whatever happens in whatever order."""

from dataclasses import replace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from offturn.context import Summariser, SummaryRejected
from offturn.store import compactions, sessions
from offturn.tasks.context import session_context, state_of, summary_job, turns
from offturn.tasks.context.session_context import FIT, SUMMARY
from offturn.tasks.jobs.runner import Runner
from offturn.tasks.unit_of_work import transact
from tests.tasks.context.chat import Chat, exchanges


class Unreliable(Summariser):
    name, fails = "unreliable", False

    def write(self, source):
        if self.fails:
            raise SummaryRejected("Not today.")
        return "They talked."


class Life(RuleBasedStateMachine):
    def __init__(self, rig, summariser):
        super().__init__()
        self.rig, self.summariser, self.waiting = rig, summariser, []
        self.chat = Chat(rig, context_window=2000, summariser="unreliable", recall=False)
        self.chat.say(*exchanges(1))
        self.count = 1

    def look(self):
        with self.rig.service.database.read() as tx:
            session = sessions.peek(tx, self.chat.session)
            return session.jobs, state_of(session), compactions.history(tx, session.id)

    def begin(self, type):
        self.waiting.append(self.rig.wire.begin(self.chat.session, type))
        self.rig.take_in()

    @rule(count=st.sampled_from([1, 4, 9]))
    def turn(self, count):
        jobs, state, _ = self.look()
        self.chat.say(*exchanges(count, self.count))
        self.count += count
        is_paused = self.rig.service.clock() < state.compactions.retry_at
        assert not is_paused or (SUMMARY in self.look()[0]) == (SUMMARY in jobs)

    @precondition(lambda self: len(self.chat.transcript) > 8)
    @rule(turns=st.integers(1, 4))
    def rewind(self, turns):
        self.chat.undo(turns)
        summary = self.look()[0].get(SUMMARY)
        assert summary is None or summary.waiters

    @rule(name=st.sampled_from(["unreliable", "digest"]))
    def configure(self, name):
        self.chat.configure(summariser=name)

    @rule()
    def context(self):
        self.chat.context()

    @precondition(lambda self: len(self.waiting) < 8)
    @rule(type=st.sampled_from(["compact", "inspect"]))
    def ask_without_waiting(self, type):
        before = self.look()[1]
        self.begin(type)
        after = self.look()[1]
        if type == "inspect":
            assert (after.served, after.needs_fit_job) == (before.served, before.needs_fit_job)
            assert after.compactions.count == before.compactions.count

    @rule(queue=st.sampled_from(["quick", "summaries"]), fails=st.booleans())
    def run_job(self, queue, fails):
        self.summariser.fails = fails
        self.rig.run_job(queue)

    @rule()
    def operator_retries(self):
        def retry(work):
            summary_job.JOB_TYPE.retry(work, work.session(self.chat.session))

        transact(self.rig.service, retry)
        assert not self.look()[1].compactions.retry_at

    @rule()
    def time_passes(self):
        self.rig.advance(20)

    @invariant()
    def nobody_waits_for_a_job_that_will_not_run(self):
        jobs, state, _ = self.look()
        is_held = SUMMARY in jobs and state.compactions.summary_is_held
        assert FIT in jobs or not (state.needs_fit_job or is_held)

    @invariant()
    def no_summary_of_undone_messages_is_used(self):
        _, state, rows = self.look()
        active = {0, *(row.compaction.number for row in rows if row.active)}
        assert {state.compactions.in_use, state.compactions.ready} <= active
        assert state.compactions.count == len(rows)

    def teardown(self):
        self.summariser.fails = False
        self.rig.run_jobs()
        self.rig.advance(100)
        self.rig.run_jobs()
        assert all(self.rig.wire.reply(token)["ok"] for token in self.waiting)
        assert not self.look()[0]


def test_any_order_of_events_and_jobs_keeps_them_in_agreement(manual, monkeypatch):
    monkeypatch.setattr(turns, "_HEAVY_TEXT_BYTES", 6000)
    monkeypatch.setattr(session_context, "HEAVY_TOKENS", 2200)
    rig, summariser = manual(), Unreliable()
    rig.service = replace(rig.service, summarisers={summariser.name: summariser})
    rig.runner = Runner(rig.service)
    limits = settings(max_examples=25, stateful_step_count=30)
    run_state_machine_as_test(lambda: Life(rig, summariser), settings=limits)
