"""A tenant's token opens that tenant's events and updates, and nothing else, while it lasts."""

import pytest

from offturn.tenancy import new_token, token_hash
from offturn.wire.events import EVENTS
from tests.support.waiting import eventually
from tests.workers.api.rig import Stream, bearer, connect, refusal


@pytest.fixture(scope="module")
def tokens(shared):
    made = {name: shared.add_tenant(name) for name in ("acme", "beta")}
    for token in made.values():
        eventually(lambda token=token: shared.event("list", headers=bearer(token)).is_success)
    return made


def test_the_token_chooses_the_tenant_and_only_the_operator_may_name_another(shared, tokens):
    acme = bearer(tokens["acme"])
    shared.ok("rename", "ticket", title="Acme's", headers=acme)
    assert refusal(shared.event("get", "ticket")) == (404, "not_found")
    assert refusal(shared.event("get", "ticket", headers=bearer(tokens["beta"])))[0] == 404
    assert shared.ok("get", "ticket", tenant="acme")["title"] == "Acme's"
    assert shared.ok("get", "ticket", tenant="acme", headers=acme)["title"] == "Acme's"
    for tenant in ("beta", "default", "nobody", "", ["acme"]):
        for route in ("/v1/events/list", "/shown/list"):
            response = shared.post(route, json={"tenant": tenant}, headers=acme)
            assert refusal(response) == (403, "forbidden")
    assert refusal(shared.get("/v1/updates?tenant=beta", headers=acme)) == (403, "forbidden")


def test_every_other_route_and_the_operators_events_are_forbidden(shared, tokens):
    acme, document = bearer(tokens["acme"]), shared.get("/v1/openapi.json").json()
    allowed = {f"/v1/events/{kind}" for kind, model in EVENTS.items() if not model.operator_only}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            if path not in {*allowed, "/v1/updates"} and "security" not in operation:
                response = shared.client.request(method, path.format(id="1"), headers=acme)
                assert refusal(response) == (403, "forbidden"), path
    assert refusal(shared.post("/shown/tenant_list", headers=acme)) == (403, "forbidden")
    assert refusal(shared.get("/a-route-of-tomorrow", headers=acme)) == (403, "forbidden")
    assert shared.get("/healthz", headers=acme).json() == {"healthy": True}


def test_each_tenant_has_its_own_costs_and_the_operator_sees_them_all(shared, tokens):
    for power, headers in enumerate([None, *map(bearer, tokens.values())]):
        shared.ok("bill", owner="ann", usage={"input_tokens": 10**power}, headers=headers)

    def groups(by, **options):
        found = shared.ok("costs", None, by=by, **options)["groups"]
        return [(each["key"], each["tenant"], each["input_tokens"]) for each in found]

    assert groups("tenant") == [("beta", None, 100), ("acme", None, 10), ("default", None, 1)]
    assert groups("owner") == [("ann", "beta", 100), ("ann", "acme", 10), ("ann", None, 1)]
    assert groups("session", headers=bearer(tokens["acme"])) == [("s", "acme", 10)]
    assert groups("owner", tenant="default") == groups("owner", owner="ann") == [("ann", None, 1)]


@pytest.mark.parametrize("which", [{"session": "same"}, {}])
def test_a_stream_has_only_its_tenants_updates(shared, tokens, stack, which):
    clients = [stack.enter_context(connect(shared.url, token)) for token in tokens.values()]
    streams = [stack.enter_context(Stream(each, **which)) for each in clients]
    streams += [shared.stream(**which), shared.stream(tenant="beta", **which)]
    for round in "12":
        for tenant in (*tokens, "default"):
            shared.ok("rename", "same", title=f"{tenant} {round} {len(which)}", tenant=tenant)
    for stream, tenant in zip(streams, ("acme", "beta", "default", "beta"), strict=True):
        assert stream.titles(2) == [f"{tenant} {round} {len(which)}" for round in "12"]


def test_an_open_stream_ends_with_its_token(shared, stack):
    client = stack.enter_context(connect(shared.url, shared.add_tenant("rotated")))
    eventually(lambda: client.post("/v1/events/list").is_success)
    stream = stack.enter_context(Stream(client))
    shared.ok("tenant_set", None, name="rotated", token_hash=token_hash(new_token()))
    eventually(lambda: client.post("/v1/events/list").status_code == 401)
    shared.ok("rename", title="After", tenant="rotated")
    assert set(stream.lines) <= {"", ":"}
