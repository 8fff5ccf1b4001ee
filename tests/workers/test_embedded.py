"""Embedded mode loses nothing on a clean stop, and keeps nothing that has expired."""

import tracemalloc

import pytest
import redis

from offturn import Client
from offturn.errors import Overloaded
from offturn.workers.embedded import embedded
from offturn.workers.loopback_redis import loopback_redis
from tests.support.service import Running, make_settings
from tests.support.waiting import eventually
from tests.support.wire import user


def test_a_clean_stop_applies_every_turn_that_was_acknowledged(tmp_path):
    database_url = f"sqlite:///{tmp_path}/offturn.db"
    with Running(database_url=database_url, batch_size=1) as run, run.wire.redis.pipeline() as all:
        run.wire.redis = all
        for number in range(100):
            run.wire.send("s", "turn", messages=[user(f"Message {number}")])
        all.execute()
    with Running(database_url=database_url) as run:
        assert len(run.wire.ok("s", "get")["messages"]) == 100


def test_senders_are_turned_away_once_it_is_stopping():
    with embedded(make_settings()) as run, Client(run.address.redis_url) as client:
        run.worker.empty_lanes()
        with pytest.raises(Overloaded):
            client.publish("s", user("Too late"))


def test_a_reply_that_nobody_collects_is_freed():
    tracemalloc.start()
    try:
        with loopback_redis(0) as url, redis.Redis.from_url(url) as client:
            for number in range(20):
                client.pipeline().rpush(number, b"x" * 2**20).pexpire(number, 100).execute()
            eventually(lambda: tracemalloc.get_traced_memory()[0] < 12 * 2**20)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("protocol", [2, 3])
def test_the_embedded_redis_speaks_both_protocols(protocol):
    with loopback_redis(0) as url, redis.Redis.from_url(url, protocol=protocol) as client:
        client.hset("hash", "field", "line\r\nbreak")
        client.zadd("set", {"member": 1.5})
        assert client.get("missing") is None
        assert client.hgetall("hash") == {b"field": b"line\r\nbreak"}
        assert client.zscore("set", "member") == 1.5
        assert client.register_script("return {1, 'two'}")() == [1, b"two"]
        with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
            client.get("hash")
