"""Every event works over HTTP as it does on the wire."""

import json
import os

import pytest
from jsonschema_rs import validator_for
from structlog.testing import capture_logs

from offturn.errors import OffturnError
from offturn.workers.api.examples import EXAMPLES
from offturn.workers.api.responses import STATUSES
from tests.support.messages import assistant, user
from tests.support.waiting import eventually
from tests.workers.api.rig import refusal

CHAT = [user("Plan a trip to Oslo"), assistant("When?"), user("In May")]
NO_WAIT = {"wait": "false"}


def test_every_event_is_answered_and_all_fit_the_published_schemas(shared):
    events, replies, updates = (
        shared.get(f"/v1/schemas/{name}.json").json() for name in ("event", "reply", "update")
    )
    published = []
    for kind, fields in EXAMPLES.items():
        event = {"id": kind, "type": kind, **fields}
        validator_for(events).validate(event)
        reply = shared.post(f"/v1/events/{kind}", json=event).json()
        validator_for({"$defs": replies["$defs"], "$ref": f"#/$defs/{kind}"}).validate(reply)
        assert reply["ok"]
        published += reply.get("updates", [])
    assert {"title", "rewound"} <= {each["type"] for each in published}
    assert all(map(validator_for(updates).is_valid, published))

    assert validator_for(replies).is_valid(shared.event("get", "all").json())
    assert not validator_for(events).is_valid({"id": "1", "type": "rename", "session": "s"})
    assert not validator_for(updates).is_valid({"type": "rewound", "session": "s", "seq": 1})
    assert validator_for(updates).is_valid({"type": "from.later", "session": "s", "seq": 1})


@pytest.mark.parametrize("session", ["a/b", "..", "*", "?x=1#y", "%2F", "日本 語\n"])
def test_any_session_id_and_any_text_come_back_as_sent(shared, session):
    message = user("NUL \x00, half an emoji \ud83d, and a whole one 🙂")
    shared.ok("turn", session, messages=[message])
    assert shared.ok("get", session)["messages"] == [message]
    assert shared.stream(session=session, after="0").take(1)[0]["session"] == session


def test_an_event_sent_twice_applies_once_whether_or_not_it_waits(shared):
    queued = shared.event("turn", "twice", messages=CHAT, params=NO_WAIT)
    assert queued.status_code == 202
    again = shared.ok("turn", "twice", messages=CHAT, id=queued.json()["id"])
    assert again["message_ids"] == shared.ok("get", "twice")["message_ids"] == ["m1", "m2", "m3"]


def test_a_body_is_read_as_people_send_it(shared):
    body = '\ufeff\r\n{"session": 42, "title": "Café", "id": null, "reply_to": "mine", "x": 1}\r\n'
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # What `curl -d` says.
    response = shared.post("/v1/events/rename", content=body, headers=form, params=NO_WAIT)
    assert response.status_code == 202
    assert shared.ok("get", "42")["title"] == "Café"
    assert not shared.wire.redis.exists("offturn:reply:mine")
    assert shared.post("/v1/events/list").json()["sessions"]


