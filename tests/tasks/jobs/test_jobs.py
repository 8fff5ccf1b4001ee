"""Promise: every job finishes or visibly fails, fairly and without hammering the provider."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from offturn.tasks.jobs import provider_limits
from offturn.tasks.operations.manual_retry import retry_job
from offturn.tasks.operations.status import status
from offturn.tasks.service import Queue
from tests.support.messages import user
from tests.support.provider import Provider, Reply, default_answer, prompt_of
from tests.support.waiting import eventually


@pytest.fixture
def model():
    with Provider() as server:
        yield server


def begin(run, *sessions, **fields):
    for session in sessions:
        run.wire.send(session, "turn", messages=[user(f"Plan the trip of {session}")], **fields)
    run.take_in()


def test_a_dead_workers_job_restarts_when_its_lease_ends(manual, database_url, model):
    run = manual(database_url, model=model)
    begin(run, "s")
    assert provider_limits.claim(run.service, Queue.TITLES)
    run.advance(10)
    assert not run.run_job("titles")
    run.advance(6)
    assert run.run_job("titles")
    assert run.wire.ok("s", "get")["title_source"] == "llm"


def test_a_running_job_keeps_its_lease(manual, database_url, model):
    run = manual(database_url, model=model)
    begin(run, "s")
    with ThreadPoolExecutor() as pool, model.holding():
        pool.submit(run.run_job, "titles")
        eventually(lambda: model.in_flight)
        for _ in range(3):
            run.advance(10)
            assert provider_limits.claim(run.service, Queue.TITLES) is None
    assert len(model.requests) == 1


def test_two_attempts_at_one_job_take_effect_once_and_both_are_paid_for(manual, model):
    run = manual(model=model)
    begin(run, "s")
    with ThreadPoolExecutor() as pool, model.holding():
        for count in (1, 2):
            pool.submit(run.run_job, "titles")
            eventually(lambda count=count: model.in_flight == count)
            run.ahead += 20
    assert [each["source"] for each in run.wire.updates("s", "title")] == ["derived", "llm"]
    assert run.wire.ok("s", "get")["usage"]["model_calls"] == 2


def test_a_job_that_kills_every_worker_is_given_up(manual, model):
    run = manual(model=model, job_attempts=2)
    begin(run, "s")
    for _ in range(2):
        assert provider_limits.claim(run.service, Queue.TITLES)
        run.advance(20)
    run.run_jobs()
    (failed,) = run.wire.updates("s", "failed")
    assert (failed["error"]["code"], failed["will_retry"]) == ("abandoned", False)
    assert (run.wire.ok("s", "get")["pending"], model.requests) == (0, [])


def test_a_failed_job_is_listed_and_can_be_retried(manual, database_url, model):
    run = manual(database_url, model=model)
    model.respond = lambda _: Reply(status=400)
    begin(run, "s")
    run.run_jobs()
    (failure,) = status(run.service).failed_jobs
    assert (failure.session, failure.kind) == ("s", "title")
    model.respond = default_answer
    assert retry_job(run.service, failure.id).restarted
    run.run_jobs()
    assert run.wire.ok("s", "get")["title_source"] == "llm"
    assert status(run.service).failed_job_count == 0


def test_one_owners_flood_does_not_starve_another(manual, database_url, model):
    run = manual(database_url, model=model)
    begin(run, *(f"flood-{n}" for n in range(50)), owner="loud")
    begin(run, "flood-more", owner="loud")
    begin(run, "modest", owner="quiet")
    for _ in range(10):
        run.run_job("titles")
    asked = " ".join(map(prompt_of, model.requests))
    assert "modest" in asked
    assert "flood-more" not in asked


def test_the_limit_on_model_calls_holds_across_workers(manual, database_url, model):
    first = manual(database_url, model=model, model_call_limit=3)
    second = manual(database_url, model=model, model_call_limit=3)
    begin(first, *"abcdefgh")
    with ThreadPoolExecutor(8) as pool:
        claims = pool.map(
            lambda run: provider_limits.claim(run.service, Queue.TITLES), [first, second] * 4
        )
    assert sum(each is not None for each in claims) == 3


def test_summaries_leave_slots_for_titles():
    assert provider_limits.room(Queue.SUMMARIES, {}, 16) == 12
    assert provider_limits.room(Queue.SUMMARIES, {"summaries": 12}, 16) == 0
    assert provider_limits.room(Queue.TITLES, {"summaries": 12}, 16) == 4
    assert provider_limits.room(Queue.SUMMARIES, {}, 1) == 1


def test_a_429_pauses_every_worker_and_one_call_tests_the_provider(manual, database_url, model):
    first, second = (manual(database_url, model=model, retry_seconds=10) for _ in range(2))
    model.respond = lambda _: Reply(status=429, headers={"retry-after": "120"})
    begin(first, *"abcde")
    assert first.run_job("titles")
    second.advance(100)
    assert not second.run_job("titles")
    assert list(status(second.service).paused_providers) == ["anthropic"]

    model.respond = default_answer
    second.advance(30)
    with ThreadPoolExecutor() as pool, model.holding():
        pool.submit(second.run_job, "titles")
        eventually(lambda: model.in_flight)
        assert provider_limits.claim(second.service, Queue.TITLES) is None
    second.run_jobs()
    assert len(model.requests) == 6
    assert {first.wire.ok(each, "get")["title_source"] for each in "abcde"} == {"llm"}


def test_stuck_model_slots_delay_neither_titles_nor_contexts(running, model):
    wire = running(model=model, concurrency=2, real_redis=True).wire
    with model.holding():
        for session in "abcd":
            wire.ok(session, "turn", messages=[user(f"Plan the trip of {session}")])
        eventually(lambda: model.in_flight == 2)
        call = {"id": "c", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
        heavy = {"role": "tool", "tool_call_id": "c", "content": "line of output\n" * 50_000}
        loop = [user("List the files"), {"role": "assistant", "tool_calls": [call]}, heavy]
        wire.send("e", "turn", messages=loop)
        assert len(wire.ok("e", "context")["messages"]) == 3
        assert wire.ok("e", "get")["title"] == "List the files"
    assert {wire.settled(each)["title_source"] for each in "abcde"} == {"llm"}
    assert model.most_in_flight == 2
