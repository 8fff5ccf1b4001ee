"""Promise: a call ends at its timeout, even when Redis accepts connections and says nothing."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import offturn
from offturn import errors
from tests.support.messages import user
from tests.support.waiting import eventually

# Without a deadline each of these waits at least 5 s, so a busy machine has a wide margin.
TIMEOUT, MARGIN = 0.2, 2.5


def gives_up(call, *args, **options):
    started = time.monotonic()
    with pytest.raises((errors.Unavailable, errors.NoReply)):
        call(*args, **options)
    return time.monotonic() - started < MARGIN


def test_a_stalled_redis_holds_no_call_past_its_timeout(connect, service, proxy, session):
    client = connect(proxy.url, prefix=service.prefix)
    client.turn(session, user("Hello"))
    proxy.stalled = True
    # The first is too long for the socket's buffers, and the others need a new connection.
    assert gives_up(client.publish, session, user("x" * 15_000_000), timeout=TIMEOUT)
    assert gives_up(client.context, session, timeout=TIMEOUT)
    assert gives_up(client.rewind_history, session, [user("Hello")], timeout=TIMEOUT)
    assert gives_up(connect(proxy.url, timeout=TIMEOUT).get, session)
    proxy.stalled = False
    assert client.get(session).messages == [user("Hello")]


def test_a_short_timeout_does_not_outlive_its_call(manual, redis_server):
    worker = manual()
    with offturn.Client(redis_server.url, prefix=worker.settings.prefix) as client:
        client.publish("s", user("Hello"), timeout=0.5)
        with ThreadPoolExecutor() as pool:
            asked = pool.submit(client.get, "s")
            until = time.monotonic() + 0.7
            eventually(lambda: time.monotonic() > until)
            worker.take_in()
        assert asked.result().turns == 1
    assert worker.wire.counter("events_applied") == 2


def test_waiting_for_a_free_connection_counts_too(service, proxy):
    proxy.stalled = True
    with offturn.Client(f"{proxy.url}?max_connections=1", prefix=service.prefix) as client:
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(client.publish, "a", user("x"))
            eventually(lambda: proxy.opened)
            assert gives_up(client.publish, "b", user("x"), timeout=TIMEOUT)
            proxy.stalled = False
        assert slow.result()
