"""Promises that hold after Redis comes back empty, or the database is restored from a backup."""

import json
import sqlite3
from contextlib import closing

import pytest

from offturn import Client
from offturn.errors import Gap
from offturn.keys import lane_of
from offturn.tasks.operations.status import status
from tests.support.messages import user
from tests.support.service import Running, new_prefix

SESSIONS = [f"s{number}" for number in range(40)]


def lose_redis(run):
    redis = run.service.redis
    redis.eval(
        "return redis.call('DEL', unpack(redis.call('KEYS', ARGV[1])))", 0, f"{run.wire.prefix}:*"
    )


def publish(run, session, text, *, lanes):
    event = {"id": text, "type": "turn", "session": session, "messages": [user(text)]}
    run.wire.put(lane_of(session, lanes), json.dumps(event))


def texts(run, session):
    run.wire.lane = lambda session: lane_of(session, run.settings.lanes)
    return [each["content"] for each in run.wire.ok(session, "get")["messages"]]


@pytest.mark.parametrize(("lanes", "guess"), [(5, 16), (64, 16), (16, 200)])
def test_events_in_guessed_lanes_are_applied_in_order(manual, lanes, guess):
    run = manual(lanes=lanes, batch_size=25)
    run.lanes.renew()
    lose_redis(run)
    for text in ("one", "two"):
        for session in SESSIONS:
            publish(run, session, text, lanes=guess)
    run.lanes.renew()
    for session in SESSIONS:
        publish(run, session, "three", lanes=lanes)
    assert [texts(run, session) for session in SESSIONS] == [["one", "two", "three"]] * 40
    assert status(run.service).refused_event_count == 0


def test_events_beyond_the_lanes_show_in_status_and_are_rescued_at_any_time(manual):
    run = manual(lanes=3)
    run.lanes.renew()
    for session in SESSIONS:
        publish(run, session, "one", lanes=16)
    assert status(run.service).events.waiting == 40
    run.lanes.renew()
    assert [texts(run, session) for session in SESSIONS] == [["one"]] * 40


def test_running_workers_lose_no_event_of_a_client_that_has_to_guess(running):
    run = running(real_redis=True, lanes=5)
    with Client(run.url, prefix=run.prefix) as client:
        lose_redis(run)
        for text in ("one", "two", "three"):
            for session in SESSIONS:
                client.publish(session, user(text))
        found = [client.get(session).messages for session in SESSIONS]
    assert found == [[user("one"), user("two"), user("three")]] * 40


@pytest.fixture
def restorable(stack, running, tmp_path):
    """Gives a service, its client, and functions that back its database up and restore it."""
    live, backup = tmp_path / "live.db", tmp_path / "backup.db"
    run = running(real_redis=True, database_url=f"sqlite:///{live}")

    def copy(source, target):
        with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as two:
            one.backup(two)

    client = stack.enter_context(Client(run.url, prefix=run.prefix))
    return run, client, lambda: copy(live, backup), lambda: copy(backup, live)


def titles_until(updates, last):
    """Reads titles up to `last`, with "gap" for each run of gaps."""
    seen = []
    while last not in seen:
        try:
            seen.append(updates.get(timeout=20).title)
        except Gap:
            seen += ["gap"] * (seen[-1:] != ["gap"])
    return seen


@pytest.mark.parametrize("scope", ["s", None], ids=["one session", "all sessions"])
@pytest.mark.parametrize("redis_too", [False, True], ids=["database", "both"])
def test_subscribers_go_on_after_the_database_is_restored(stack, restorable, scope, redis_too):
    run, client, back_up, restore = restorable
    updates = stack.enter_context(client.subscribe(scope, types="title"))
    client.rename("s", "A")
    back_up()
    client.rename("s", "B")
    client.rename("s", "C")
    assert titles_until(updates, "C") == ["A", "B", "C"]
    restore()
    if redis_too:
        lose_redis(run)
    client.rename("s", "D")
    assert titles_until(updates, "D") == ["gap", "D"]


def test_a_session_deleted_since_the_backup_publishes_at_once(restorable):
    run, client, back_up, restore = restorable
    client.rename("s", "A")
    back_up()
    client.rename("s", "B")
    client.delete("s")
    restore()
    client.rename("s", "Back")
    deleted, back = run.wire.stream()
    assert (back["title"], back["seq"] > deleted["seq"]) == ("Back", True)


def test_a_subscriber_to_all_sessions_hears_of_updates_that_redis_lost(stack, restorable):
    run, client, _, _ = restorable
    updates = stack.enter_context(client.subscribe())
    client.rename("lost", "Lost")
    lose_redis(run)
    client.rename("s", "Next")
    assert titles_until(updates, "Next") == ["gap", "Next"]


def test_a_subscriber_hears_of_a_loss_while_no_worker_ran(stack, redis_server, tmp_path):
    prefix, database_url = new_prefix(), f"sqlite:///{tmp_path}/offturn.db"
    places = {"redis_url": redis_server.url, "prefix": prefix, "database_url": database_url}
    client = stack.enter_context(Client(redis_server.url, prefix=prefix))
    updates = stack.enter_context(client.subscribe())
    with Running(**places) as run:
        client.rename("s", "First")
        assert titles_until(updates, "First") == ["First"]
        client.rename("s", "Lost")
    lose_redis(run)
    with Running(**places):
        client.rename("t", "Next")
    assert titles_until(updates, "Next") == ["gap", "Next"]
