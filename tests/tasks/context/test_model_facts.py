"""A session's model decides its window and when a rewrite is free, unless the user has."""

import pytest

from offturn.context.chat_model import ChatModel, resolve
from offturn.context.state import TokenEstimate
from offturn.settings import SessionSettings
from offturn.tasks.context.session_context import SessionContext
from offturn.tasks.unit_of_work import transact
from tests.support.messages import OpenAI, user
from tests.tasks.context.chat import Chat, exchanges, prose

SONNET, HAIKU = "claude-sonnet-4-5", "claude-haiku-5-5"
TOOL = {"name": "read", "input_schema": {"type": "object"}}
HOUR_MARK = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}


def limits(model, must_hold=0, **settings):
    return resolve(SessionSettings(**settings), model, model.facts).limits(must_hold)[:3]


def is_cold(chat, after):
    def look(work):
        context = SessionContext(work, work.session(chat.session))
        return context.state.served.is_cold(work.now + after, context.settings.cache_seconds)

    return transact(chat.rig.service, look)


@pytest.mark.parametrize(
    ("model", "settings", "expected"),
    [
        (ChatModel(), {}, (190_000, 180_000, None)),
        (ChatModel("gpt-4o"), {}, (121_600, 115_200, None)),
        (ChatModel("gpt-4o"), {"context_window": 200_000}, (190_000, 180_000, None)),
        (ChatModel("gpt-4o", context_window=1000), {}, (950, 900, None)),
        (ChatModel("gpt-4"), {"reserve_tokens": 20_000}, (7783, 7372, None)),
        (ChatModel("gpt-4o", max_tokens=16_000), {}, (112_000, 100_800, None)),
        (ChatModel("served-by-vllm", max_tokens=10**6), {}, (100_000, 90_000, None)),
        (ChatModel(SONNET, max_tokens=64_000), {}, (190_000, 180_000, None)),
        (ChatModel(HAIKU), {}, (950_000, 90_000, 100_000)),
        (ChatModel(HAIKU), {"must_hold": 60_000}, (950_000, 900_000, None)),
        (ChatModel(HAIKU), {"context_window": 300_000}, (285_000, 270_000, None)),
        (ChatModel(SONNET, client_compacts=True), {}, (198_000, 198_000, None)),
        (ChatModel(SONNET, client_compacts=True), {"trigger_tokens": 99}, (190_000, 100, None)),
    ],
)
def test_limits_follow_the_model_where_nothing_is_set(model, settings, expected):
    assert limits(model, **settings) == expected


def test_cache_prices_are_the_models_unless_they_are_set():
    model = ChatModel("claude-opus-5-5", cache_seconds=3600)
    free, fixed = SessionSettings(), SessionSettings(cache_read_multiplier=0.1)
    settings = resolve(free, model, model.facts).settings
    assert (settings.cache_read_multiplier, settings.cache_write_multiplier) == (0.05, 2)
    assert resolve(fixed, model, model.facts).settings.cache_read_multiplier == 0.1


def test_a_dated_name_is_the_same_model_and_another_one_starts_afresh():
    model = ChatModel(SONNET, cache_seconds=3600)
    assert model.updated(name=f"{SONNET}-20250929").cache_seconds == 3600
    assert model.updated(name="gpt-4o", max_tokens=None) == ChatModel("gpt-4o")


@pytest.mark.parametrize(
    ("fields", "lasts"),
    [
        ({"model": SONNET}, 300),
        ({"model": SONNET, "cache_seconds": 3600}, 3600),
        (
            {
                "model": SONNET,
                "usage": {
                    "cache_creation_input_tokens": 9,
                    "cache_creation": {"ephemeral_1h_input_tokens": 9},
                },
            },
            3600,
        ),
        ({"model": SONNET, "system": [{"type": "text", "text": "Hi", **HOUR_MARK}]}, 3600),
        ({"model": "gpt-5"}, 86_400),
        ({"model": "deepseek-v4-pro"}, None),
        ({}, None),
    ],
)
def test_a_cache_counts_as_expired_only_after_its_known_lifetime(chat, fields, lasts):
    chat = chat()
    chat.say(user("Hello"), **fields)
    chat.ok("context")
    assert not is_cold(chat, after=(lasts or 10**8) - 50)
    assert lasts is None or is_cold(chat, after=lasts + 1)


@pytest.mark.parametrize(
    ("tools", "breaks"),
    [
        ([TOOL, {**TOOL, "name": "mail", "defer_loading": True}], False),
        ([TOOL | HOUR_MARK], False),
        ([TOOL, {**TOOL, "name": "mail"}], True),
    ],
)
def test_only_a_tool_that_is_loaded_breaks_the_cache(chat, tools, breaks):
    chat = chat()
    chat.say(user("Hello"), tools=[TOOL], model=SONNET)
    chat.ok("context")
    chat.say(tools=tools)
    assert is_cold(chat, after=0) is breaks


def test_history_follows_the_window_of_the_model_but_never_that_of_a_setting(chat, manual):
    free, fixed = chat(), Chat(manual(defaults={"context_window": 200_000}))
    for each in (free, fixed):
        each.say(*exchanges(60), user("Next?"))
    assert free.context(model="gpt-4")["tokens"] < 8192 < fixed.context(model="gpt-4")["tokens"]
    assert free.context(model="gpt-4o")["messages"] == free.transcript
    assert free.ok("get")["settings"] == {"titling": False}


def test_a_context_stays_under_a_price_step_without_waiting_for_a_summary(chat_with_model):
    chat = chat_with_model()
    chat.say(*exchanges(20, words=4500), user("Next?"), model=HAIKU)
    assert chat.context()["tokens"] < 100_000
    assert chat.sources() == ["digest"]


def test_a_client_that_compacts_loses_only_output_to_a_price_step(chat):
    talk, work = chat(), chat(retrieval=True)
    talk.say(*exchanges(20, words=4500), user("Next?"), model=HAIKU, client_compacts=True)
    assert talk.context()["messages"] == talk.transcript
    work.say(user("Read it all"), model=HAIKU, client_compacts=True)
    for n in range(40):
        result = OpenAI.results(**{f"c{n}": f"Part {n}: {prose(2400, n)}"})
        work.say(OpenAI.call(f"c{n}", arguments={"part": n}), *result)
        assert work.context()["tokens"] <= 100_000
    assert work.sources() == []


@pytest.mark.parametrize(
    ("accepted", "later", "is_kept"), [(500, 0, True), (1000, 0, False), (500, 90_000, False)]
)
def test_a_refusal_passes_once_as_much_is_accepted_or_after_a_day(accepted, later, is_kept):
    estimate = TokenEstimate()
    estimate.note_refusal(1000, now=0)
    estimate.note_usage(accepted, accepted, limit=190_000, now=later)
    assert bool(estimate.refused) is is_kept


def test_a_fork_does_not_take_its_sources_cache_for_lost(chat):
    chat = chat(retrieval=True)
    chat.say(user("Read it all"), model="claude-fable-5-1")
    for n in range(16):
        result = OpenAI.results(**{f"c{n}": f"Part {n}: {prose(1500, n)}"})
        chat.say(OpenAI.call(f"c{n}", arguments={"part": n}), *result)
        served = chat.context()
    chat.wire.ok("branch", "fork", source=chat.session)
    assert chat.wire.ok("branch", "context")["messages"] == served["messages"]
