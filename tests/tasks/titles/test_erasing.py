"""An automatic title goes with the text that it came from."""

import pytest

from tests.support.provider import in_turn, prompt_of, titled
from tests.tasks.titles.watching import say


def title(service):
    return service.wire.ok("s", "get")["title"]


@pytest.mark.parametrize(
    ("erased", "left"), [(["m1"], "Plan Oslo"), (["m3"], "Fix DNS"), (["m1", "m3"], None)]
)
def test_a_title_is_derived_again_from_what_is_left(manual, erased, left):
    service = manual()
    say(service, "Fix DNS", "Plan Oslo")
    service.wire.ok("s", "erase", message_ids=erased)
    assert title(service) == left


def test_a_pending_upgrade_never_sees_the_erased_ask(manual, model):
    model.respond = in_turn(titled("Oslo trip"))
    service = manual(model=model)
    say(service, "Fix DNS", "Plan Oslo")
    service.wire.ok("s", "erase", message_ids=["m1"])
    service.run_jobs()
    assert (list(map(prompt_of, model.requests)), title(service)) == (["Plan Oslo"], "Oslo trip")


def test_a_persons_title_stays(manual):
    service = manual()
    say(service, "Fix DNS")
    service.wire.ok("s", "rename", title="Mine")
    service.wire.ok("s", "erase", message_ids=["m1"])
    assert title(service) == "Mine"
