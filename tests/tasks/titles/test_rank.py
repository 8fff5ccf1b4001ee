"""A person's title beats every automatic one, however late the model answers."""

import pytest

from tests.support.provider import prompt_of, titled
from tests.tasks.titles.watching import failures, model_answering, say, spinner, titles

DERIVED = ("Fix DNS", "derived")
CANCELLING = [
    ("rename", {"title": "Mine"}),
    ("rename", {"title": ""}),
    ("configure", {"settings": {"titling": False}}),
    ("configure", {"settings": {"title_upgrade": False}}),
    ("configure", {"settings": {"runtime": "another-model"}}),
    ("rewind", {}),
]


@pytest.fixture
def service(manual, model):
    model.respond = lambda body: titled(f"About {prompt_of(body)}")
    return manual(model=model)


def test_a_rename_while_the_model_answers_stands(manual, model, database_url):
    service = manual(database_url, model=model)
    say(service, "Fix DNS")
    with model_answering(service, model):
        service.wire.ok("s", "rename", title="Mine")
    assert titles(service) == [DERIVED, ("Mine", "user")]
    assert (spinner(service), failures(service)) == ([True, False], [])
    assert service.wire.ok("s", "get")["usage"]["model_calls"] == 1


@pytest.mark.parametrize(("event", "fields"), CANCELLING)
def test_an_upgrade_that_is_no_longer_wanted_makes_no_call(service, model, event, fields):
    say(service, "Fix DNS")
    service.wire.ok("s", event, **fields)
    service.run_jobs()
    assert (model.requests, spinner(service)) == ([], [True, False])


def test_a_deleted_session_gets_no_call_and_no_late_title(service, model):
    say(service, "Fix DNS")
    with model_answering(service, model):
        say(service, "Fix TLS", session="waiting")
        for session in ("s", "waiting"):
            service.wire.ok(session, "delete")
    service.run_jobs()
    assert len(model.requests) == 1
    assert service.wire.refused("s", "get")["code"] == "not_found"
    assert "About" not in str(service.wire.stream())


def test_only_a_changed_runtime_cancels_and_the_next_ask_tries_again(service, model):
    for session, runtime in (("same", "a"), ("switched", "b")):
        service.wire.ok(session, "configure", settings={"runtime": "a"})
        say(service, f"Fix {session}", session=session)
        service.wire.ok(session, "configure", settings={"runtime": runtime, "keep_last": 6})
    service.run_jobs()
    assert list(map(prompt_of, model.requests)) == ["Fix same"]
    say(service, "Go on", session="switched")
    service.run_jobs()
    assert titles(service, "switched")[-1] == ("About Fix switched", "llm")


def test_switching_models_often_does_not_use_up_the_tries(service):
    for runtime in "abcd":
        say(service, "Fix DNS")
        service.wire.ok("s", "configure", settings={"runtime": runtime})
    say(service, "Go on")
    service.run_jobs()
    assert titles(service) == [DERIVED, ("About Fix DNS", "llm")]


def test_a_session_that_a_person_named_first_is_never_titled(service, model):
    service.wire.ok("s", "rename", title=" My\0  chat\u202e ")
    say(service, "Fix DNS")
    service.run_jobs()
    assert (titles(service), model.requests) == ([("My chat", "user")], [])


def test_an_empty_rename_restarts_titling_and_the_cancelled_result_cannot_touch_it(service, model):
    say(service, "Fix DNS")
    with model_answering(service, model):
        assert service.wire.ok("s", "rename", title=" ")["title"] is None
        say(service, "Plan Oslo trip")
    assert titles(service) == [DERIVED, (None, None), ("Plan Oslo trip", "derived")]
    assert spinner(service) == [True, False, True]
    service.run_jobs()
    assert titles(service)[3:] == [("About Plan Oslo trip", "llm")]


def test_a_rename_over_100_characters_is_refused(service):
    assert service.wire.ok("s", "rename", title="字" * 100)["title"] == "字" * 100
    assert service.wire.refused("s", "rename", title="字" * 101)["code"] == "invalid"
    assert titles(service) == [("字" * 100, "user")]


def test_undoing_the_titles_ask_lets_the_next_ask_title_again(service):
    say(service, "Fix DNS", "And TLS")
    service.run_jobs()
    service.wire.ok("s", "rewind", turn=0)
    assert service.wire.ok("s", "get")["title"] == "About Fix DNS"
    say(service, "Plan Oslo trip")
    service.run_jobs()
    assert titles(service)[2:] == [("Plan Oslo trip", "derived"), ("About Plan Oslo trip", "llm")]


@pytest.mark.parametrize("rewind", [{"turn": 0, "retry": True}, {"turn": 1}])
def test_a_retry_or_undoing_a_later_ask_keeps_the_title(service, rewind):
    say(service, "Fix DNS", "And TLS")
    service.wire.ok("s", "rewind", **rewind)
    say(service, "Fix DNS now")
    service.run_jobs()
    assert titles(service) == [DERIVED, ("About Fix DNS", "llm")]


def test_an_undo_never_frees_a_persons_title(service):
    say(service, "Fix DNS")
    service.wire.ok("s", "rename", title="Mine")
    service.wire.ok("s", "rewind")
    say(service, "Plan Oslo trip")
    assert titles(service) == [DERIVED, ("Mine", "user")]


def test_an_undone_ask_gives_no_late_title(service, model):
    say(service, "Fix DNS")
    with model_answering(service, model):
        service.wire.ok("s", "rewind")
    assert (titles(service), spinner(service)) == ([DERIVED], [True, False])
