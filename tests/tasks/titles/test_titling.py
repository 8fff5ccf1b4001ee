"""The first real ask titles its session at once, and a model improves on it once."""

import json

import pytest

from offturn.titles.prompts import EXAMPLES
from tests.messages.samples import IMAGE, RESULT, SWITCH, summary_first, text
from tests.support.model_server import Answer, in_turn, prompt_of, titled
from tests.support.waiting import eventually
from tests.support.wire import user
from tests.tasks.titles.watching import failures, say, spinner, titles

DERIVED = ("Fix DNS", "derived")


def test_a_subscriber_sees_derived_then_llm_without_waiting_for_the_assistant(running, model):
    model.respond = in_turn(titled("Broken DNS lookups"))
    service = running(model=model, real_redis=True)
    with service.wire.redis.pubsub() as channel:
        channel.subscribe(f"{service.prefix}:updates:s")
        eventually(channel.get_message)
        service.wire.send("s", "turn", messages=[user("Fix DNS")])
        heard = {}
        while len(heard) < 4:
            update = json.loads(eventually(channel.get_message)["data"])
            heard[update["seq"]] = update.get("source", update.get("pending"))
    assert heard == {1: "derived", 2: True, 3: "llm", 4: False}
    assert service.wire.ok("s", "get")["title"] == "Broken DNS lookups"


