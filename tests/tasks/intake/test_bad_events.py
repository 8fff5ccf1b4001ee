"""Promise: a bad event is refused by itself, with its cause, and holds up nothing else."""

import json

import pytest

from offturn import Client
from offturn.tasks import handlers
from offturn.tasks.operations.status import status
from tests.support.messages import assistant, user


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


BAD = {
    "unknown type": ({"type": "shout"}, "invalid", "'shout' is unknown"),
    "no id": ({"id": None}, "invalid", "id: Field required"),
    "long id": ({"id": "x" * 257}, "invalid", "id: longer than 256"),
    "wrong field": ({"messages": "hello"}, "invalid", "messages: Input should be a valid list"),
    "misspelt field": ({"messages": None, "mesages": []}, "invalid", "a turn needs messages"),
    "no role": ({"messages": [{"content": "x"}]}, "invalid", "messages.0: role must be"),
    "odd content": ({"messages": [user(7)]}, "invalid", "content must be"),
    "later version": ({"v": 2}, "invalid", "v: Input should be 1"),
    "NUL in an id": ({"owner": "a\0"}, "invalid", "owner: must not hold NUL"),
    "half a route": ({"route": {"platform": "discord"}}, "invalid", "needs thread_id"),
    "too deep": ({"messages": [user("x", extra=nested(100))]}, "too_large", "more than 100 deep"),
    "too large": ({"messages": [user("x" * 5000)]}, "too_large", "the limit is 4,096"),
    "too many": ({"messages": [user("x")] * 11}, "too_large", "messages: more than 10"),
    "unknown setting": ({"type": "configure", "settings": {"hue": 1}}, "invalid", "hue: no such"),
    "long title": ({"type": "rename", "title": "x" * 101}, "invalid", "longer than 100"),
}


@pytest.mark.parametrize(("fields", "code", "cause"), BAD.values(), ids=BAD)
def test_a_bad_event_is_refused_and_the_rest_of_its_batch_applied(manual, fields, code, cause):
    wire = manual(max_event_bytes=4096, max_turn_messages=10).wire
    wire.send("s", "turn", messages=[user("First")])
    token = wire.begin("s", **{"type": "turn", "messages": [user("Bad")], **fields})
    wire.send("s", "turn", messages=[assistant("Second")])
    error = wire.reply(token)["error"]
    assert error["code"] == code
    assert cause in error["message"]
    assert wire.ok("s", "get")["messages"] == [user("First"), assistant("Second")]
    assert [each["error"] for each in wire.updates("s", "rejected")] == [error]


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b'{"id": "1", ', "not valid JSON"),
        (b'{"id": "\xff"}', "not valid JSON"),
        (b'{"id": NaN}', "NaN is not a JSON number"),
        (b"[]", "must be a JSON object"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"id": "1", "type": "get"}', "session: Field required"),
    ],
    ids=range(6),
)
def test_an_event_that_cannot_be_answered_is_kept_for_inspection(manual, raw, cause):
    run = manual()
    run.wire.put(0, raw)
    run.take_in()
    (kept,) = status(run.service).refused_events
    assert cause in kept.error["message"]
    assert (kept.size, kept.preview) == (len(raw), raw[:200].decode(errors="replace"))
    assert run.wire.stream() == []


def test_an_entry_without_the_event_field_is_refused(manual):
    run = manual()
    run.wire.redis.xadd(run.service.keys.lane(3), {"data": "{}"})
    run.take_in()
    assert "no field named event" in status(run.service).refused_events[0].error["message"]


def test_only_the_newest_refused_events_are_kept(manual, database_url):
    run = manual(database_url, kept_refusals=3)
    for number in range(10):
        run.wire.put(0, f"junk {number}")
        run.take_in()
    assert [each.preview[-1] for each in status(run.service).refused_events] == ["9", "8", "7"]


def test_an_event_in_the_wrong_lane_is_told_the_right_one(manual):
    wire = manual().wire
    event = {"id": 1, "type": "turn", "session": "s", "messages": [], "reply_to": "t"}
    wire.put((wire.lane("s") + 1) % 16, json.dumps(event))
    assert wire.reply("t")["error"]["lane"] == wire.lane("s")


def test_a_number_that_json_cannot_hold_is_refused(manual):
    wire = manual().wire
    raw = '{"id":1,"type":"turn","session":"s","reply_to":"t","usage":{"input_tokens":1e999}}'
    wire.put(wire.lane("s"), raw)
    assert "too large for JSON" in wire.reply("t")["error"]["message"]


@pytest.mark.parametrize("session", ["*", "a b:[c]?", "%_\\'\";--", "会話😀", 42])
def test_odd_text_is_stored_faithfully(manual, database_url, session):
    wire = manual(database_url).wire
    odd = "nul \0 surrogate \ud83d quote ' percent %s \\u0000"
    message = user(odd, meta={"id": odd, "author": odd}, **{odd: 1})
    wire.ok(session, "turn", messages=[message], system=odd, owner=session, unknown="ignored")
    found = wire.ok(str(session), "get")
    assert (found["messages"], found["system"], found["owner"]) == ([message], odd, str(session))
    assert wire.ok(session, "rewind", message_id="m1")["text"] == odd


def test_a_byte_order_mark_and_null_fields_are_tolerated(manual):
    wire = manual().wire
    event = {"id": 1, "type": "turn", "session": "s", "messages": [user("Hi")], "reply_to": "t"}
    event |= {"v": None, "replace": None, "route": None}
    wire.put(wire.lane("s"), "\ufeff" + json.dumps(event, indent=1) + "\r\n")
    assert wire.reply("t")["message_ids"] == ["m1"]


def test_a_whole_number_written_as_a_float_is_an_integer(manual):
    wire = manual().wire
    wire.ok("s", "turn", messages=[user("One"), assistant("Yes"), user("Two")])
    assert wire.refused("s", "rewind", turn=-1.5)["code"] == "invalid"
    assert wire.ok("s", "rewind", turn=-1.0, expect_revision=1.0)["text"] == "Two"


def test_the_clients_size_limit_is_the_same_in_every_script(manual):
    run = manual(max_event_bytes=4096)
    run.lanes.renew()
    message = user("漢" * 1200 + "\\\ud83d")
    with Client(run.wire.url, prefix=run.wire.prefix) as client:
        client.publish("s", message)
    assert run.wire.ok("s", "get")["messages"] == [message]


def test_an_event_that_crashes_its_handler_is_refused_alone(manual, database_url, monkeypatch):
    def crash(work, event):
        work.existing(event.session).revision += 100
        raise RuntimeError("the user's secret text")

    monkeypatch.setitem(handlers.HANDLERS, "rewind", crash)
    wire = manual(database_url).wire
    wire.send("s", "turn", messages=[user("One")])
    token = wire.begin("s", "rewind")
    wire.send("s", "turn", messages=[user("Two")])
    error = wire.reply(token)["error"]
    assert error["code"] == "internal"
    assert "secret" not in error["message"]
    assert wire.ok("s", "get")["revision"] == 2
