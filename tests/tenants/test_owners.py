"""Promise: an event that names another owner than its session's is refused, reads included."""

import pytest

from offturn.wire.events import EVENTS
from offturn.workers.api.examples import EXAMPLES
from tests.support.messages import assistant, user

HISTORY = [user("Plan the payroll"), assistant("Done")]


def test_no_event_reaches_another_owners_session(manual):
    wire = manual().wire
    wire.ok("s", "turn", messages=HISTORY, owner="ana")
    before = wire.ok("s", "export")
    for kind, model in EVENTS.items():
        # The proxy's `session` in these two is only a name that it would like.
        if "session" in model.model_fields and kind not in ("claim", "bookmark"):
            error = wire.refused(type=kind, **EXAMPLES[kind] | {"session": "s", "owner": "bob"})
            assert error["code"] == ("conflict" if model.changes else "not_found"), kind
            assert "ana" not in error["message"]
    assert wire.ok("s", "export") | {"seq": 0} == before | {"seq": 0}


@pytest.mark.parametrize(
    ("kind", "fields"),
    [("fork", {"source": "s"}), ("sync", {"fork_from": "s", "messages": HISTORY})],
)
def test_nobody_copies_another_owners_session(manual, kind, fields):
    wire = manual().wire
    wire.ok("s", "turn", messages=HISTORY, owner="ana")
    assert wire.refused("copy", kind, owner="bob", **fields)["code"] == "conflict"
    wire.ok("copy", kind, owner="ana", **fields)


def test_a_session_with_no_owner_takes_the_first_that_is_named(manual):
    wire = manual().wire
    wire.ok("s", "turn", messages=HISTORY)
    wire.ok("s", "turn", messages=HISTORY, owner="ana")
    wire.refused("s", "turn", messages=HISTORY, owner="bob")
    assert wire.ok("s", "get")["owner"] == "ana"


def test_new_owner_moves_a_session_and_numbers_its_title(manual, database_url):
    wire = manual(database_url).wire
    for session, owner in (("s", "ana"), ("other", "bob")):
        wire.ok(session, "turn", messages=HISTORY, owner=owner)
    wire.refused("s", "configure", owner="bob", new_owner="bob")
    wire.ok("s", "configure", owner="ana", new_owner="bob")
    assert wire.ok("s", "get", owner="bob")["title"] == "Plan the payroll #2"
    assert wire.refused("s", "get", owner="ana")["code"] == "not_found"
    assert not wire.ok(None, "search", owner="ana", query="payroll")["hits"]
