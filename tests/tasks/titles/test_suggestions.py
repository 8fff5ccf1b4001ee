"""A suggestion always answers, reads only what is active, and is never stored."""

import pytest

from tests.messages.samples import SWITCH
from tests.support.messages import assistant
from tests.support.provider import Reply, in_turn, prompt_of, titled
from tests.tasks.titles.watching import model_answering, say, titles


@pytest.fixture
def service(manual, model):
    model.respond = in_turn(titled("Suggested name"))
    return manual(model=model, defaults={"title_upgrade": False})


def suggest(service, **fields):
    token = service.wire.begin("s", "suggest_title", **fields)
    service.run_jobs()
    return service.wire.reply(token)["title"]


def begin(service):
    token = service.wire.begin("s", "suggest_title")
    service.take_in()
    return token


def test_a_suggestion_is_answered_and_published_but_not_stored(service, model):
    say(service, *(f"Ask {n}" for n in range(6)))
    service.wire.ok("s", "turn", messages=[assistant("Looking", phase="commentary")] * 300)
    assert suggest(service, id="e1") == "Suggested name"
    lines = [f"<user>Ask {n}</user>\n<assistant>Done.</assistant>" for n in range(2, 6)]
    assert list(map(prompt_of, model.requests)) == ["\n".join(lines)]
    (update,) = service.wire.updates("s", "title.suggested")
    assert (update["title"], update["cause"]) == ("Suggested name", "e1")
    assert titles(service) == [("Ask 0", "derived")]


def test_a_repeated_request_gets_the_first_answer_and_no_call(service, model):
    say(service, "Fix DNS")
    assert [suggest(service, id="e1"), suggest(service, id="e1")] == ["Suggested name"] * 2
    assert len(model.requests) == 1


def test_an_empty_session_gives_null(service, model):
    service.wire.ok("s", "configure", settings={})
    assert suggest(service) is None
    service.wire.ok("s", "turn", messages=[{"role": "user", "content": SWITCH}])
    assert (suggest(service), model.requests) == (None, [])


def test_with_no_model_it_derives_from_the_latest_ask(manual):
    service = manual()
    say(service, "Fix DNS", "Plan Oslo trip", SWITCH)
    assert suggest(service) == "Plan Oslo trip"


@pytest.mark.parametrize("answer", ["{", Reply(status=400)])
def test_a_failed_call_falls_back_to_a_derived_title(service, model, answer):
    model.respond = in_turn(answer)
    say(service, "Fix DNS", "Plan Oslo trip")
    assert suggest(service) == "Plan Oslo trip"


def test_a_slow_model_is_not_awaited_past_the_deadline(service, model):
    say(service, "Fix DNS")
    token = begin(service)
    with model_answering(service, model):
        service.advance(16)
        service.run_jobs()
        assert service.wire.reply(token)["title"] == "Fix DNS"
    assert len(service.wire.updates("s", "title.suggested")) == 1


def test_a_rename_cancels_it(service, model):
    say(service, "Fix DNS")
    token = begin(service)
    with model_answering(service, model):
        service.wire.ok("s", "rename", title="Mine")
        assert service.wire.reply(token)["title"] is None
    assert service.wire.updates("s", "title.suggested") == []


def test_undone_text_never_reaches_it(service, model):
    model.respond = lambda body: titled("Blue theme" if "blue" in prompt_of(body) else "DNS fix")
    say(service, "Fix DNS", "use blue")
    token = begin(service)
    with model_answering(service, model):
        service.wire.ok("s", "rewind")
    service.run_jobs()
    assert service.wire.reply(token)["title"] == "DNS fix"
