"""URLs as people write them, and who gets the database's connections."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from offturn import AsyncClient, Client
from offturn.errors import Invalid
from offturn.keys import Keys
from offturn.store import jobs
from offturn.store.database import Database
from offturn.tasks.celery_app import Broker
from offturn.tasks.jobs import provider_limits, scheduler
from offturn.tasks.service import Queue
from tests.support.messages import user
from tests.support.provider import Provider
from tests.support.servers import RedisServer
from tests.support.waiting import eventually


def test_a_redis_url_with_the_gateways_own_options_serves_a_worker(running, stack):
    server = stack.enter_context(RedisServer("--requirepass", "p@ss"))
    url = f"redis://127.0.0.1:{server.port}?db=2&password=p%40ss"
    model = stack.enter_context(Provider())
    running(redis_url=f"{url}&decode_responses=true&protocol=3", model=model)
    with Client(url) as client:
        client.turn("s", [user("Plan a trip to Oslo")])
        eventually(lambda: client.get("s").title_source == "llm")


def test_celery_checks_the_certificate_however_the_scheme_is_spelled():
    assert Broker("REDISS://127.0.0.1/0", Keys()).app.conf.broker_use_ssl["ssl_cert_reqs"]


@pytest.mark.parametrize("kind", [Client, AsyncClient])
@pytest.mark.parametrize("ending", ["/zero", "/0?colour=red", "/0?ssl_ca_certs=ca.pem"])
def test_a_wrong_redis_url_is_refused_before_any_connection(kind, ending):
    with pytest.raises(Invalid, match="The Redis URL"):
        kind(f"redis://127.0.0.1{ending}")


@pytest.mark.parametrize(
    "url",
    [
        "sqlite://folder/file.db",
        "sqlite:///file.db?timeout=long",
        "postgresql://127.0.0.1/name?port=first",
        "postgresql://user:hun@ter2@127.0.0.1/name",
    ],
)
def test_a_wrong_database_url_is_refused_without_being_quoted(url):
    with pytest.raises(Invalid, match="OFFTURN_DATABASE_URL") as raised:
        Database(url)
    assert "ter2" not in str(raised.value)


def test_jobs_that_wait_for_the_database_leave_intake_a_connection(manual, postgres_server, stack):
    url, model = postgres_server.new_database(), stack.enter_context(Provider())
    run, other = manual(url, model=model), Database(url)
    stack.callback(other.close)
    sessions = [f"s{n}" for n in range(12)]
    for session in sessions:
        run.wire.ok(session, "turn", messages=[user(f"Plan the trip of {session}")])

    def hold_what_jobs_need(tx):
        tx.lock(sessions, now=0)
        jobs.lock_provider(tx, "anthropic")
        model.release()
        for _ in sessions:
            pool.submit(run.run_job, "titles")
        eventually(lambda: run.service.database.engine.pool.checkedout() >= 5)
        return run.wire.ok("new", "turn", messages=[user("Fix DNS")])

    with ThreadPoolExecutor(24) as pool:
        model.hold()
        for _ in sessions:
            pool.submit(run.run_job, "titles")
        eventually(lambda: model.in_flight == len(sessions))
        assert other.write(hold_what_jobs_need)["message_ids"] == ["m1"]


def test_the_scheduler_calls_for_no_more_jobs_than_the_cluster_may_start(manual, stack):
    run = manual(model=stack.enter_context(Provider()), concurrency=1000, model_call_limit=4)
    for n in range(10):
        run.wire.ok(f"s{n}", "turn", messages=[user(f"Plan trip {n}")])
    assert provider_limits.claim(run.service, Queue.TITLES)
    calls = []
    scheduler.tick(replace(run.service, wake=lambda *call: calls.append(call)), run.runner)
    assert calls == [(Queue.TITLES, 3)]
