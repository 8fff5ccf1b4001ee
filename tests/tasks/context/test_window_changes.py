"""The budget follows declared tools, the provider's refusals, and a change of window."""

import pytest

from tests.support.messages import user
from tests.tasks.context.chat import exchanges, prose, text_of

ASK = user("What comes next?")


def tools(words):
    return [{"name": "lookup", "description": prose(words), "input_schema": {"type": "object"}}]


def test_declared_tools_count_from_the_first_request(chat):
    plain, declaring = chat(context_window=10_000), chat(context_window=10_000)
    plain.say(*exchanges(30), ASK)
    declaring.say(*exchanges(30), ASK, tools=tools(5000))
    assert (plain.context()["ok"], declaring.context()["ok"]) == (True, True)
    assert (plain.sources(), declaring.sources()) == ([], ["digest"])


def test_tools_that_leave_no_room_are_named(chat):
    chat = chat(context_window=4000)
    chat.say(ASK, tools=tools(5000))
    assert "Tokens in the tool definitions: " in str(chat.wire.ask(chat.session, "context"))


@pytest.mark.parametrize("window", [8000, 200_000])
def test_each_refusal_makes_the_next_context_smaller(chat, window):
    chat = chat(context_window=window)
    chat.say(*exchanges(35), ASK)
    for _ in range(3):
        refused = chat.context()
        chat.say(too_long=True, context_id=refused["context_id"])
        assert chat.context()["tokens"] <= 0.8 * refused["tokens"]


def test_a_refused_size_is_not_reached_again_until_the_window_is_set(chat):
    chat = chat()
    chat.say(*exchanges(35), ASK)
    refused = chat.context()["tokens"]
    chat.say(too_long=True)
    for round in range(8):
        chat.say(*exchanges(8, 100 * round), ASK, usage={"input_tokens": chat.context()["tokens"]})
        assert chat.context()["tokens"] < refused
    chat.configure(context_window=400_000)
    chat.say(*exchanges(40, 1000), ASK)
    assert chat.context()["tokens"] > refused


def grown(chat, rounds=12):
    for round in range(rounds):
        chat.say(*exchanges(8, 8 * round), ASK)
        chat.context()
    assert len(chat.sources()) >= 3
    return chat


@pytest.mark.parametrize("settings", [{}, {"trim": "max_tokens"}])
def test_history_comes_back_when_the_window_grows(chat, settings):
    chat = grown(chat(context_window=4000, recall=False, **settings))
    chat.configure(context_window=200_000)
    assert chat.context()["messages"] == chat.transcript
    assert chat.last["epoch_reason"] == "restored"


def test_only_as_much_comes_back_as_leaves_room_to_grow(chat):
    chat = grown(chat(context_window=4000, recall=False))
    before, compactions = chat.last["tokens"], len(chat.sources())
    chat.configure(context_window=14_000)
    assert before + 2000 < chat.context()["tokens"] < 0.75 * 14_000
    assert "[CONTEXT SUMMARY]" in text_of(chat.last)
    assert len(chat.sources()) == compactions


def test_a_compaction_that_was_asked_for_stays(chat):
    chat = chat(context_window=20_000)
    chat.say(*exchanges(30), ASK)
    chat.compact()
    before = chat.context()["messages"]
    chat.configure(context_window=200_000)
    assert chat.context()["messages"] == before
