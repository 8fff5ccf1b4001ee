"""Summaries are written in the background, and a context never waits for one."""

from dataclasses import replace

import pytest

from offturn.context import Summariser
from offturn.tasks.jobs.runner import Runner
from tests.support import validator
from tests.support.messages import assistant, user
from tests.support.provider import Reply, in_turn, prompt_of
from tests.support.waiting import eventually
from tests.tasks.context.chat import Chat, exchanges, prose, results_in, text_of

FAULTS = {
    "429": Reply("Slow down", status=429),
    "529": Reply("Overloaded", status=529),
    "spent budget": Reply("Over", status=400, error_code="enforced_spend_limit_reached"),
    "empty": Reply(""),
    "cut off": Reply("The user wanted to", stop_reason="max_tokens"),
    "error text": Reply("API Error: 502 upstream"),
    "no smaller": Reply(prose(6000)),
    "hang": Reply(trickle=True),
}


def fill(chat, tokens):
    """Talks until the context has this many tokens."""
    while not chat.transcript or chat.context()["tokens"] < tokens:
        chat.say(*exchanges(1, start=len(chat.transcript) // 2, words=60))


def test_the_summary_starts_at_the_threshold_with_no_context_asked_for(chat_with_model, models):
    chat = chat_with_model(trigger_tokens=1000)
    chat.say(*exchanges(3))
    assert chat.ok("get")["pending"] == 0
    ids = chat.say(*exchanges(6, start=3))
    chat.rig.run_jobs()
    (update,) = chat.updates("compacted")
    assert (update["source"], update["source_ids"][0]) == ("llm", "m1")
    assert ids[-1] not in update["source_ids"]
    assert update["tokens_after"] == chat.context()["tokens"] < update["tokens_before"]
    assert "threshold" in update["reason"]
    (record,) = chat.ok("export")["compactions"]
    assert (record["model"], record["model_calls"]) == ("claude-haiku-5-5", 1)
    assert record["input_tokens"] == chat.ok("get")["usage"]["input_tokens"] > 0
    assert record["summary"] in chat.summary()


def test_the_summariser_sees_a_tool_loop_as_it_was_and_the_ask_stays(
    chat_with_model, models, shape
):
    chat = chat_with_model(keep_last=2)
    chat.say(user("Check every shelf"))
    for n in range(30):
        chat.say(
            shape.call("c"), *shape.results(c=f"shelf {n} holds item SKU{n:04} {prose(20, n)}")
        )
    assert chat.compact(focus="the item codes")["source"] == "llm"
    prompt = prompt_of(models.requests[0])
    assert all(f"shelf {n} holds item SKU{n:04}" in prompt for n in range(29))
    assert "Check every shelf" in prompt
    assert "the item codes" in prompt
    assert "shelf 28 holds item SKU0028" in chat.summary()
    assert chat.last["messages"][0] == user("Check every shelf")


def test_a_call_and_its_results_end_up_on_one_side(chat, shape):
    chat = chat(keep_last=2)
    results = [*shape.results(a="one"), *shape.results(b="two")]
    chat.say(*exchanges(4), user("Go"), shape.call("a", "b"), *results, assistant("Done"))
    chat.compact()
    assert results_in(chat.context()) == ["one", "two"]


def test_the_latest_ask_follows_the_summary_word_for_word(chat_with_model):
    chat = chat_with_model()
    chat.say(user("do X"), assistant(prose(100)), user("do Y"))
    chat.compact()
    assert chat.context()["messages"] == [
        user(chat.summary()),
        assistant("Understood."),
        user("do Y"),
    ]


def test_the_second_summary_folds_in_the_first_and_one_is_active(chat_with_model, models):
    models.respond = in_turn("They chose port 8443.", "Still port 8443.")
    chat = chat_with_model()
    chat.say(user("Use port 8443"), *exchanges(4))
    first = chat.compact()
    chat.say(*exchanges(4, start=4))
    second = chat.compact()
    assert "They chose port 8443." in prompt_of(models.requests[1])
    assert "Answer 0" not in prompt_of(models.requests[1])
    assert second["previous"] == first["id"]
    assert not set(first["source_ids"]) & set(second["source_ids"])
    assert "Still port 8443." in chat.summary()
    assert [each["active"] for each in chat.ok("inspect")["compactions"]] == [False, True]


def test_a_digest_carries_an_early_identifier_through_many_compactions(chat):
    chat = chat(context_window=2000)
    chat.say(user("Serve the shop on port 8443"))
    for n in range(60):
        chat.say(*exchanges(1, start=n))
    assert len(chat.sources()) > 4
    assert "port 8443" in chat.summary()


def test_a_job_that_runs_twice_gives_one_summary(chat_with_model, models):
    chat = chat_with_model(trigger_tokens=1000)

    def overtaken(body):
        models.respond = lambda body: "Second attempt."
        chat.rig.ahead += 60  # The first attempt's lease runs out.
        assert chat.rig.run_job("summaries")
        return "First attempt."

    models.respond = overtaken
    chat.say(*exchanges(9))
    chat.rig.run_jobs()
    assert (len(models.requests), chat.sources()) == (2, ["llm"])
    assert "Second attempt." in chat.summary()


def test_turns_that_arrive_while_the_model_writes_stay(chat_with_model, models):
    chat = chat_with_model(trigger_tokens=1000)
    models.respond = lambda body: chat.say(user("Meanwhile")) and "Summary."
    chat.say(*exchanges(9))
    chat.rig.run_job("summaries")
    assert chat.context()["messages"][-1] == user("Meanwhile")
    assert chat.sources() == ["llm"]


def test_a_digest_serves_at_the_limit_and_the_summary_replaces_it_between_turns(
    chat_with_model, models, shape
):
    chat = chat_with_model(context_window=2000, format=shape.name)

    def overtaken(body):
        chat.say(
            *exchanges(3, start=50), user("Look it up"), shape.call("a"), *shape.results(a="x")
        )
        assert "Question 0" in chat.summary()
        return "The model's summary."

    fill(chat, 1800)
    models.respond = overtaken
    chat.rig.run_jobs()
    assert chat.sources() == ["digest", "llm"]
    assert "The model's summary." not in chat.summary()
    chat.say(assistant("Found it"), user("Thanks, now the next one"))
    assert "The model's summary." in chat.summary()
    assert "Question 50" in chat.summary()
    assert len(models.requests) == 1


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_model_costs_nothing_but_a_few_calls(chat_with_model, models, fault):
    models.respond = lambda body: FAULTS[fault]
    chat = chat_with_model(context_window=2000, summary_timeout=0.1 if fault == "hang" else 60)
    fill(chat, 1800)
    chat.rig.run_jobs()
    assert chat.updates("failed")[0]["job"] == "summary"
    assert chat.context()["messages"] == chat.transcript
    for n in range(12):
        chat.say(*exchanges(1, start=100 + n))
        chat.rig.ahead += 3
        chat.rig.run_jobs()
        chat.context()
    assert set(chat.sources()) == {"digest"}
    assert len(models.requests) <= 4
    assert chat.ok("get")["messages"] == chat.transcript
    models.respond = lambda body: "Recovered."
    chat.configure(summary_timeout=30)
    chat.rig.ahead += 4000
    chat.say(user("Still there?"))
    chat.rig.run_jobs()
    assert "Recovered." in chat.summary()


def test_a_context_is_served_while_the_model_hangs(running, models):
    rig = running(model=models)
    chat = Chat(rig, context_window=2000)
    with models.holding():
        chat.say(*exchanges(20))
        eventually(lambda: models.in_flight == 1)
        assert "Question 0" in validator.summaries(chat.check(chat.ok("context")))[0]
    rig.wire.settled(chat.session)
    assert "Model answer" in text_of(chat.check(chat.ok("context")))


def test_compact_falls_back_to_the_digest_at_its_deadline(chat_with_model, models):
    models.respond = lambda body: FAULTS["529"]
    chat = chat_with_model()
    chat.say(*exchanges(6))
    tokens = [chat.wire.begin(chat.session, "compact") for _ in range(2)]
    chat.rig.run_jobs()
    chat.rig.advance(16)
    chat.rig.run_jobs()
    assert [chat.wire.reply(token)["source"] for token in tokens] == ["digest"] * 2
    assert chat.sources() == ["digest"]


def test_a_history_that_cannot_shrink_does_not_loop(chat_with_model, models):
    chat = chat_with_model(trigger_tokens=500)
    chat.say(user(prose(900)))
    for _ in range(5):
        chat.rig.run_jobs()
        chat.context()
    assert chat.compact()["source"] is None
    assert (models.requests, chat.ok("get")["pending"]) == ([], 0)


def test_a_history_too_large_for_the_summary_model_is_split_and_none_dropped(
    chat_with_model, models
):
    chat = chat_with_model(context_window=20_000, summary_input_tokens=60_000, keep_last=1)
    chat.say(*exchanges(1500), user("And now?"))
    chat.rig.run_jobs()
    read = "".join(map(prompt_of, models.requests))
    assert all(read.count(f"Answer {n}:") == 1 for n in range(0, 1500, 7))
    assert 4 <= len(models.requests) <= 8
    assert chat.sources() == ["digest", "llm", "llm"]
    assert "Model answer" in chat.summary()


def test_a_session_picks_a_deployment_s_summariser_by_name(manual):
    class Counter(Summariser):
        name = "counter"

        def write(self, source):
            return f"There were {len(source.messages)} messages."

    rig = manual()
    rig.service = replace(rig.service, summarisers={"counter": Counter()})
    rig.runner = Runner(rig.service)
    chat = Chat(rig, summariser="counter", keep_last=2)
    chat.say(*exchanges(4))
    assert chat.compact()["source"] == "counter"
    assert chat.summary().endswith("There were 6 messages.")
    error = chat.refused("configure", settings={"summariser": "other"})
    assert "one of llm, digest, counter" in error["message"]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"trim": "keep_last", "keep_last": 3}, [15, 16, 17]),
        ({"trim": "keep_last", "keep_last": 0}, [16]),
        ({"trim": "keep_first_and_last", "keep_last": 2}, [0, 1, 16, 17]),
        ({"trim": "max_tokens", "trim_tokens": 420}, [14, 15, 16, 17]),
    ],
)
def test_a_trim_is_a_compaction_at_the_threshold(chat_with_model, models, settings, kept):
    chat = chat_with_model(trigger_tokens=1000, recall=False, **settings)
    chat.say(*exchanges(3))
    assert chat.context()["messages"] == chat.transcript
    chat.say(*exchanges(6, start=3))
    assert chat.context()["messages"] == [chat.transcript[index] for index in kept]
    chat.say(user("More"))
    assert (chat.context()["epoch"], chat.sources(), models.requests) == (2, ["trim"], [])
    assert chat.ok("original", ref="m4")["content"] == chat.transcript[3]["content"]
