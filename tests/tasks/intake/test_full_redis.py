"""A Redis at its `maxmemory` turns gateways away, and the workers empty it."""

import json

import pytest
from redis import RedisError

from offturn import Client
from offturn.errors import Overloaded
from offturn.tasks.jobs import scheduler
from tests.support.messages import assistant, user
from tests.support.provider import Provider
from tests.support.servers import RedisServer
from tests.support.service import Manual
from tests.support.waiting import eventually
from tests.support.wire import Wire


@pytest.fixture
def service(stack, tmp_path):
    redis_url = stack.enter_context(RedisServer()).url
    return stack.enter_context(Manual(redis_url, f"sqlite:///{tmp_path}/a.db"))


def fill(redis):
    redis.config_set("maxmemory", 1)


def test_the_client_answers_overloaded(service):
    fill(service.wire.redis)
    with (
        Client(service.wire.url, prefix=service.wire.prefix) as client,
        pytest.raises(Overloaded, match="memory limit"),
    ):
        client.turn("s", [user("Fix DNS")])


def test_waiting_events_are_applied_answered_and_published(service):
    wire = service.wire
    token = wire.begin("s", "turn", messages=[user("Fix DNS")])
    fill(wire.redis)
    assert wire.reply(token)["message_ids"] == ["m1"]
    assert [each["title"] for each in wire.stream()] == ["Fix DNS"]
    assert wire.redis.xlen(service.service.keys.lane(wire.lane("s"))) == 0


def test_aged_updates_are_still_trimmed(service):
    service.wire.ok("s", "turn", messages=[user("Fix DNS")])
    fill(service.wire.redis)
    assert scheduler.claim_periodic_tasks(service.service)
    service.service.relay.trim(seconds=-5)
    assert service.wire.stream() == []


def test_a_write_that_is_refused_is_reported_without_its_text(service):
    fill(service.wire.redis)
    with pytest.raises(RedisError, match="maxmemory") as raised:
        service.service.relay.send(None, replies=[("t", json.dumps({"text": "private"}))])
    assert "private" not in str(raised.value)


def test_a_worker_that_starts_on_a_full_redis_empties_it_and_does_the_jobs(stack, running):
    model, server = stack.enter_context(Provider()), stack.enter_context(RedisServer())
    client = stack.enter_context(Client(server.url))
    wire = Wire(server.url)
    stack.callback(wire.redis.close)
    for number in range(40):
        wire.send(f"s{number}", "turn", messages=[user("Plan a trip"), assistant("ab " * 50_000)])
    wire.redis.config_set("maxmemory", wire.redis.info("memory")["used_memory"] - 2**20)
    with pytest.raises(Overloaded):
        client.get("s0")
    running(redis_url=server.url, model=model, batch_size=2)
    eventually(lambda: [each.get("source") for each in wire.stream()].count("llm") == 40, 60)
    assert client.get("s0").title_source == "llm"