@pytest.mark.parametrize("params", [None, NO_WAIT])
@pytest.mark.parametrize(
    ("kind", "body", "status", "cause"),
    [
        ("turn", b'{"session": ', 400, "not valid JSON"),
        ("turn", b"\xff\xfe\xfd", 400, "not valid JSON"),
        ("turn", b"[]", 400, "object"),
        ("turn", b'{"session": "s", "messages": [{"role": "robot"}]}', 400, "role"),
        ("turn", b'{"session": "s", "usage": {"n": 1e999}}', 400, "JSON"),
        ("get", b'{"session": "s", "type": "delete"}', 400, "type"),
        ("get", b'{"session": "\\u0000"}', 400, "NUL"),
        ("get", b'{"session": "%s"}' % (b"s" * 257), 400, "256"),
        ("get", b'{"session": "s", "x": %s}' % (b"[" * 101 + b"]" * 101), 413, "nested"),
        ("shout", b"{}", 400, "use one of turn"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_event_is_refused_with_its_cause(shared, kind, body, status, cause, params):
    response = shared.post(f"/v1/events/{kind}", content=body, params=params)
    assert refusal(response)[0] == status
    assert cause in response.json()["error"]["message"]


def test_refusals_carry_the_wires_codes_under_fitting_statuses(shared):
    shared.ok("rename", "first", id="e", title="Taken", owner="o")
    shared.ok("turn", "image", messages=[user([{"type": "image_url", "image_url": {"url": "x"}}])])
    assert refusal(shared.event("get", "absent")) == (404, "not_found")
    assert refusal(shared.event("rename", "first", id="e", title="Other")) == (409, "conflict")
    assert refusal(shared.event("rename", "second", title="Taken", owner="o")) == (
        409,
        "title_taken",
    )
    assert refusal(shared.event("rewind", "first")) == (409, "nothing_to_undo")
    assert refusal(shared.event("rewind", "image", retry=True)) == (409, "not_retryable")
    assert refusal(shared.event("get", params={"timeout": "nan"})) == (400, "invalid")
    assert refusal(shared.get("/v1/events/get")) == (405, "invalid")
    assert refusal(shared.get("/v2")) == (404, "not_found")


def test_every_error_of_the_library_has_a_status():
    errors = [each for each in OffturnError.__subclasses__() if each.__module__ == "offturn.errors"]
    assert {each.code for each in errors} <= set(STATUSES)


def test_the_size_limit_holds_before_the_body_ends(serve, running):
    http = serve(running(max_event_bytes=2000))
    head = b"POST /v1/events/turn HTTP/1.1\r\nHost: localhost\r\n"
    promised = http.socket(head + b"Content-Length: 99999999999\r\n\r\n")
    endless = http.socket(head + b"Transfer-Encoding: chunked\r\n\r\n" + b"7d1\r\n" + b" " * 2001)
    assert promised.recv(12) == endless.recv(12) == b"HTTP/1.1 413"
    assert refusal(http.event("turn", messages=[user("x" * 5_000_000)])) == (413, "too_large")
    http.ok("turn", messages=[user("x" * 1500)])


def test_a_full_lane_is_overloaded_and_an_unanswered_event_is_kept(serve, manual):
    behind = manual(max_lane_length=1)
    behind.lanes.renew()
    http = serve(behind)
    late = http.event("turn", messages=CHAT, params={"timeout": 1})
    assert refusal(late) == (504, "no_reply")
    for params in (None, NO_WAIT):
        full = http.event("turn", messages=CHAT, params=params)
        assert refusal(full) == (429, "overloaded")
        assert full.headers["Retry-After"] == "1"
    again = behind.wire.ok("s", "turn", messages=CHAT, id=late.json()["error"]["event_id"])
    assert again["revision"] == 1


def test_a_crash_is_an_internal_error_that_quotes_nothing(shared, monkeypatch):
    monkeypatch.setattr("offturn.workers.api.events.load", lambda raw: os.environ[raw.decode()])
    with capture_logs() as logs:
        response = shared.post("/v1/events/turn", content="private")
    assert "request crashed" in [each["event"] for each in logs]
    assert refusal(response) == (500, "internal")
    assert "private" not in response.text


def test_a_sender_that_hangs_up_midway_stores_nothing(shared):
    body = json.dumps({"session": "cut", "title": "Whole"}).encode()
    head = b"POST /v1/events/rename HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\n"
    counter = 'offturn_http_requests_total{route="/v1/events/rename",status="400"}'
    before = shared.metric(counter)
    shared.socket(head + body).close()
    eventually(lambda: shared.metric(counter) != before)
    assert refusal(shared.event("get", "cut")) == (404, "not_found")


def test_a_request_that_outlasts_a_shutdown_is_told_to_try_again(serve, manual, monkeypatch, stack):
    monkeypatch.setattr("offturn.workers.api.server._DRAIN_SECONDS", 0.1)
    http = serve(manual())
    head = b"POST /v1/events/list HTTP/1.1\r\nHost: localhost\r\n\r\n"
    peer = stack.enter_context(http.socket(head).dup())
    eventually(lambda: http.metric('offturn_backlog{queue="events"}'))
    http.close()
    assert peer.recv(12) == b"HTTP/1.1 503"


def test_the_schemas_explain_fields_whose_name_is_not_enough(shared):
    replies = shared.get("/v1/schemas/reply.json").json()["$defs"]
    assert "`echo`, `recall` or `summary`" in replies["Mark"]["properties"]["kind"]["description"]


def test_true_is_not_taken_for_version_one(shared):
    assert refusal(shared.event("list", v=True)) == (400, "invalid")
