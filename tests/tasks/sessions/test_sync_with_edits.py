"""Promise: a context that comes back as a history loses no original, whatever happened between."""

import uuid

import pytest

from tests.support.messages import Anthropic, OpenAI, Responses, assistant, user
from tests.tasks.context.chat import exchanges, records

SETTINGS = {"context_window": 3000, "titling": False, "retrieval": True}
shapes = pytest.mark.parametrize("shape", [OpenAI, Anthropic, Responses])


class Gateway:
    def __init__(self, worker, format="openai"):
        self.worker, self.format, self.session = worker, format, uuid.uuid4().hex
        self.ok("configure", settings=SETTINGS)

    def ok(self, type, **fields):
        token = self.worker.wire.begin(self.session, type, **fields)
        self.worker.run_jobs()
        reply = self.worker.wire.reply(token)
        assert reply["ok"], reply
        return reply

    def sync(self, history, **fields):
        """Returns how many messages were undone, and how many added."""
        reply = self.ok("sync", messages=history, **fields)
        return reply["undone"], reply["added"]

    def context(self, **fields):
        return self.ok("context", format=self.format, **fields)["messages"]

    def stored(self):
        return self.ok("get")["messages"]


def system(text):
    return {"role": "system", "content": text}


def long_chat(shape):
    secret = [user("My passport is in the walnut drawer."), assistant("Noted.")]
    work = [user("Find my orders"), shape.call("c1"), *shape.results(c1=records(40))]
    return [*secret, *exchanges(14), *work, assistant("Done."), user("Where is my passport?")]


def long_task(shape):
    steps = [[shape.call(f"c{n}"), *shape.results(**{f"c{n}": records(30, n)})] for n in range(14)]
    return [user("Check every order."), *(each for step in steps for each in step)]


@shapes
@pytest.mark.parametrize("first", ["turn", "sync"])
@pytest.mark.parametrize("build", [long_chat, long_task])
def test_a_summarised_context_comes_back_to_its_session_or_a_fork(manual, shape, first, build):
    gateway, history = Gateway(manual(), shape.name), build(shape)
    gateway.ok(first, messages=history, system="Be brief.")
    context, source = gateway.context(volatile="It is noon."), gateway.session
    assert gateway.ok("export")["compactions"]
    gateway.session = "fork"
    gateway.ok("fork", source=source)
    for gateway.session in ("fork", source):
        assert gateway.sync([*context, assistant("Here.")]) == (0, 1)
        gateway.ok("rewind", keep_ask=True)
        assert gateway.sync([*context, assistant("There."), user("Thanks")]) == (0, 2)
        later = gateway.context(volatile="It is one.")
        assert gateway.sync([*later, assistant("Welcome.")]) == (0, 1)
        assert gateway.sync([*history, assistant("There.")]) == (2, 0)
        assert gateway.stored() == [*history, assistant("There.")]


@shapes
@pytest.mark.parametrize("format", ["openai", "anthropic", "responses"])
def test_a_converted_context_comes_back_with_stand_in_results(manual, shape, format):
    gateway, calls = Gateway(manual(), format), [shape.call("a"), shape.call("b")]
    history = [user("Look twice"), *calls, *shape.results(a="One")]
    gateway.sync(history)
    assert gateway.sync([*gateway.context(), user("Stop")]) == (0, 1)
    assert gateway.sync([*gateway.context(), assistant("Stopped.")]) == (0, 1)
    assert gateway.stored() == [*history, user("Stop"), assistant("Stopped.")]


@pytest.mark.parametrize("format", ["openai", "anthropic", "responses"])
def test_a_system_message_at_the_end_stays(manual, format):
    gateway = Gateway(manual(), format)
    gateway.sync([*exchanges(1), user("And?"), system("Answer in French.")], format=format)
    assert gateway.sync([*gateway.context(), assistant("Voilà.")]) == (0, 1)


@shapes
def test_a_real_reply_is_not_taken_for_the_line_before_a_summary(manual, shape):
    gateway, (ask, *steps) = Gateway(manual(), shape.name), long_task(shape)
    gateway.sync([ask, *steps])
    gateway.context()
    edited = [ask, assistant("Understood."), user("Begin.")]
    gateway.sync(edited)
    assert gateway.stored() == edited


def test_a_context_that_was_compacted_since_it_was_served_comes_back(manual):
    gateway = Gateway(manual())
    gateway.sync([*exchanges(8), user("And?")])
    context = gateway.context(volatile="It is noon.")
    gateway.ok("compact")
    assert gateway.sync([*context, assistant("So.")]) == (0, 1)


@pytest.mark.parametrize("first", ["turn", "sync"])
@pytest.mark.parametrize("hands_back", [False, True])
def test_a_prompt_that_changes_as_the_first_message_undoes_nothing(manual, first, hands_back):
    gateway, history = Gateway(manual()), long_chat(OpenAI)
    gateway.ok(first, messages=[system("It is Monday."), *history])
    context, originals = gateway.context(), list(history)
    compactions = gateway.ok("export")["compactions"]
    for day in ("Tuesday", "Monday", "Monday", "Friday"):
        new, prompt = [assistant(f"On {day}."), user("Why?")], system(f"It is {day}.")
        history = [*(context[1:] if hands_back else history), *new]
        originals += new
        assert gateway.sync([prompt, *history]) == (0, 2)
        before, context = context, gateway.context()
        assert context == [prompt, *before[1:], *new]
    assert gateway.stored() == originals
    assert compactions
    assert gateway.ok("export")["compactions"] == compactions
    assert not gateway.worker.wire.updates(gateway.session, "rewound")


def test_a_prompt_may_appear_later_or_change_beside_another(manual):
    gateway, chat = Gateway(manual()), exchanges(2)
    gateway.sync(chat)
    assert gateway.sync([system("New"), *chat]) == (0, 0)
    assert gateway.context() == [system("New"), *chat]

    gateway = Gateway(gateway.worker)
    for first in ("One", "Two", "Three"):
        history = [system(first), system("Fixed"), *chat]
        assert gateway.sync(history)[0] == 0
        assert gateway.context() == history


def test_another_chat_under_another_prompt_is_stored_as_sent(manual):
    gateway, other = Gateway(manual()), [system("Two"), *exchanges(1, start=5)]
    gateway.sync([system("One"), *exchanges(1)])
    assert gateway.sync(other) == (3, 3)
    assert gateway.stored() == other


def test_a_history_that_is_trimmed_at_the_front_is_served_as_sent(manual):
    gateway, history = Gateway(manual()), long_chat(OpenAI)
    gateway.sync(history)
    trimmed = gateway.context()[-2:]
    assert gateway.sync(trimmed) == (0, 0)
    assert gateway.context() == trimmed
    assert gateway.stored() == history
