"""A context comes with a change's reply, or read-only for a side request."""

import pytest

from offturn.tasks import context
from offturn.tasks.handlers import HANDLERS
from offturn.wire.events import GetContext
from tests.support.messages import OpenAI, assistant, user
from tests.tasks.context.chat import exchanges, prose, records


@pytest.fixture
def turns_get_contexts(monkeypatch):
    turn = HANDLERS["turn"]

    def handler(work, event):
        request = GetContext(id=event.id, session=event.session, reply_to=event.reply_to)
        return context.with_context(work, turn(work, event), request)

    monkeypatch.setitem(HANDLERS, "turn", handler)


@pytest.mark.parametrize("words", [5, 60_000], ids=["at once", "from the job"])
def test_a_change_gets_its_context_or_the_reason_for_none(chat, turns_get_contexts, words):
    fits, too_small, ask = chat(), chat(context_window=10), user(prose(words))
    reply = fits.waiting("turn", "quick", messages=[ask])
    assert (reply["message_ids"], reply["context"]["messages"]) == (["m1"], [ask])
    reply = too_small.waiting("turn", "quick", messages=[ask])
    assert (reply["message_ids"], reply["context_error"]["code"]) == (["m1"], "cannot_fit")


def test_a_read_only_context_extends_the_served_one_and_changes_nothing(chat):
    chat = chat(context_window=2000)
    chat.say(*exchanges(20), user("What now?"))
    assert chat.refused("context", read_only=True)["code"] == "conflict"
    served = chat.context()
    (answer, _) = chat.say(assistant("Rest."), user("And then?"))
    side = chat.ok("context", read_only=True, upto=answer, volatile="It is noon.")
    assert side["messages"] == [*served["messages"], assistant("Rest.")]
    assert side["context_id"] == served["context_id"]
    assert chat.ok("get")["contexts_served"] == 1


def test_changed_names_the_messages_that_are_not_as_they_were_sent(chat):
    chat = chat()
    chat.say(user("List the orders"), system="Be brief.")
    first = chat.context()
    chat.say(OpenAI.call("a"), *OpenAI.results(a=records(60)))
    assert chat.context()["changed"] == [0, 3]
    assert chat.ok("context", holds=first["fingerprint"])["changed"] == [1]


def test_an_undone_message_cannot_be_fetched(chat):
    chat = chat()
    *_, secret = chat.say(*exchanges(1), user("My password is hunter2"))
    chat.undo()
    assert chat.refused("original", ref=secret)["code"] == "not_found"
