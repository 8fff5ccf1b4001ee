"""Back-pressure, outages and many asks at once."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

import offturn
from offturn import errors
from offturn.keys import Keys, lane_of
from tests.support.messages import user
from tests.support.servers import RedisServer, free_port
from tests.support.service import new_prefix
from tests.support.waiting import eventually
from tests.support.wire import Wire


@pytest.fixture
def idle(redis_server):
    """A deployment with no worker: its Redis and its keys."""
    with Wire(redis_server.url).redis as redis:
        yield redis, Keys(new_prefix())


def test_a_full_lane_refuses_more_and_keeps_what_it_has(connect, redis_server, idle):
    redis, keys = idle
    redis.hset(keys.limits, "lane_length", 2)
    client = connect(redis_server.url, prefix=keys.prefix)
    for _ in range(2):
        client.publish("a", user("x"))
    for call in (client.publish, client.turn):
        with pytest.raises(errors.Overloaded):
            call("a", user("x"))
    client.publish("b", user("Another lane has room"))
    assert redis.xlen(keys.lane(lane_of("a", 16))) == 2


def test_the_lane_count_comes_from_redis_then_the_environment(redis_server, idle, monkeypatch):
    redis, keys = idle
    monkeypatch.setenv("OFFTURN_LANES", "7")
    with offturn.Client(redis_server.url, prefix=keys.prefix) as client:
        client.publish("søster", user("x"))
        redis.set(keys.lanes, 61)
        client.publish("søster", user("x"))
    assert [redis.xlen(keys.lane(lane_of("søster", count))) for count in (7, 61)] == [1, 1]


def test_a_publish_is_one_command_and_a_huge_event_is_never_uploaded(proxy, idle):
    redis, keys = idle
    with offturn.Client(proxy.url, prefix=keys.prefix) as client:
        with pytest.raises(errors.TooLarge, match="16,777,216"):
            client.publish("a", user("x" * 2**24))
        assert len(proxy.sent) < 1000
        proxy.sent.clear()
        redis.hset(keys.limits, "event_bytes", 500)
        client.publish("a", user("x"))
        assert proxy.sent.startswith(b"*9\r\n$4\r\nEVAL")
        assert b"\r\n*" not in proxy.sent
        with pytest.raises(errors.TooLarge, match="500"):
            client.publish("a", user("x" * 500))
    assert redis.xlen(keys.lane(lane_of("a", 16))) == 1


@pytest.mark.parametrize("lost", [b"sent", b'"ok":true'], ids=["receipt", "reply"])
def test_an_undo_whose_answer_is_lost_is_resent_and_applies_once(
    connect, service, proxy, session, lost
):
    client = connect(proxy.url, prefix=service.prefix)
    client.turn(session, [user("One", meta={"author": 1}), user("Two", meta={"author": 2})])
    proxy.lose = lost
    assert client.rewind(session).text == "Two"
    assert proxy.lose is None
    assert client.get(session).turns == 1


def test_an_ask_outlasts_an_outage(manual, proxy):
    worker = manual()
    with offturn.Client(proxy.url, prefix=worker.settings.prefix) as client:
        with ThreadPoolExecutor() as pool:
            asked = pool.submit(client.turn, "s", user("Wait"))
            eventually(lambda: b"BLPOP" in proxy.sent)
            with proxy.outage():
                before = proxy.opened
                eventually(lambda: proxy.opened > before + 2)
            eventually(lambda: worker.take_in() or asked.done())
        assert asked.result().revision == 1


def test_silence_is_no_reply_with_the_id_to_resend(connect, redis_server, idle):
    client = connect(redis_server.url, prefix=idle[1].prefix, timeout=0.3)
    with pytest.raises(errors.NoReply) as raised:
        client.rename("a", "Title", event_id="e1")
    assert raised.value.details == {"event_id": "e1"}


def test_redis_faults_are_one_line_without_the_password(connect, redis_server):
    with RedisServer("--requirepass", "right") as locked:
        for port, cause in [(free_port(), "cannot be reached"), (locked.port, "password")]:
            client = connect(f"redis://:hunter2@127.0.0.1:{port}/0", timeout=0.3)
            with pytest.raises(errors.Unavailable, match=cause) as raised:
                client.get("a")
            assert str(port) in str(raised.value)
            assert "hunter2" not in str(raised.value)
            assert "\n" not in str(raised.value)
    with pytest.raises(errors.Invalid) as raised:
        connect("redis://:hunter2/x@localhost/0")
    assert "hunter2" not in str(raised.value)


def test_hundreds_of_tasks_ask_at_once_on_a_bounded_pool(service, proxy):
    async def ask_all():
        async with offturn.AsyncClient(proxy.url, prefix=service.prefix, timeout=90) as client:
            return await asyncio.gather(*(client.rename(n, f"T{n}") for n in range(300)))

    assert [each.title for each in asyncio.run(ask_all())] == [f"T{n}" for n in range(300)]
    assert proxy.opened <= 64


def test_slow_asks_leave_room_for_a_quick_one(manual, redis_server):
    worker = manual()
    url, prefix = f"{redis_server.url}?max_connections=4", worker.settings.prefix
    with offturn.Client(url, prefix=prefix) as client, ThreadPoolExecutor(20) as pool:
        waiting = [pool.submit(client.rename, "s", f"T{n}") for n in range(20)]
        lane = Keys(prefix).lane(lane_of("s", 16))
        eventually(lambda: worker.wire.redis.xlen(lane) == 20)
        client.publish("other", user("Not held up"))
        assert not any(each.done() for each in waiting)
        worker.take_in()
        assert [each.result().title for each in waiting] == [f"T{n}" for n in range(20)]


def test_the_prefix_comes_from_the_environment_even_beside_a_url(service, session, monkeypatch):
    monkeypatch.setenv("OFFTURN_PREFIX", service.prefix)
    with offturn.Client(f" {service.url}\n") as client:
        assert client.rename(session, "Found").title == "Found"
    with pytest.raises(errors.Unavailable, match="closed"):
        client.get(session)
