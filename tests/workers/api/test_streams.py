"""Streams miss nothing, share a few Redis connections, and cannot be made to grow."""

import json

import pytest

from tests.support.servers import RedisServer
from tests.support.waiting import eventually
from tests.workers.api.rig import refusal


@pytest.fixture
def http(serve, running):
    return serve(running(real_redis=True, page_size=2))


def rename(http, session, *titles):
    for title in titles:
        http.ok("rename", session, title=title)


def inject(http, *updates):
    """Adds to the update stream as a worker would that is late, or repeats itself."""
    pipeline = http.wire.redis.pipeline()
    for update in updates:
        pipeline.xadd(http.service.keys.updates, {"update": json.dumps(update)})
    return [each.decode() for each in pipeline.execute()]


@pytest.mark.parametrize("real_redis", [True, False])
def test_streams_start_now_and_see_only_what_they_asked_for(serve, running, real_redis):
    http = serve(running(real_redis=real_redis))
    rename(http, "*", "Before")
    one, every = http.stream(session="*"), http.stream()
    rename(http, "other", "Other")
    rename(http, "*", "Line\n\ndata: mine")
    assert one.titles(1) == ["Line data: mine"]
    assert every.titles(2) == ["Other", "Line data: mine"]


@pytest.mark.parametrize("which", [{"session": "s"}, {}])
def test_a_stream_resumes_after_its_last_event_id(http, which):
    rename(http, "s", "A")
    with http.stream(**which) as first:
        pass
    rename(http, "s", *"BCDEF")
    with http.stream(resume=first.id, **which) as second:
        assert second.titles(2) == ["B", "C"]
    third = http.stream(resume=second.id, after="0", **which)
    rename(http, "s", "G")
    assert third.titles(4) == list("DEFG")
    assert http.stream(after="0", **which).titles(7) == list("ABCDEFG")


def test_a_session_gets_each_update_once_and_in_order(http, monkeypatch):
    stream = http.stream(session="s")
    rename(http, "s", "A")
    assert stream.titles(1) == ["A"]
    relay, send = http.service.relay, http.service.relay.send
    with monkeypatch.context() as patch:
        patch.setattr(relay, "send", lambda parcel, **rest: send(None, **rest))
        rename(http, "s", *"BC")
    a, b, c = http.ok("updates")["updates"] + http.ok("updates", after_seq=2)["updates"]
    inject(http, a, c, "not an update", b, c)
    rename(http, "s", "D")
    assert stream.titles(3) == list("BCD")


def test_updates_that_are_no_longer_kept_are_announced_as_a_gap(http):
    rename(http, "s", "A", "B")
    eventually(lambda: http.service.relay.trim(seconds=0) or not http.wire.stream())
    with http.service.database.engine.begin() as connection:
        connection.exec_driver_sql("DELETE FROM updates WHERE seq = 1")
    rename(http, "s", "C")
    gap, *kept = http.stream(session="s", after="0").take(3)
    assert (gap["event"], gap["code"], gap["first_seq"]) == ("gap", "gap", 2)
    assert [each["title"] for each in kept] == ["B", "C"]
    gap, kept = http.stream(after="0").take(2)
    assert (gap["event"], kept["title"]) == ("gap", "C")


@pytest.mark.parametrize("which", [{"session": "s", "resume": "99"}, {"resume": "9" * 15 + "-0"}])
def test_an_id_from_another_deployment_is_a_gap_and_not_silence(http, which):
    stream = http.stream(**which)
    assert stream.take(1)[0]["event"] == "gap"
    rename(http, "s", "A")
    assert stream.titles(1) == ["A"]


@pytest.mark.parametrize(
    "query", ["after=x", "after=7", "session=s&after=1-1", "session=", "session=%00", "after=-1"]
)
def test_a_malformed_request_is_refused_before_the_stream_begins(shared, query):
    assert refusal(shared.get(f"/v1/updates?{query}")) == (400, "invalid")


def test_streams_outlast_a_restart_of_redis(redis_server, stack, serve, running):
    redis = stack.enter_context(RedisServer())
    http = serve(running(redis_url=redis.url))
    streams = http.stream(session="s"), http.stream()
    redis.stop()
    assert refusal(http.event("get")) == (503, "unavailable")
    resumed = http.stream(session="s", resume="0")
    redis.start()
    eventually(lambda: http.event("rename", id="e", title="A").is_success)
    assert [each.titles(1) for each in (*streams, resumed)] == [["A"]] * 3


def test_many_streams_share_a_few_connections_and_leave_nothing(redis_server, serve, running):
    behind = running(real_redis=True)
    behind.wire.url += "?client_name=many-streams"
    http = serve(behind)
    request = b"GET /v1/updates?session=s&after=0 HTTP/1.1\r\nHost: localhost\r\n\r\n"
    peers = [http.socket(request) for _ in range(100)]
    rename(http, "s", "A")
    for peer in peers:
        with peer.makefile("rb") as lines:
            assert b'"title":"A"' in next(line for line in lines if line.startswith(b"data"))
    assert 0 < sum(each["name"] == "many-streams" for each in http.wire.redis.client_list()) <= 8
    for peer in peers:
        peer.close()
    eventually(lambda: http.metric("offturn_http_streams") == 0)


def flood(http, count):
    inject(http, *({"session": "s", "seq": n, "pad": "x" * 4000} for n in range(count)))


def test_a_reader_that_pauses_loses_nothing_and_delays_nobody(serve, manual):
    http = serve(manual(), stall_seconds=600)
    paused, reading = http.stream(), http.stream()
    flood(http, 4000)
    for stream in (reading, paused):
        assert [each["seq"] for each in stream.take(4000)] == list(range(4000))


def test_a_reader_that_stalls_is_dropped(serve, manual):
    http = serve(manual(), stall_seconds=0.2)
    http.socket(b"GET /v1/updates HTTP/1.1\r\nHost: localhost\r\n\r\n")
    eventually(lambda: http.metric("offturn_http_streams") == 1)
    flood(http, 4000)
    eventually(lambda: http.metric("offturn_http_stalled_readers_total") == 1)
    eventually(lambda: http.metric("offturn_http_streams") == 0)


def test_a_stream_ends_after_the_seconds_that_were_asked_for(shared):
    rename(shared, "brief", "A")
    assert '"title":"A"' in shared.get("/v1/updates?session=brief&after=0&seconds=2").text
