"""Promises: a change takes effect once, a repeat gets the first answer, and order is kept."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import ConnectionError

from offturn.tasks.config import DAY
from offturn.tasks.intake import batches
from offturn.tasks.jobs import scheduler
from tests.support.messages import assistant, user
from tests.support.provider import Provider


def test_a_repeat_gets_the_first_answer_in_the_same_batch_or_later(manual, database_url):
    wire = manual(database_url).wire
    tokens = [wire.begin("s", "turn", id="e", messages=[user("One")]) for _ in range(2)]
    first, second = map(wire.reply, tokens)
    wire.ok("s", "turn", messages=[assistant("Two")])
    reordered = {"content": "One", "role": "user"}
    assert "repeat" not in first
    assert second == {**first, "repeat": True}
    assert second == wire.ask("s", "turn", messages=[reordered], id="e", v=1, new="x")
    assert wire.ok("s", "get")["revision"] == 2


def test_a_copy_with_the_same_reply_token_is_not_called_a_repeat(manual):
    wire = manual().wire
    for _ in range(2):
        wire.send("s", "turn", id="e", messages=[user("One")], reply_to="token")
    assert (
        wire.reply("token")
        == wire.reply("token")
        == {"ok": True, "revision": 1, "message_ids": ["m1"]}
    )


def test_the_same_id_with_another_body_is_a_conflict(manual):
    wire = manual().wire
    wire.ok("s", "turn", id=7, messages=[user("One")])
    assert wire.refused("s", "turn", id="7", messages=[user("Two")])["code"] == "conflict"
    assert wire.ok("another", "turn", id=7, messages=[user("Two")])["revision"] == 1


def test_reads_and_refused_events_are_not_remembered(manual):
    wire = manual().wire
    assert wire.refused("s", "rewind", id="undo")["code"] == "not_found"
    wire.ok("s", "turn", messages=[user("One")])
    assert wire.ok("s", "get", id="read")["turns"] == 1
    wire.ok("s", "rewind", id="undo")
    assert wire.ok("s", "get", id="read")["turns"] == 0


def test_a_repeat_of_a_waiting_event_hears_the_same_answer(manual, stack):
    run = manual(model=stack.enter_context(Provider()), defaults={"title_upgrade": False})
    run.wire.ok("s", "turn", messages=[user("Plan a trip to Oslo")])
    tokens = [run.wire.begin("s", "suggest_title", id="e") for _ in range(2)]
    run.run_jobs()
    first, second = map(run.wire.reply, tokens)
    assert first["title"].startswith("Model title")
    assert {**first, "repeat": True} == second == run.wire.ask("s", "suggest_title", id="e")
    assert len(run.wire.updates("s", "title.suggested")) == 1


def test_a_batch_replayed_after_a_crash_changes_nothing(manual, database_url, monkeypatch):
    run = manual(database_url)
    wire = run.wire
    wire.send("s", "turn", messages=[user("One"), assistant("Done")])
    early = wire.begin("s", "rewind", expect_revision=2)
    wire.send("s", "turn", messages=[user("Two")])
    wire.send("s", "shout")

    def cut_off(*_, **__):
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(run.service.relay, "send", cut_off)
        with pytest.raises(ConnectionError):
            run.take_in()
    assert wire.reply(early)["error"]["code"] == "conflict"
    assert wire.ok("s", "get")["turns"] == 2
    assert wire.stream() == []

    run.advance(5)
    assert [each["type"] for each in wire.stream()] == ["title", "rejected", "rejected"]
    run.advance(5)
    run.advance(5)
    assert len(wire.stream()) == 3


def test_workers_that_hold_the_same_entries_apply_each_once_in_order(manual, database_url):
    run = manual(database_url)
    sent = [user(f"Message {number}") for number in range(40)]
    for message in sent:
        for session in "abc":
            run.wire.send(session, "turn", messages=[message], owner="o")
    batch = run.lanes.next_batch()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda size: batches.apply(run.service, batch[:size]), (120, 50, 120, 90)))
    found = [run.wire.ok(session, "get") for session in "abc"]
    assert [each["messages"] for each in found] == [sent] * 3
    assert len({each["title"] for each in found}) == 3


def test_a_reply_reflects_earlier_events_and_expires(manual):
    run = manual()
    run.wire.send("s", "turn", messages=[user("One")])
    token = run.wire.begin("s", "get")
    run.wire.send("s", "turn", messages=[user("Two")])
    run.take_in()
    assert 0 < run.wire.redis.ttl(run.service.keys.reply(token)) <= 60
    assert run.wire.reply(token)["messages"] == [user("One")]


def test_batches_are_bounded_in_events_and_in_bytes(manual):
    run = manual(batch_size=20, batch_bytes=10_000)
    for _ in range(30):
        run.wire.send("s", "get")
    assert len(run.lanes.next_batch()) == 20
    run.take_in()
    for _ in range(30):
        run.wire.send("s", "turn", messages=[user("x" * 4000)])
    assert len(run.lanes.next_batch()) == 3


def test_ids_and_updates_are_forgotten_after_the_retention_period(manual, database_url):
    run = manual(database_url)
    run.wire.ok("s", "rename", id="e", title="Old")
    run.advance(6 * DAY)
    list(scheduler.periodic_tasks(run.service))
    assert run.wire.refused("s", "rename", id="e", title="New")["code"] == "conflict"
    run.advance(2 * DAY)
    list(scheduler.periodic_tasks(run.service))
    run.wire.ok("s", "rename", id="e", title="New")
    error = run.wire.refused("s", "updates")
    assert (error["code"], error["first_seq"]) == ("gap", 2)
    assert [each["seq"] for each in run.wire.ok("s", "updates", after_seq=1)["updates"]] == [2, 3]
