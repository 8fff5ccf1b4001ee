"""`offturn tenants`, against the embedded service."""

import io
import sys

import pytest

from offturn.tenancy import is_tenant_token, token_hash
from tests.support.messages import user
from tests.support.provider import Provider
from tests.support.waiting import eventually


@pytest.fixture
def service(running, monkeypatch):
    started = running(secret_key="dummy-secret")
    monkeypatch.setenv("OFFTURN_REDIS_URL", started.url)
    monkeypatch.setenv("OFFTURN_TENANT", "ignored")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\xef\xbb\xbfdummy-key\r\n")))
    return started


def test_a_tenants_life_from_add_to_remove(offturn, service, stack):
    model, wire = stack.enter_context(Provider()), service.wire

    def tenant_of(token):
        return wire.redis.hget(service.service.keys.tenant_tokens, token_hash(token))

    (token,) = offturn("tenants", "add", "acme").out.splitlines()
    assert is_tenant_token(token)
    assert tenant_of(token) == b"acme"
    assert offturn("tenants", "add", "acme").err == "That tenant exists.\n"

    options = "--budget", 20, "--provider", "anthropic", "--base-url", model.url, "--key"
    assert offturn("tenants", "set", "acme", "title_style=task", "echo=true", *options).code == 0
    wire.ok("s", "turn", messages=[user("Plan a trip to Oslo")], tenant="acme")
    eventually(lambda: model.headers)
    assert "dummy-key" in str(model.headers[0])
    assert "$20.00" in offturn("tenants", "list").out

    offturn("tenants", "set", "acme", "--unset", "provider", "--unset", "echo")
    (listed,) = offturn("tenants", "list", "--json").json["tenants"]
    assert (listed["settings"], listed["has_key"]) == ({"title_style": "task"}, False)

    rotated = offturn("tenants", "rotate", "acme").out.strip()
    assert (tenant_of(token), tenant_of(rotated)) == (None, b"acme")

    assert offturn("tenants", "remove", "acme").code == 0
    assert offturn("tenants", "list").out == "No tenants.\n"
    offturn("tenants", "add", "acme")
    assert wire.refused("s", "get", tenant="acme")["code"] == "not_found"


def test_a_key_needs_the_workers_secret(offturn, running, monkeypatch):
    monkeypatch.setenv("OFFTURN_REDIS_URL", running().url)
    offturn("tenants", "add", "acme")
    ran = offturn("tenants", "set", "acme", "--provider", "anthropic", "--key")
    assert "OFFTURN_SECRET_KEY" in ran.err
