"""Tenants' tokens, settings, retention, providers and budgets."""

import asyncio

import pytest

from offturn.errors import Unavailable
from offturn.tasks.config import DAY
from offturn.tasks.jobs import scheduler
from offturn.tasks.tenants import sealing
from offturn.tenancy import TenantTokens, new_token, token_hash
from tests.support.messages import user
from tests.support.provider import Provider, Reply, default_answer
from tests.tasks.context.chat import exchanges
from tests.tenants.helpers import add_tenant, places_with

SECRET = "dummy-secret"


def tenant_of(run, token):
    async def hget(key, field):
        return run.wire.redis.hget(key, field)

    return asyncio.run(TenantTokens(run.service.keys, hget).tenant_of(token))


def title_source(run, session, tenant):
    run.wire.ok(session, "turn", messages=[user(f"Plan the trip of {session}")], tenant=tenant)
    run.run_jobs()
    return run.wire.ok(session, "get", tenant=tenant)["title_source"]


def test_a_token_works_until_it_is_rotated_or_its_tenant_removed(manual, database_url):
    run = manual(database_url)
    first, second, third = add_tenant(run.wire, "acme"), new_token(), new_token()
    assert (tenant_of(run, first), tenant_of(run, second)) == ("acme", None)
    assert not places_with(run, first.lower())

    run.wire.ok(None, "tenant_set", name="acme", token_hash=token_hash(second))
    assert (tenant_of(run, first), tenant_of(run, second)) == (None, "acme")

    run.wire.ok(None, "tenant_set", name="acme", token_hash=token_hash(third), grace_seconds=60)
    assert tenant_of(run, second) == tenant_of(run, third) == "acme"
    run.advance(61)
    assert tenant_of(run, second) is None

    run.wire.ok(None, "tenant_remove", name="acme")
    assert tenant_of(run, third) is None
    assert run.wire.refused("s", "turn", messages=[], tenant="acme")["code"] == "not_found"


def test_tokens_outlast_a_loss_of_redis(manual):
    run = manual()
    token = add_tenant(run.wire, "acme")
    run.wire.redis.delete(run.service.keys.tenant_tokens)
    with pytest.raises(Unavailable):
        tenant_of(run, token)
    run.advance(0)
    assert tenant_of(run, token) == "acme"


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"create": True}, "conflict"),
        ({"name": "Default", "create": True}, "invalid"),
        ({"name": "two words", "create": True}, "invalid"),
        ({"name": "other"}, "not_found"),
        ({"settings": {"no_such": 1}}, "invalid"),
        ({"provider": "anthropic"}, "invalid"),
        ({"provider": "openai"}, "invalid"),
        ({"provider": "openai", "base_url": "http://ana:password@127.0.0.1"}, "invalid"),
        ({"provider": "anthropic", "sealed_key": "plain-key"}, "invalid"),
        ({"monthly_budget": 5, "settings": {"title_model": "unpriced"}}, "invalid"),
    ],
)
def test_a_wrong_change_is_refused_whole(manual, fields, code):
    wire = manual(secret_key=SECRET).wire
    add_tenant(wire, "acme")
    before = wire.ok(None, "tenant_list")
    assert wire.refused(None, "tenant_set", **{"name": "acme", **fields})["code"] == code
    assert wire.ok(None, "tenant_list") == before


def test_a_tenants_settings_lie_between_the_deployments_and_the_sessions(manual):
    wire = manual(defaults={"context_window": 50_000, "title_style": "task"}).wire
    add_tenant(wire, "acme", settings={"context_window": 20_000})

    def settings(session, tenant, **own):
        found = wire.ok(session, "configure", settings=own, tenant=tenant)["settings"]
        return found["context_window"], found["title_style"]

    assert settings("s", None) == (50_000, "task")
    assert settings("s", "acme") == (20_000, "task")
    assert settings("own", "acme", context_window=9000) == (9000, "task")
    assert wire.ok("s", "export", tenant="acme")["defaults"]["context_window"] == 20_000
    wire.ok(None, "tenant_set", name="acme", settings={"context_window": None})
    assert settings("s", "acme") == (50_000, "task")


