"""Turns, compactions, undos, repeated events and late jobs agree with a plain list of turns."""

import re
import uuid

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.messages import OpenAI, assistant, user
from tests.support.provider import prompt_of
from tests.tasks.context.chat import Chat, prose, records, text_of


def marks(text):
    return set(re.findall(r"turn_\d+", text))


class Life(RuleBasedStateMachine):
    def __init__(self, rig, models):
        super().__init__()
        self.chat, self.models = Chat(rig, context_window=1500), models
        self.turns, self.made, self.sent, self.leaks = {}, 0, [], set()
        self.meanwhile = None
        models.respond = self.summarise

    def summarise(self, body):
        # The summary repeats every mark that it read, so one that outlives an undo shows.
        read = marks(prompt_of(body))
        self.leaks |= read - self.turns.keys()
        action, self.meanwhile = self.meanwhile, None
        if action:
            action()
        return f"Seen: {' '.join(sorted(read))}"

    def change(self, type, **fields):
        fields["id"] = uuid.uuid4().hex
        reply = self.chat.ok(type, **fields)
        self.sent.append((type, fields, reply))
        return reply

    @rule(words=st.sampled_from([20, 200, 500]), tool=st.booleans())
    def turn(self, words=300, tool=False):
        self.made += 1
        mark = f"turn_{self.made}"
        loop = [OpenAI.call("c", arguments={"of": mark}), *OpenAI.results(c=records(25, self.made))]
        self.turns[mark] = [user(f"Please handle {mark}"), *loop * tool, assistant(prose(words))]
        self.change("turn", messages=self.turns[mark])

    @precondition(lambda self: self.turns)
    @rule(count=st.integers(1, 4))
    def undo(self, count=1):
        undone = list(self.turns)[-count:]
        reply = self.change("rewind", turn=-count)
        assert (reply["turns_undone"], reply["text"]) == (len(undone), f"Please handle {undone[0]}")
        self.turns = {mark: turn for mark, turn in self.turns.items() if mark not in undone}

    @precondition(lambda self: self.sent)
    @rule(pick=st.integers(0, 100))
    def repeat(self, pick):
        type, fields, reply = self.sent[pick % len(self.sent)]
        assert self.chat.ok(type, **fields) == {**reply, "repeat": True}

    @rule()
    def ask_to_compact(self):
        self.chat.wire.send(self.chat.session, "compact")

    @precondition(lambda self: self.turns)
    @rule(meanwhile=st.sampled_from([None, "turn", "undo"]))
    def finish_a_job(self, meanwhile):
        self.meanwhile = meanwhile and getattr(self, meanwhile)
        self.chat.rig.run_job("summaries")
        self.meanwhile = None

    @rule()
    def context(self):
        self.chat.transcript = self.transcript()
        assert marks(text_of(self.chat.context())) <= self.turns.keys()

    @invariant()
    def the_store_agrees(self):
        got = self.chat.ok("get")
        assert (got["messages"], got["turns"]) == (self.transcript(), len(self.turns))
        assert not self.leaks

    def transcript(self):
        return [message for turn in self.turns.values() for message in turn]

    def teardown(self):
        self.context()
        assert self.chat.updates("failed") == []
        self.chat.ok("delete")


def test_a_session_agrees_with_a_list_of_turns(manual, models):
    rig = manual(model=models)
    limits = settings(max_examples=6, stateful_step_count=40)
    run_state_machine_as_test(lambda: Life(rig, models), settings=limits)
    assert models.requests
