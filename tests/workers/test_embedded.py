"""Embedded mode is private, survives a stop or a kill, and keeps nothing that has expired."""

import json
import stat
import subprocess
import sys
import tracemalloc

import httpx2
import pytest
import redis

from offturn import Client
from offturn.errors import Overloaded
from offturn.keys import Keys, lane_of
from offturn.workers.embedded import embedded
from offturn.workers.loopback_redis import loopback_redis
from offturn.workers.spool import Spool
from tests.support.messages import user
from tests.support.servers import clean_environment
from tests.support.service import Running, make_settings
from tests.support.waiting import eventually


class Serve:
    """An `offturn serve` process with the usual umask, and a state folder under `folder`."""

    def __init__(self, stack, folder, name="offturn"):
        self.environment = clean_environment() | {"XDG_STATE_HOME": str(folder / "state")}
        ports = ("--port", "0", "--proxy-port", "0", "--redis-port", "0")
        self.log = folder / f"{name}.log"
        self.process = stack.enter_context(
            subprocess.Popen(
                [sys.executable, "-m", "offturn", "serve", *ports, "--database", f"{name}.db"],
                cwd=folder,
                env=self.environment,
                umask=0o022,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context(self.log.open("w")),
                text=True,
            )
        )
        stack.callback(self.process.kill)
        self.link = self.process.stdout.readline().removeprefix("Console: ").strip()
        self.console, _, self.token = self.link.partition("/#token=")
        assert self.token, self.log.read_text()
        self.redis_url = json.loads((folder / "state/offturn/serve.json").read_text())["redis_url"]


def test_a_kill_loses_no_event_that_was_acknowledged(stack, tmp_path):
    first = Serve(stack, tmp_path)
    with Client(first.redis_url) as client:
        for number in range(300):
            client.publish(f"s{number % 3}", user(f"Message {number}"))
        first.process.kill()
    first.process.wait()
    second = Serve(stack, tmp_path)
    assert second.token == first.token
    with Client(second.redis_url) as client:
        for start in range(3):
            expected = [user(f"Message {number}") for number in range(start, 300, 3)]
            assert client.get(f"s{start}").messages == expected
    eventually(lambda: not any((tmp_path / "offturn.db-events").iterdir()))


def test_only_events_that_still_wait_come_back_from_the_spool(tmp_path):
    def embedded_redis():
        return loopback_redis(0, "secret", Spool(tmp_path, Keys()))

    with embedded_redis() as url, Client(url) as client, redis.Redis.from_url(url) as raw:
        for number in range(12):
            client.publish("s", user(f"Message {number}"))
        raw.xadd(Keys().updates, {"event": "This stream is no lane."})
        lane = Keys().lane(lane_of("s", 16))
        applied, *waiting = raw.xrange(lane)
        raw.xdel(lane, applied[0])
    with embedded_redis() as url, redis.Redis.from_url(url) as raw:
        assert (raw.keys(), raw.xrange(lane)) == ([lane.encode()], waiting)


def test_serve_is_private_with_no_settings_and_a_second_does_not_hide_it(stack, tmp_path):
    (tmp_path / "offturn.db").touch()
    (tmp_path / "offturn.db").chmod(0o644)  # Earlier releases left it like this.
    served = Serve(stack, tmp_path)
    assert httpx2.post(f"{served.console}/v1/events/list").status_code == 401
    signed = {"Authorization": f"Bearer {served.token}"}
    assert httpx2.post(f"{served.console}/v1/events/list", headers=signed).json()["sessions"] == []
    command = [sys.executable, "-m", "offturn", "token"]
    assert subprocess.check_output(command, env=served.environment).decode() == f"{served.token}\n"
    assert served.token not in served.log.read_text()
    names = ("offturn.db", "offturn.db-wal", "offturn.db-shm", "offturn.db-events", "state/offturn")
    assert {stat.S_IMODE((tmp_path / name).stat().st_mode) & 0o077 for name in names} == {0}

    second = Serve(stack, tmp_path, "second")
    assert second.redis_url == served.redis_url
    second.process.terminate()
    assert second.process.wait() == 0
    assert served.redis_url in (tmp_path / "state/offturn/serve.json").read_text()


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("password", ["", ":wrong@"])
def test_the_embedded_redis_needs_its_password(protocol, password):
    with loopback_redis(0, "secret") as url:
        stranger = redis.Redis.from_url(url.replace(":secret@", password), protocol=protocol)
        with stranger, pytest.raises(redis.AuthenticationError):
            stranger.get("anything")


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
        with loopback_redis(0, "secret") as url, redis.Redis.from_url(url) as client:
            for number in range(20):
                client.pipeline().rpush(number, b"x" * 2**20).pexpire(number, 100).execute()
            eventually(lambda: tracemalloc.get_traced_memory()[0] < 12 * 2**20)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("protocol", [2, 3])
def test_the_embedded_redis_speaks_both_protocols(protocol):
    with (
        loopback_redis(0, "p@ss/word") as url,
        redis.Redis.from_url(url, protocol=protocol) as client,
    ):
        client.hset("hash", "field", "line\r\nbreak")
        client.zadd("set", {"member": 1.5})
        assert client.get("missing") is None
        assert client.hgetall("hash") == {b"field": b"line\r\nbreak"}
        assert client.zscore("set", "member") == 1.5
        assert client.register_script("return {1, 'two'}")() == [1, b"two"]
        with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
            client.get("hash")