@pytest.mark.parametrize(
    ("content", "title"),
    [
        ("<system-reminder>Be terse</system-reminder>", None),
        ([IMAGE], None),
        ([RESULT], None),
        ("<ide_selection>İİİİ</ide_selection>Fix the bug", "Fix the bug"),
        ("[System note: resumed]\n\nFix DNS", "Fix DNS"),
        ('[Replying to: "ok"]\n\nRotate TLS cert', "Rotate TLS cert"),
        ("```py\nrows = load()\n```\nWhy is this slow?", "Why is this slow?"),
        ("## Objective:\nSpeed up the importer", "Speed up the importer"),
        ("\ufeff\nFix DNS", "Fix DNS"),
        ("Fix\0 D\u202eNS\ud800", "Fix DNS"),
        ([IMAGE, text("Fix DNS")], "Fix DNS"),
        (summary_first("Fix DNS"), "Fix DNS"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_only_an_ask_gives_a_title_and_a_call(manual, model, content, title):
    service = manual(model=model)
    say(service, content)
    assert titles(service) == ([(title, "derived")] if title else [])
    service.run_jobs()
    assert len(model.requests) == bool(title)
    assert "8443" not in str(model.requests)


def test_the_first_real_ask_gives_the_title_and_is_all_that_the_model_sees(manual, model):
    service = manual(model=model)
    say(service, SWITCH, "[SYSTEM] Go on", "[Runtime note: x]", "Plan Oslo trip", "And Bergen")
    service.run_jobs()
    say(service, "And Tromsø")
    service.run_jobs()
    assert [source for _, source in titles(service)] == ["derived", "llm"]
    assert titles(service)[0] == ("Plan Oslo trip", "derived")
    (request,) = model.requests
    assert prompt_of(request) == "Plan Oslo trip"
    assert request["thinking"] == {"type": "disabled"}
    assert request["max_tokens"] <= 100


def test_a_greeting_stands_in_until_the_first_real_ask(manual, model):
    service = manual(model=model)
    say(service, "hi", "hello?")
    service.run_jobs()
    assert (titles(service), model.requests) == ([("hi", "derived")], [])
    say(service, "Migrate billing DB")
    service.run_jobs()
    assert titles(service)[1] == ("Migrate billing DB", "derived")
    assert list(map(prompt_of, model.requests)) == ["Migrate billing DB"]


def test_a_key_in_the_ask_reaches_neither_the_title_nor_the_model(manual, model):
    service = manual(model=model)
    say(service, "Why is sk-ant-" + "api03-Zq8vB2xLk9 refused?")
    service.run_jobs()
    assert titles(service)[0] == ("Why is [redacted] refused?", "derived")
    assert "Zq8v" not in str(model.requests)


def test_with_no_model_the_title_stays_derived(manual):
    service = manual()
    say(service, "Fix DNS", "And TLS")
    service.run_jobs()
    assert (titles(service), spinner(service)) == ([DERIVED], [])


@pytest.mark.parametrize(("setting", "expected"), [("titling", []), ("title_upgrade", [DERIVED])])
def test_titling_or_its_upgrade_can_be_off(manual, model, setting, expected):
    service = manual(model=model)
    service.wire.ok("s", "configure", settings={setting: False})
    say(service, "Fix DNS")
    service.run_jobs()
    assert (titles(service), spinner(service), model.requests) == (expected, [], [])


def test_a_sessions_settings_shape_the_call(manual, model):
    service = manual(model=model)
    settings = {"title_style": "task", "title_model": "tiny", "title_language": "German"}
    service.wire.ok("s", "configure", settings={**settings, "wrapper_tags": ["env"]})
    say(service, "<env>linux</env>Fix DNS " + "字" * 2000)
    service.run_jobs()
    (request,) = model.requests
    assert request["model"] == "tiny"
    assert "German" in request["system"]
    assert prompt_of(request).startswith("Fix DNS")
    assert len((request["system"] + prompt_of(request)).encode()) <= 960


@pytest.mark.parametrize(
    "answer", ["<think>hm</think>Tax question", Answer(titled("Tax question"), thinking="hm")]
)
def test_thinking_is_left_out_of_the_title(manual, model, answer):
    model.respond = in_turn(answer)
    service = manual(model=model)
    say(service, "Fix DNS")
    service.run_jobs()
    assert titles(service) == [DERIVED, ("Tax question", "llm")]


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (Answer('{"title": "Tune Red', stop_reason="max_tokens"), "cut_off"),
        (Answer(titled("Tune Redis"), stop_reason="refusal"), "refused"),
        (Answer(status=401), "unauthorized"),
        ("{", "bad_title"),
        ('{"name":"x"}', "bad_title"),
        ("<think>hm", "bad_title"),
        ("I'm sorry, I can't help with that.", "bad_title"),
        ("You should flush the cache.", "bad_title"),
        (titled(EXAMPLES["descriptive"]), "bad_title"),
    ],
)
def test_a_rejected_upgrade_keeps_the_derived_title_and_says_so(manual, model, answer, code):
    model.respond = in_turn(answer)
    service = manual(model=model)
    say(service, "Fix DNS")
    service.run_jobs()
    assert (titles(service), spinner(service)) == ([DERIVED], [True, False])
    assert failures(service) == [(code, False)]
    assert service.wire.ok("s", "get")["pending"] == 0


def test_two_turns_at_once_and_a_529_give_one_upgrade_later(manual, model):
    model.respond = in_turn(Answer(status=529), titled("Broken DNS"))
    service = manual(model=model, retry_seconds=30)
    for ask in ("Fix DNS", "It is urgent"):
        service.wire.send("s", "turn", messages=[user(ask)])
    service.run_jobs()
    assert (len(model.requests), failures(service)) == (1, [("overloaded", True)])
    service.advance(61)
    service.run_jobs()
    assert titles(service) == [DERIVED, ("Broken DNS", "llm")]
    assert (len(model.requests), spinner(service)) == (2, [True, False])


def test_a_model_that_never_answers_is_given_up(manual, model):
    service = manual(model=model, job_attempts=2, defaults={"title_timeout": 0.3})
    say(service, "Fix DNS")
    with model.holding():
        for _ in range(3):
            service.run_jobs()
            service.advance(61)
    assert [will_retry for _, will_retry in failures(service)] == [True, False]
    assert (titles(service), spinner(service)) == ([DERIVED], [True, False])


def test_a_later_ask_tries_again_from_the_first_ask(manual, model):
    model.respond = in_turn("{", titled("Broken DNS"))
    service = manual(model=model)
    for ask in ("Fix DNS", SWITCH):
        say(service, ask)
        service.run_jobs()
    assert len(model.requests) == 1
    say(service, "Any news?")
    service.run_jobs()
    assert list(map(prompt_of, model.requests)) == ["Fix DNS", "Fix DNS"]
    assert titles(service) == [DERIVED, ("Broken DNS", "llm")]


def test_later_asks_try_only_a_few_times(manual, model):
    model.respond = in_turn("{")
    service = manual(model=model)
    for n in range(6):
        say(service, f"Fix DNS, step {n}")
        service.run_jobs()
    assert (len(model.requests), spinner(service)) == (3, [True, False] * 3)


def test_usage_counts_for_the_session_and_the_root_of_its_parents(manual, model):
    cost = {"input_tokens": 100, "output_tokens": 7}
    model.respond = in_turn(Answer("{", **cost), Answer(titled("Broken DNS"), **cost))
    service = manual(model=model)
    for session, parent in (("root", None), ("child", "root"), ("grandchild", "child")):
        say(service, "Fix DNS", session=session, parent=parent)
    service.run_jobs()
    usage = service.wire.ok("grandchild", "get")["usage"]
    fields = ("model_calls", "input_tokens", "output_tokens")
    assert [usage[name] for name in fields] == [1, 100, 7]
    assert [usage["root"][name] for name in ("session", *fields)] == ["root", 3, 300, 21]


def test_an_openai_compatible_server_gives_titles_too(manual, model):
    model.respond = in_turn(titled("Broken DNS"))
    options = {"title_provider": "openai", "openai_base_url": f"{model.url}/v1"}
    service = manual(defaults={"title_model": "smol"}, **options)
    say(service, "Fix DNS")
    service.run_jobs()
    assert titles(service) == [DERIVED, ("Broken DNS", "llm")]
    assert [(r["model"], r["response_format"]["type"]) for r in model.requests] == [
        ("smol", "json_schema")
    ]
