"""Promise: one tenant's flood, or its provider's 429s, does not delay another."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from offturn.tasks.intake.reader import Intake
from offturn.workers.loopback_redis import loopback_redis
from tests.support.messages import user
from tests.support.provider import Reply, default_answer, prompt_of
from tests.support.service import Manual
from tests.support.waiting import eventually
from tests.tenants.helpers import add_tenant


def begin(run, tenant, count, *, name="s"):
    for n in range(count):
        ask = user(f"Plan the trip {n} of {tenant}")
        run.wire.send(f"{name}{n}", "turn", messages=[ask], tenant=tenant, owner=f"owner{n}")
    run.take_in()


@pytest.mark.parametrize(("limited", "other"), [("a", "b"), ("a", "default"), ("default", "b")])
def test_one_tenants_429s_pause_only_that_tenant(manual, database_url, model, limited, other):
    run = manual(database_url, model=model)
    for name in "ab":
        add_tenant(run.wire, name)
    refusal = Reply(status=429, headers={"retry-after": "45"})
    model.respond = lambda x: refusal if f"of {limited}" in prompt_of(x) else default_answer(x)
    begin(run, limited, 5)
    run.run_jobs()
    begin(run, other, 1)
    run.run_jobs()
    assert run.wire.ok("s0", "get", tenant=other)["title_source"] == "llm"
    assert len(model.requests) == 2

    model.respond = default_answer
    run.advance(46)
    run.run_jobs()
    assert run.wire.ok("s4", "get", tenant=limited)["title_source"] == "llm"


def test_one_models_429s_do_not_pause_another_model(manual, model):
    run, refusal = manual(model=model), Reply(status=429, headers={"retry-after": "45"})
    model.respond = lambda x: refusal if x["model"] == "claude-sonnet-4-5" else default_answer(x)
    run.wire.ok("limited0", "configure", settings={"title_model": "claude-sonnet-4-5"})
    for name in ("limited", "s"):
        begin(run, None, 1, name=name)
        run.run_jobs()
    assert [each["model"] for each in model.requests].count("claude-sonnet-4-5") == 1
    assert run.wire.ok("s0", "get")["title_source"] == "llm"


def test_tenants_jobs_take_turns(manual, database_url, model):
    run = manual(database_url, model=model)
    for name, count in (("flood", 30), ("modest", 2)):
        add_tenant(run.wire, name)
        begin(run, name, count)
    for _ in range(4):
        run.run_job("titles")
    assert sum("modest" in prompt_of(each) for each in model.requests) == 2


def test_a_tenant_whose_calls_hang_leaves_slots_free(manual, model):
    run = manual(model=model, concurrency=4)
    for name in ("slow", "other"):
        add_tenant(run.wire, name)
    begin(run, "slow", 8)
    with ThreadPoolExecutor() as pool, model.holding():
        for _ in range(3):
            pool.submit(run.run_job, "titles")
        eventually(lambda: model.in_flight == 3)
        assert not run.run_job("titles")
        begin(run, "other", 1)
        pool.submit(run.run_job, "titles")
        eventually(lambda: model.in_flight == 4)
    assert "of other" in prompt_of(model.requests[-1])


def test_an_event_passes_another_tenants_flood_which_keeps_its_order(manual):
    run = manual(defaults={"titling": False})
    wire, intake = run.wire, Intake(run.service, run.lanes, run.in_flight)
    for name in ("flood", "modest"):
        add_tenant(wire, name)
    sent = [user(str(number)) for number in range(1200)]
    for message in sent:
        wire.send("s", "turn", messages=[message], tenant="flood")
    wire.send("copy", "fork", source="s", tenant="flood")
    token = wire.begin("s", "turn", messages=[user("Hello")], tenant="modest")

    while intake.read(wait=False):
        pass
    while not wire.redis.exists(run.service.keys.reply(token)):
        assert intake.apply(wait=1)
    assert wire.counter("events_applied") < 100

    while intake.read(wait=False) | intake.apply(wait=0.01):
        pass
    first = wire.ok("copy", "get", tenant="flood")
    rest = wire.ok("copy", "get", tenant="flood", cursor=first["next_cursor"])
    assert first["messages"] + rest["messages"] == sent


@pytest.mark.parametrize("real_redis", [True, False])
def test_a_deferred_event_that_another_worker_has_applied_is_passed_over(
    stack, redis_server, tmp_path, real_redis
):
    url = redis_server.url if real_redis else stack.enter_context(loopback_redis(0, "dummy"))
    run = stack.enter_context(Manual(url, f"sqlite:///{tmp_path}/db", defaults={"titling": False}))
    wire, intake = run.wire, Intake(run.service, run.lanes, run.in_flight)
    add_tenant(wire, "flood")
    for number in range(100):
        wire.send("s", "turn", messages=[user(str(number))], tenant="flood")
    assert intake.read(wait=False)
    lane = run.service.keys.lane(wire.lane("s"))
    wire.redis.xdel(lane, wire.redis.xrange(lane)[90][0])
    while intake.read(wait=False) | intake.apply(wait=0.01):
        pass
    stored = wire.ok("s", "get", tenant="flood")["messages"]
    assert stored == [user(str(number)) for number in range(100) if number != 90]