def test_a_tenants_retention_outranks_the_deployments(manual, database_url):
    run = manual(database_url, session_retention_days=10)
    for name, days in (("short", 1), ("usual", None), ("long", 30)):
        add_tenant(run.wire, name, retention_days=days)
    tenants = ["short", "default", "usual", "long"]
    for tenant in tenants:
        run.wire.ok("s", "rename", title="Trip", tenant=tenant)
    for days, kept in ((2, tenants[1:]), (9, tenants[3:]), (20, [])):
        run.advance(days * DAY)
        list(scheduler.periodic_tasks(run.service))
        assert [each for each in tenants if run.wire.ask("s", "get", tenant=each)["ok"]] == kept


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_tenants_calls_go_to_its_own_provider_with_its_own_key(manual, model, stack, provider):
    own, run = stack.enter_context(Provider()), manual(model=model, secret_key=SECRET)
    add_tenant(run.wire, "acme", provider=provider, base_url=own.url, key="dummy-acme-key")
    add_tenant(run.wire, "other")
    assert [title_source(run, "s", each) for each in ("acme", "other", None)] == ["llm"] * 3
    assert (len(own.requests), len(model.requests)) == (1, 2)
    assert "dummy-acme-key" in str(dict(own.headers[0]))
    assert "dummy-acme-key" not in str(list(map(dict, model.headers)))
    assert not places_with(run, "dummy-acme-key")


def test_a_tenant_has_titles_and_summaries_where_the_deployment_has_no_model(manual, model):
    run = manual(secret_key=SECRET)
    add_tenant(run.wire, "acme", provider="anthropic", base_url=model.url, key="dummy-acme-key")
    assert [title_source(run, "s", each) for each in ("acme", None)] == ["llm", "derived"]
    assert compaction_source(run, "acme") == "llm"


def test_a_key_opens_only_with_its_secret_and_for_its_tenant():
    sealed = sealing.seal("dummy-key", sealing.public_key(SECRET), tenant="a")
    assert sealing.unseal(sealed, SECRET, tenant="a") == "dummy-key"
    assert sealing.unseal(sealed, SECRET, tenant="b") is None
    assert sealing.unseal(sealed, "another secret", tenant="a") is None


def test_a_worker_with_the_wrong_secret_never_uses_the_deployments_key(manual, model, tmp_path):
    database_url = f"sqlite:///{tmp_path}/shared.db"
    first = manual(database_url, secret_key=SECRET)
    add_tenant(first.wire, "acme", provider="anthropic", base_url=model.url, key="dummy-acme-key")
    second = manual(database_url, model=model, secret_key="another secret")
    assert title_source(second, "s", "acme") == "derived"
    assert not model.requests


def compaction_source(run, tenant):
    run.wire.ok("long", "turn", messages=exchanges(30), tenant=tenant)
    waiting = run.wire.begin("long", "compact", tenant=tenant)
    run.run_jobs()
    return run.wire.reply(waiting)["source"]


def test_past_its_budget_a_tenant_gets_derived_titles_and_digests(manual, database_url, model):
    run = manual(database_url, model=model, model_input_price=1, model_output_price=1)
    model.respond = lambda body: Reply(default_answer(body), input_tokens=600_000)
    add_tenant(run.wire, "acme", monthly_budget=1)
    assert [title_source(run, each, "acme") for each in "abc"] == ["llm", "llm", "derived"]
    assert compaction_source(run, "acme") == "digest"
    assert len(model.requests) == 2
    assert title_source(run, "a", None) == "llm"
    assert run.wire.ok(None, "tenant_list")["tenants"][0]["spent"] == pytest.approx(1.2, abs=0.01)

    run.advance(31 * DAY)
    assert title_source(run, "d", "acme") == "llm"


def test_jobs_that_wait_do_not_overrun_the_budget(manual, model):
    run = manual(model=model, model_input_price=1, model_output_price=1)
    model.respond = lambda body: Reply(default_answer(body), input_tokens=2_000_000)
    add_tenant(run.wire, "acme", monthly_budget=1)
    for session in "abc":
        run.wire.ok(session, "turn", messages=[user(f"Plan the trip {session}")], tenant="acme")
    run.run_jobs()
    assert len(model.requests) == 1
    assert not any(run.wire.ok(each, "get", tenant="acme")["pending"] for each in "abc")
