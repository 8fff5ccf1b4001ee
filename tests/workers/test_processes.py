"""`offturn worker`, `status` and `retry` as an operator meets them."""

import json
import signal
import subprocess
import sys

import pytest

from offturn import Client
from offturn.errors import Invalid
from offturn.keys import Keys
from offturn.tasks.config import Config
from offturn.tasks.intake.lanes import Lanes, WorkerInfo, agree_on_count
from offturn.tasks.jobs import provider_limits
from offturn.tasks.operations.status import status
from offturn.tasks.service import Queue
from tests.conftest import missing
from tests.support.messages import user
from tests.support.provider import Provider
from tests.support.servers import RedisServer, clean_environment, free_port
from tests.support.waiting import eventually


def offturn(*arguments, **environment):
    command = [sys.executable, "-m", "offturn", *arguments]
    environment = {**clean_environment(), **environment}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("REDIS_URL", "redis://:hunter2@127.0.0.1:{port}/0", "Cannot use Redis at 127.0.0.1:"),
        ("REDIS_URL", "localhost:6379", "must be redis://"),
        ("DATABASE_URL", "postgresql://u:hunter2@127.0.0.1:{port}/d", "Cannot use the database"),
        ("REDIS_URL", "redis://:hunter2@127.0.0.1:{port}/0?ssl_ca_certs=ca.pem", "need rediss://"),
        ("DATABASE_URL", "sqlite:////no/such/folder/d.db", "Cannot use the database"),
        ("DATABASE_URL", "", "Set OFFTURN_DATABASE_URL"),
        ("SUMMARISER", "magic", "summariser: must be one of llm, digest"),
        ("CONTEXT_WINDOW", "lots", "OFFTURN_CONTEXT_WINDOW: "),
    ],
)
def test_a_bad_setup_gives_one_clear_line(redis_server, tmp_path, variable, value, cause):
    good = {
        "OFFTURN_REDIS_URL": redis_server.url,
        "OFFTURN_DATABASE_URL": f"sqlite:///{tmp_path}/d",
    }
    done = offturn("worker", **{**good, f"OFFTURN_{variable}": value.format(port=free_port())})
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert "hunter2" not in line


def test_sigterm_finishes_running_jobs_and_logs_are_json_without_text(cluster, stack):
    model = stack.enter_context(Provider())
    started = cluster(1, model=model, log_level="debug")
    (worker,) = started.workers
    with model.holding():
        started.wire.ok("s", "turn", messages=[user("Plan Zanzibar")])
        started.wire.refused("s", "turn", messages=[{"role": "Zanzibar"}])
        eventually(lambda: model.in_flight)
        worker.send_signal(signal.SIGTERM)
        eventually(lambda: not started.wire.redis.keys(f"{started.prefix}:lease:*"))
    assert worker.wait(60) == 0
    assert "llm" in [each.get("source") for each in started.wire.stream()]
    log = started.log.read_text()
    assert {"ready", "event refused"} <= {json.loads(line)["event"] for line in log.splitlines()}
    assert "Zanzibar" not in log
    assert "dummy" not in log


def test_lanes_are_shared_and_handed_over_without_overlap(manual):
    service = manual().service
    one, two = (
        Lanes(service.redis, service.keys, Config(lane_lease_seconds=60), info)
        for info in (WorkerInfo(name=name, concurrency=1, models=[]) for name in "ab")
    )

    def holders():
        found = service.redis.mget(map(service.keys.lease, range(16)))
        return "".join(json.loads(each)["name"] if each else "-" for each in found)

    one.renew()
    two.renew()
    assert holders() == "a" * 16
    one.renew()
    assert holders() == "a-" * 8
    two.renew()
    assert holders() == "ab" * 8
    one.leave()
    two.renew()
    assert holders() == "b" * 16


def test_the_lane_count_changes_only_when_the_lanes_are_empty_and_unheld(manual):
    run = manual()
    redis, keys = run.service.redis, Keys(run.wire.prefix)
    run.lanes.renew()
    run.wire.send("s", "get")
    run.lanes.leave()
    with pytest.raises(Invalid, match="has 16 lanes, not 32"):
        agree_on_count(redis, keys, Config(lanes=32))
    redis.delete(keys.lane(run.wire.lane("s")))
    agree_on_count(redis, keys, Config(lanes=32))
    assert redis.get(keys.lanes) == b"32"


def test_health_goes_by_the_age_of_waiting_work(manual):
    run = manual(lane_lease_seconds=60)
    assert status(run.service).problems == ["No worker is running."]
    run.lanes.renew()
    assert status(run.service).healthy
    long_ago = (run.wire.redis.time()[0] - 100) * 1000
    run.wire.redis.xadd(run.service.keys.lane(2), {"event": "{}"}, id=f"{long_ago}-0")
    found = status(run.service)
    assert (found.healthy, found.events.waiting, found.lanes[2].waiting) == (False, 1, 1)
    assert found.events.oldest_seconds >= 100


def test_jobs_that_nobody_takes_are_ill_health_but_a_slow_model_is_not(manual, stack):
    run = manual(model=stack.enter_context(Provider()), lane_lease_seconds=60)
    for session in "ab":
        run.wire.ok(session, "turn", messages=[user("Plan a trip to Oslo")])
    run.advance(40)
    (problem,) = status(run.service).problems
    assert problem.startswith("The oldest title job has waited")
    assert provider_limits.claim(run.service, Queue.TITLES)
    assert status(run.service).healthy


def test_status_shows_a_refused_event_and_retry_applies_it(running):
    service = running()
    event = {"id": "1", "type": "turn", "session": "[red]\x1b", "messages": [user("Hello there")]}
    service.wire.put((service.wire.lane(event["session"]) + 1) % 16, json.dumps(event))
    (refused,) = eventually(lambda: status(service.service).refused_events)
    shown = offturn("status", "--check", **service.environment)
    assert shown.returncode == 0
    assert all(text in shown.stdout for text in (refused.id, "belong in lane", "[red]\\x1b"))
    assert offturn("retry", refused.id, **service.environment).returncode == 0
    assert service.wire.ok(event["session"], "get")["messages"] == event["messages"]
    assert status(service.service).refused_event_count == 0


def test_redis_with_a_password_and_tls(running, stack, tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "cert.pem", free_port()
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    try:
        subprocess.run([*make.split(), *names], check=True, capture_output=True)
        tls = ["--tls-port", str(port), "--tls-auth-clients", "no", "--requirepass", "p@ss/word"]
        stack.enter_context(
            RedisServer(*tls, "--tls-key-file", key, "--tls-cert-file", certificate)
        )
    except Exception as error:
        missing(f"needs openssl and a redis-server built with TLS: {error}")
    untrusted = f"rediss://:p%40ss%2Fword@127.0.0.1:{port}/0"
    url = f"{untrusted}?ssl_ca_certs={certificate}"
    service = running(redis_url=url, model=stack.enter_context(Provider()))
    with Client(url) as client:
        client.turn("s", [user("Plan a trip to Oslo")])
        eventually(lambda: client.get("s").title_source == "llm")
    refused = offturn("status", **{**service.environment, "OFFTURN_REDIS_URL": untrusted})
    assert "CERTIFICATE_VERIFY_FAILED" in refused.stderr
