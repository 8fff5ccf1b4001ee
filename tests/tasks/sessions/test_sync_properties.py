"""Promise: however a caller keeps its history, it gets the same contexts and loses nothing."""

import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.messages import Anthropic, OpenAI, Responses, assistant, user
from tests.tasks.context.chat import prose, records

SETTINGS = {"context_window": 3000, "titling": False, "retrieval": True}
STEPS = st.lists(
    st.sampled_from(["talk", "talk", "tool", "tool", "edit", "regenerate"]), min_size=6, max_size=10
)
examples = settings(max_examples=5)


class Appender:
    """Publishes each new message, and rewinds."""

    def __init__(self, worker, shape):
        self.worker, self.wire, self.format = worker, worker.wire, shape.name
        self.session, self.history, self.now = uuid.uuid4().hex, [], 0
        self.wire.ok(self.session, "configure", settings=SETTINGS)

    def send(self, type, **fields):
        return self.wire.ok(self.session, type, at=self.now, system="Be brief.", **fields)

    def add(self, *messages):
        self.history += messages
        self.send("turn", messages=messages)

    def undo(self, count, **how):
        del self.history[-count:]
        self.wire.ok(self.session, "rewind", **how)

    def context(self):
        token = self.wire.begin(self.session, "context", format=self.format, at=self.now)
        self.worker.run_jobs()
        return self.wire.reply(token)


class Syncer(Appender):
    """Sends its whole history each time, with a cache mark that moves."""

    def add(self, *messages):
        self.history += messages
        self.sync()

    def undo(self, count, **_):
        del self.history[-count:]
        self.sync()

    def sync(self):
        marked = [each | {"cache_control": {"type": "ephemeral"}} for each in self.history[:1]]
        self.send(
            "sync",
            messages=self.history[:1] if len(self.history) < 2 else marked + self.history[1:],
        )


class HandsBack(Syncer):
    """Takes each context as its history from then on."""

    def context(self):
        context = super().context()
        self.history = list(context["messages"])
        return context

    def sync(self):
        self.send("sync", messages=self.history)


def play(caller, shape, steps):
    contexts = []

    def ask(*messages):
        caller.now += 1
        caller.add(*messages)
        context = caller.context()
        contexts.append([context[name] for name in ("messages", "system", "epoch")])

    for n, step in enumerate(steps):
        if step == "edit":
            ask(user(f"A slip of the pen, number {n}"))
            caller.undo(1)
        ask(user(f"What about the {prose(3, n * 3)} of order {n % 3}?"))
        if step == "tool":
            caller.add(shape.call(f"c{n}"))
            ask(*shape.results(**{f"c{n}": records(40, n)}))
        if step == "regenerate":
            caller.add(assistant("A poor answer"))
            caller.undo(1, keep_ask=True)
        caller.add(assistant(f"Answer {n}: {prose(300, n)}"))
    stored = caller.wire.ok(caller.session, "export")
    summaries = [each["summary"] for each in stored["compactions"]]
    return contexts, summaries, stored["messages"], len(stored["undone"])


def test_a_caller_that_syncs_is_served_as_one_that_appends(manual):
    worker, compacted = manual(), []

    @examples
    @given(STEPS, st.sampled_from([OpenAI, Anthropic, Responses]))
    def check(steps, shape):
        expected = play(Appender(worker, shape), shape, steps)
        for kind in (Syncer, HandsBack):
            assert play(kind(worker, shape), shape, steps) == expected, kind
        compacted.extend(expected[1])

    check()
    assert compacted


@pytest.mark.parametrize("shape", [OpenAI, Anthropic, Responses])
def test_the_first_sync_of_a_session_may_already_be_a_context(manual, shape):
    caller = Appender(manual(), shape)
    play(caller, shape, ["tool", "talk"] * 5)
    caller.add(user("And now?"), shape.call("unanswered"), user("Never mind"))
    context = caller.context()["messages"]
    assert context[-len(caller.history) :] != caller.history
    reply = caller.send("sync", messages=[*context, assistant("Fine.")])
    assert (reply["kept"], reply["undone"], reply["added"]) == (len(caller.history), 0, 1)
