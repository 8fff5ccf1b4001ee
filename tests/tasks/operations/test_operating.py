"""What an operator is told is true, and what they ask for happens once."""

import json
import time
from dataclasses import replace

import pytest

from offturn.errors import Invalid, NotFound, Unavailable
from offturn.store import jobs
from offturn.store.database import Database
from offturn.tasks.intake.lanes import Lanes, WorkerInfo
from offturn.tasks.jobs import provider_limits
from offturn.tasks.operations import failures
from offturn.tasks.operations.manual_retry import (
    Retry,
    drop_needless_failures,
    retry_all_jobs,
    retry_event,
    retry_job,
)
from offturn.tasks.operations.status import status
from offturn.tasks.providers.base import ModelError
from tests.support.messages import user
from tests.support.provider import Provider
from tests.support.service import new_prefix
from tests.support.waiting import eventually


@pytest.fixture
def failed(manual, stack):
    """A service in which the title job of the session "s" has failed, and that job's id."""
    run = manual(model=stack.enter_context(Provider()), lane_lease_seconds=60)
    run.wire.ok("s", "turn", messages=[user("Plan a trip to Oslo")])
    run.advance(0)
    for _ in range(run.settings.job_attempts):
        assert provider_limits.claim(run.service, "titles")
        run.advance(20)
    run.run_jobs()
    (failure,) = status(run.service).failed_jobs
    return run, failure.id


def test_a_retried_job_starts_from_a_process_that_has_no_model(failed):
    run, id = failed
    assert retry_job(replace(run.service, models={}), id) is Retry.STARTED
    run.run_jobs()
    assert run.wire.ok("s", "get")["title_source"] == "llm"
    with pytest.raises(NotFound):
        retry_job(run.service, id)


def test_a_job_that_is_no_longer_wanted_is_only_cleared(failed):
    run, _ = failed
    run.wire.ok("s", "rename", title="Mine")
    assert retry_all_jobs(run.service) == {Retry.NOT_WANTED: 1}
    assert (status(run.service).failed_job_count, run.wire.ok("s", "get")["pending"]) == (0, 0)


def test_a_failed_job_leaves_the_list_once_it_is_not_needed(failed):
    run, id = failed
    run.wire.ok("s", "configure", settings={"context_window": 9000})
    drop_needless_failures(run.service, since=0)
    found = status(run.service)
    assert ([each.id for each in found.failed_jobs], found.needs_attention) == ([id], True)
    run.wire.ok("s", "rename", title="Mine")
    drop_needless_failures(run.service, since=0)
    found = status(run.service)
    assert (found.failed_job_count, found.needs_attention) == (0, False)


def test_calls_that_time_out_need_a_look_until_one_is_answered(manual, stack):
    model = stack.enter_context(Provider())
    run = manual(model=model, lane_lease_seconds=60, defaults={"title_timeout": 0.2})
    run.wire.ok("s", "turn", messages=[user("Plan a trip to Oslo")])
    with model.holding():
        assert run.run_job("titles")
    found = status(run.service)
    assert (found.healthy, found.needs_attention) == (True, True)
    assert found.warnings == ["Calls to anthropic are failing. The model did not answer in time."]
    run.wire.ok("s", "configure", settings={"title_timeout": 30})
    run.advance(1)
    run.run_jobs()
    assert not status(run.service).needs_attention


def test_refused_turns_need_a_look_but_everyday_refusals_do_not(manual):
    run = manual(lane_lease_seconds=60)
    run.wire.ok("s", "turn", messages=[user("Hello")])
    assert run.wire.refused("s", "turn", messages=[], expect_revision=9)["code"] == "conflict"
    assert not status(run.service).needs_attention

    run.wire.send("s", "turn", messages=[{"role": "bot"}])
    run.take_in()
    (warning,) = status(run.service).warnings
    assert "senders not told" in warning
    assert failures.dismiss_events(run.service, search="no such cause", until=time.time()) == 0
    assert failures.refused_events(run.service, search="ROLE").total == 1
    assert failures.dismiss_events(run.service, search="ROLE", until=time.time()) == 1
    assert not status(run.service).needs_attention

    run.wire.refused("s", "turn", messages=[{"role": "bot"}])
    assert status(run.service).warnings[0].startswith("Events are being refused: 1 in 15 minutes.")
    run.advance(901)
    assert not status(run.service).needs_attention


