"""Promise: regenerating and deleting remove what was meant, and nothing comes back by accident."""

import json

import pytest

from offturn.tasks.sessions import lifecycle
from tests.support.messages import Anthropic, OpenAI, assistant, user


@pytest.fixture
def wire(manual):
    return manual().wire


def delete_all(wire, **fields):
    wire.put(0, json.dumps({"id": "e", "type": "delete_all", "reply_to": "token", **fields}))
    return wire.reply("token")


@pytest.mark.parametrize("shape", [OpenAI, Anthropic])
def test_keep_ask_keeps_the_calls_that_ran_and_drops_one_that_did_not(wire, shape):
    ran = [user("Refund my order"), shape.call("c1", tool="refund"), *shape.results(c1="Done")]
    for ending in (assistant("Refunded."), shape.call("c2", tool="email")):
        wire.ok("s", "sync", messages=[*ran, ending])
        undone = wire.ok("s", "rewind", keep_ask=True)
        assert (undone["turns_undone"], undone["messages_undone"]) == (0, 1)
        assert (undone["text"], wire.ok("s", "context")["messages"]) == ("Refund my order", ran)
    assert wire.refused("s", "rewind", keep_ask=True)["code"] == "nothing_to_undo"


def test_keep_ask_of_an_earlier_turn_undoes_the_later_ones(wire):
    history = [user("Name my cat"), assistant("Miso"), user("Another"), assistant("Tofu")]
    wire.ok("s", "turn", messages=history)
    undone = wire.ok("s", "rewind", message_id="m2", keep_ask=True)
    assert (undone["turns_undone"], undone["message_ids"]) == (1, ["m1"])
    wire.ok("s", "turn", messages=[assistant("Nori"), user("Why?")])
    assert [wire.ok("s", "get")[name] for name in ("title", "turns")] == ["Name my cat", 2]


def test_a_late_reply_does_not_bring_a_deleted_session_back(manual):
    worker = manual()
    wire = worker.wire
    wire.ok("s", "turn", messages=[user("Secret")], owner="ada")
    late = {"messages": [assistant("Late")], "context_id": wire.ok("s", "context")["context_id"]}
    wire.ok("s", "delete")
    wire.send("s", "turn", **late)
    for type in ("turn", "sync"):
        assert wire.refused("s", type, **late)["code"] == "not_found"
    assert wire.refused("s", "rename", title="Back", if_exists=True)["code"] == "not_found"
    assert wire.refused("s", "get")["code"] == "not_found"
    with worker.service.database.engine.connect() as connection:
        assert not connection.exec_driver_sql("SELECT count(body) FROM refusals").scalar()

    wire.ok("s", "turn", messages=[user("A new chat")])
    assert wire.refused("s", "turn", **late)["code"] == "not_found"
    context_id = wire.ok("s", "context")["context_id"]
    wire.ok("s", "turn", messages=[assistant("In time")], context_id=context_id)
    assert wire.ok("s", "rename", title="Kept", if_exists=True)["title"] == "Kept"


@pytest.mark.parametrize(
    ("type", "name", "meant"),
    [
        *(("rewind", name, "message_id") for name in ("messageId", "msg_id", "message_ids")),
        ("rewind", "turns", "turn"),
        ("rewind", "KEEP-ASK", "keep_ask"),
        ("rewind", "expected_revision", "expect_revision"),
        *(("rewind", name, "turn") for name in ("turn_index", "turnNumber")),
        *(("sync", name, "after") for name in ("After", "after_id", "history_id")),
        ("fork", "messageID", "message_id"),
        ("delete", "Owner", "owner"),
    ],
)
def test_a_misspelt_field_is_refused_where_it_could_destroy(wire, type, name, meant):
    wire.ok("s", "turn", messages=[user("Stay")])
    error = wire.refused("s", type, messages=[], source="s", **{name: "m1"})
    assert (error["code"], error["message"].split()[-1]) == ("invalid", f"{meant}?")
    assert wire.ok("s", "get")["messages"] == [user("Stay")]


def test_other_unknown_fields_are_still_ignored(wire):
    wire.ok("s", "turn", messages=[user("Go")], contextId="x")
    extras = {"trace_id": "t", "owner_id": 1, "user": "ada", "reason": "typo", "messageId": None}
    assert wire.ok("s", "rewind", **extras)["text"] == "Go"


def test_delete_all_takes_one_owners_sessions_even_those_still_in_a_lane(manual, database_url):
    wire = manual(database_url).wire
    wire.ok("bob's", "turn", messages=[user("Keep")], owner="bob")
    for n in range(20):
        wire.send(n, "turn", messages=[user(f"Chat {n}")], owner="ada")
    assert delete_all(wire, owner="ada") == {"ok": True, "deleted": 20, "more": False}
    assert {wire.refused(n, "get")["code"] for n in range(20)} == {"not_found"}
    assert wire.updates(0)[-1]["type"] == "deleted"
    assert wire.ok("bob's", "get")["messages"] == [user("Keep")]

    wire.ok("new", "turn", messages=[user("Since")], owner="ada")
    assert delete_all(wire, owner="ada")["deleted"] == 20
    assert wire.ok("new", "get")["turns"] == 1, "a repeat must not delete again"


def test_delete_all_needs_an_owner_and_says_when_more_are_left(wire, monkeypatch):
    monkeypatch.setattr(lifecycle, "DELETED_AT_ONCE", 2)
    for n in range(3):
        wire.ok(n, "turn", messages=[user("Hi")], owner="ada")
    assert delete_all(wire)["error"]["code"] == "invalid"
    assert delete_all(wire, owner="ada", session=1)["error"]["code"] == "invalid"
    assert delete_all(wire, owner="ada")["more"]
    assert delete_all(wire, owner="ada", id="next") == {"ok": True, "deleted": 1, "more": False}
