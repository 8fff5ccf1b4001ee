"""With `retitle`, a model's title follows a chat that has moved on for good, in few calls."""

import pytest

from tests.support.provider import in_turn, prompt_of, titled
from tests.tasks.titles.watching import say, titles


@pytest.fixture
def service(manual, model):
    model.respond = in_turn(titled("Broken DNS lookups"), titled("Sourdough starter care"))
    service = manual(model=model, defaults={"retitle": True})
    talk(service, "Fix DNS")
    return service


def talk(service, subject, turns=1):
    for number in range(turns):
        say(service, f"{subject}, step {number}")
        service.run_jobs()


def test_the_title_follows_a_chat_that_has_moved_on(service, model):
    talk(service, "The lookup still fails", 10)
    talk(service, "Feed my sourdough", 20)
    assert titles(service)[1:] == [("Broken DNS lookups", "llm"), ("Sourdough starter care", "llm")]
    assert len(model.requests) == 2
    assert prompt_of(model.requests[1]).startswith("<title>Broken DNS lookups</title>\n<user>")


def test_a_detour_costs_no_call(service, model):
    for _ in range(3):
        talk(service, "DNS still fails", 4)
        talk(service, "Feed my sourdough", 3)
    assert len(model.requests) == 1


def test_a_title_that_the_model_keeps_is_reviewed_ever_more_seldom(service, model):
    model.respond = in_turn(titled("Broken DNS lookups"))
    talk(service, "The resolver still fails", 60)
    assert len(titles(service)) == 2
    assert len(model.requests) == 1 + 4


@pytest.mark.parametrize(
    ("type", "fields"),
    [("rename", {"title": "Mine"}), ("configure", {"settings": {"retitle": False}})],
)
def test_a_persons_title_stays_and_so_does_any_without_retitle(service, model, type, fields):
    service.wire.ok("s", type, **fields)
    talk(service, "Feed my sourdough", 10)
    assert len(model.requests) == 1


def test_an_undo_cancels_a_review_and_keeps_the_title(service, model):
    talk(service, "Feed my sourdough", 5)
    say(service, "My sourdough smells")
    assert service.wire.ok("s", "get")["pending"] == 1
    service.wire.ok("s", "rewind")
    service.run_jobs()
    assert (len(model.requests), titles(service)[-1]) == (1, ("Broken DNS lookups", "llm"))