def test_a_job_for_which_no_worker_has_a_model_stays_on_the_list(failed):
    run, id = failed
    run.lanes.leave()
    service = replace(run.service, models={})
    info = WorkerInfo(name="bare", concurrency=1, models=[])
    Lanes(service.redis, service.keys, service.config, info).renew()
    assert retry_job(service, id) is Retry.NO_MODEL
    assert [each.id for each in status(service).failed_jobs] == [id]


def test_with_no_worker_a_retry_waits_for_one(failed):
    run, id = failed
    run.lanes.leave()
    assert retry_job(run.service, id) is Retry.QUEUED
    run.lanes.renew()
    run.run_jobs()
    assert run.wire.ok("s", "get")["title_source"] == "llm"


def test_failed_jobs_are_paged_and_dismissed(manual, database_url):
    service = manual(database_url).service

    def fail(tx):
        for n in range(31):
            fields = {"session": "s", "kind": "title", "error": {}, "created_at": 0.1 * (n // 4)}
            jobs.add_failure(tx, jobs.Failure(id=f"{n:02}", **fields))

    service.database.write(fail)
    failures.dismiss_job(service, "07")
    first = failures.failed_jobs(service, limit=17)
    second = failures.failed_jobs(service, cursor=first.next_cursor)
    assert [int(each.id) for each in first.items + second.items] == [
        n for n in reversed(range(31)) if n != 7
    ]
    assert (first.total, second.next_cursor) == (30, None)
    with pytest.raises(Invalid, match="cursor"):
        failures.failed_jobs(service, cursor="page 2")


def test_a_refused_event_is_shown_whole_and_retried_once(manual, database_url):
    run = manual(database_url)
    for name in ("first", "second"):
        run.wire.send("s", "turn", messages=[user("word " * 500), {"role": name}])
        run.take_in()
    page = failures.refused_events(run.service, limit=1)
    (newer,), (older,) = (
        page.items,
        failures.refused_events(run.service, cursor=page.next_cursor).items,
    )
    whole = failures.refused_event(run.service, newer.id)
    assert (json.loads(whole.body)["messages"][1], whole.is_whole) == ({"role": "second"}, True)

    retry_event(run.service, newer.id)
    failures.dismiss_event(run.service, older.id)
    for id in (newer.id, older.id):
        with pytest.raises(NotFound):
            retry_event(run.service, id)
    assert status(run.service).events.waiting == 1


def test_status_gives_the_cause_of_a_providers_pause(manual):
    service = manual().service
    error = ModelError("The provider answered 500.", code="down", outage=True, retry_after=60)
    provider_limits.trip(service, "anthropic", error, started=service.clock())
    found = status(service)
    assert found.provider_errors == {"anthropic": "The provider answered 500."}
    assert found.warnings == ["Calls to anthropic are failing. The provider answered 500."]


def test_status_on_a_database_without_tables_says_to_start_a_worker(
    manual, empty_database_url, stack
):
    database = Database(empty_database_url)
    stack.callback(database.close)
    with pytest.raises(Unavailable, match="start a worker"):
        status(replace(manual().service, database=database))


def test_a_worker_with_no_model_leaves_titles_to_one_that_has_it(running, stack, postgres_server):
    shared = {"real_redis": True, "prefix": new_prefix()}
    shared["database_url"] = postgres_server.new_database()
    running(model=stack.enter_context(Provider()), **shared)
    bare = running(job_attempts=2, **shared)
    eventually(lambda: len(set(bare.wire.redis.mget(map(bare.service.keys.lease, (0, 1))))) == 2)
    for session in range(12):
        bare.wire.ok(session, "turn", messages=[user(f"Plan the trip {session}")])
    assert [bare.wire.settled(session)["title_source"] for session in range(12)] == ["llm"] * 12

    found = status(bare.service)
    assert found.healthy
    assert any(each.startswith("No model for titles on") for each in found.warnings)
    assert any("disagree on OFFTURN_JOB_ATTEMPTS" in each for each in found.warnings)


def test_a_worker_whose_clock_is_wrong_shows_in_status(manual, monkeypatch):
    run, real = manual(lane_lease_seconds=60), time.time
    run.lanes.renew()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: real() - 90)
        run.service.cluster.report("manual", config={}, defaults={})
    assert status(run.service).warnings == ["The clock of manual is 90 s behind Redis's."]
