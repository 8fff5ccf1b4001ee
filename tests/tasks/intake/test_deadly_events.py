"""An event that kills workers is refused by itself. No other event is, whoever dies or stalls."""

import json
import sys

import pytest

from offturn.errors import Unavailable
from offturn.store import dead_letters
from offturn.store.database import Database
from offturn.tasks.intake import batches
from offturn.tasks.intake.poison_events import InFlight
from offturn.tasks.intake.reader import Intake
from offturn.tasks.operations.manual_retry import retry_event
from offturn.tasks.operations.status import status
from tests.support.messages import user
from tests.support.waiting import eventually

WORKER_THAT_DIES_ON_BOOM = """
import os, signal
from offturn.tasks import handlers
from offturn.workers.cli.main import run

def turn(work, event, apply=handlers.HANDLERS["turn"]):
    if event.id == "boom":
        os.kill(os.getpid(), signal.SIGKILL)
    return apply(work, event)

handlers.HANDLERS["turn"] = turn
run()
"""


@pytest.fixture
def hold(stack, redis_server):
    """Has so many other workers take what is waiting, and never let go."""

    def take(service, workers, *, alive=False):
        batch = service.lanes.next_batch(wait=False)
        for number in range(workers):
            other = InFlight(service.wire.redis, service.service.keys, f"other-{number}")
            stack.enter_context(other.holding(batch))
            if alive:
                service.wire.redis.set(service.service.keys.pulse(f"other-{number}"), 1, ex=600)

    return take


def test_real_workers_get_past_an_event_that_kills_them(cluster):
    started = cluster(0)
    started.command = (sys.executable, "-c", WORKER_THAT_DIES_ON_BOOM, "worker")
    wire = started.wire
    sent = [("s", "before"), ("s", "boom"), ("s", "after"), ("t", "beside")]
    tokens = [wire.begin(session, "turn", id=id, messages=[user(id)]) for session, id in sent]

    def supervise():
        if all(each.poll() is not None for each in started.workers):
            started.spawn()
        return wire.redis.exists(*(f"{wire.prefix}:reply:{each}" for each in tokens[1:3])) == 2

    eventually(supervise, timeout=150, interval=0.1)
    assert "3 workers died" in wire.reply(tokens[1])["error"]["message"]
    assert wire.ok("s", "get")["messages"] == [user("before"), user("after")]
    assert wire.ok("t", "get")["messages"] == [user("beside")]
    assert "event kills workers" in started.log.read_text()


@pytest.mark.parametrize(("workers", "alive"), [(1, False), (2, False), (5, True)])
def test_an_event_outlasts_two_deaths_and_any_number_of_slow_workers(manual, hold, workers, alive):
    service = manual()
    token = service.wire.begin("s", "turn", messages=[user("Fix DNS")])
    hold(service, workers, alive=alive)
    assert service.wire.reply(token)["message_ids"] == ["m1"]


@pytest.mark.parametrize(("deaths", "sizes"), [(1, [50, 10]), (2, [1] * 60)])
def test_events_go_one_by_one_only_after_a_second_death(manual, hold, monkeypatch, deaths, sizes):
    service, apply, seen = manual(), batches.apply_parsed, []
    for number in range(60):
        service.wire.send("s", "turn", messages=[user(f"Ask {number}")])
    hold(service, deaths)
    monkeypatch.setattr(batches, "apply_parsed", lambda *a: seen.append(len(a[1])) or apply(*a))
    service.take_in()
    assert seen == sizes
    assert service.wire.ok("s", "get")["messages"] == [user(f"Ask {n}") for n in range(60)]


@pytest.mark.parametrize(("deaths", "told"), [(3, ["rejected"]), (4, [])])
def test_it_is_kept_whole_and_can_be_tried_again(manual, database_url, hold, deaths, told):
    service = manual(database_url)
    wire, message = service.wire, user("word " * dead_letters.KEPT_BYTES)
    wire.send("s", "turn", messages=[message])
    hold(service, deaths)
    service.take_in()
    assert [each["type"] for each in wire.stream()] == told
    (refused,) = status(service.service).refused_events
    assert refused.preview.startswith('{"id"')
    assert len(refused.preview) <= 200
    retry_event(service.service, refused.id)
    assert wire.ok("s", "get")["messages"] == [message]


def test_an_event_that_kills_even_those_who_keep_it_is_cut_short(manual, hold):
    service = manual()
    service.wire.send("s", "turn", messages=[user("word " * dead_letters.KEPT_BYTES)])
    hold(service, 5)
    service.take_in()
    (refused,) = status(service.service).refused_events
    with service.service.database.read() as tx:
        assert len(dead_letters.find(tx, refused.id).body) == dead_letters.KEPT_BYTES


def test_an_outage_counts_against_no_event(manual, hold, monkeypatch):
    service = manual()
    service.wire.send("s", "turn", messages=[user("Fix DNS")])
    in_flight = service.service.keys.in_flight(service.wire.lane("s"))

    def down(*_, **__):
        seen.append(service.wire.redis.hkeys(in_flight))
        raise Unavailable("Down.")

    seen = []
    monkeypatch.setattr(batches, "apply_parsed", down)
    monkeypatch.setattr(Database, "check", down)
    for dead in (0, 1):
        service.wire.redis.delete(in_flight)
        hold(service, dead)
        with pytest.raises(Unavailable):
            service.take_in()
    # It took nothing singly while the database was away.
    assert seen == [[b"manual"], [b"other-0"]]


def test_a_fork_follows_its_source_even_where_a_worker_has_died(manual):
    service = manual()
    wire, keys = service.wire, service.service.keys
    fork, source = sorted("st", key=wire.lane)
    wire.send(source, "turn", messages=[user("Fix DNS")])
    (turn,) = service.lanes.next_batch(wait=False)
    wire.send(fork, "fork", source=source)
    intake = Intake(service.service, service.lanes, service.in_flight)
    service.lanes.held = [wire.lane(fork)]
    service.lanes.keep = lambda: None
    assert intake.read(wait=False)
    assert not intake.apply(wait=0)

    InFlight(wire.redis, keys, "dead").note([turn])
    service.lanes.renew()
    for _ in range(4):
        intake.read(wait=False)
        intake.apply(wait=0)
    assert wire.redis.xlen(keys.lane(wire.lane(fork))) == 0
    assert wire.ok(fork, "get")["messages"] == [user("Fix DNS")]


def test_only_the_start_of_an_enormous_entry_is_fetched(manual):
    service = manual(max_event_bytes=100_000)
    raw = json.dumps({"id": "1", "type": "turn", "session": "s", "pad": "x" * 2**20})
    service.wire.put(service.wire.lane("s"), raw)
    (entry,) = service.lanes.next_batch(wait=False)
    assert len(entry.raw) == dead_letters.KEPT_BYTES
    service.take_in()
    (refused,) = status(service.service).refused_events
    assert (refused.error["code"], refused.size) == ("too_large", len(raw))
