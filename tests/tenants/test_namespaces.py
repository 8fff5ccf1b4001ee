"""Promise: no event lets a tenant read or change another's data, or learn that it exists."""

import json
import re
from typing import get_args

import pytest
from pydantic import BaseModel

from offturn.keys import Keys
from offturn.store import dead_letters
from offturn.tasks import handlers
from offturn.tasks.operations.manual_retry import retry_event
from offturn.tasks.tenants.namespaces import ID_FIELDS, NESTED_FIELDS
from offturn.tenancy import qualify
from offturn.wire.events import EVENTS
from offturn.wire.replies import REPLIES
from offturn.workers.api.examples import EXAMPLES
from tests.support.messages import assistant, user
from tests.tenants.helpers import add_tenant, in_sql, places_with

FOR_TENANTS = [kind for kind, model in EVENTS.items() if not model.operator_only]
OTHER_IDS = {
    *("id", "reply_to", "cursor", "context_id", "message_id", "ref", "after", "upto"),
    *("model", "author", "message_ids"),
}
"""The fields of the type `Id` that name neither a session nor an owner."""
UNSCOPED = [
    ("list", {}),
    ("list", {"search": "chat", "search_ids": True}),
    ("search", {"query": "payroll Oslo", "all_owners": True}),
    *(("costs", {"by": by}) for by in ("tenant", "owner", "session", "model", "day")),
]
KEY, PROXY = "a" * 16, {"session": "chat-3", "owner": "user-7"}
BY_NAME = {"end_user": KEY, "proofs": [KEY], "system": KEY, "has_replies": True}
BY_HISTORY = {
    "system": KEY,
    "under_way": KEY,
    "continues": [KEY],
    "branches": [KEY],
    "is_distinctive": True,
}
PROXIED = [
    ("claim", {**PROXY, "by": BY_HISTORY}),
    ("claim", {**PROXY, "by": BY_NAME}),
    ("bookmark", {**PROXY, "claimed": "chat-3", "keys": [KEY]}),
]
_VARYING = re.compile(r"\d{10}\.\d+|chat-[0-9a-f]{16}|~[0-9a-f]{10}")


def plant(run, tenant):
    """Gives a tenant private data under every id that the examples use."""
    usage = {"input_tokens": 987_654, "output_tokens": 7}
    history = [user("Plan a trip to Oslo with the payroll"), assistant("The payroll is 123")]
    shared = {"tenant": tenant, "owner": "user-7"}
    for session in ("chat-1", "chat-2", "chat-3"):
        run.wire.ok(session, "turn", id="1", messages=history, usage=usage, **shared)
        run.wire.ok(session, "search", query="payroll", **shared)
    run.wire.ok("chat-1", "rename", title="Oslo in May", **shared)
    for kind, fields in PROXIED:
        run.wire.ok(type=kind, tenant=tenant, **fields)


def play(run, tenant):
    """Sends every event, both to an empty namespace and to a filled one.

    It returns the replies, without their times and random ids.
    """

    def examples(kinds):
        return [(kind, EXAMPLES[kind]) for kind in EXAMPLES if kind in kinds]

    assert EXAMPLES.keys() >= set(FOR_TENANTS) - {"claim", "bookmark"}
    deletes = {"delete", "delete_all"}
    events = [
        *examples({kind for kind in FOR_TENANTS if not EVENTS[kind].changes}),
        *UNSCOPED,
        *examples({"erase", "edit", "fork", *deletes}),
        *examples(set(FOR_TENANTS) - deletes),
        *UNSCOPED,
        *PROXIED,
        *examples(deletes),
    ]
    replies = []
    for number, (kind, fields) in enumerate(events, 1):
        event = {"session": None, **fields, "id": str(number), "tenant": tenant}
        token = run.wire.begin(type=kind, **event)
        run.run_jobs()
        replies.append((kind, _VARYING.sub("", json.dumps(run.wire.reply(token)))))
    return replies


def owned(run, tenant):
    exports = [run.wire.ok(f"chat-{n}", "export", tenant=tenant) for n in (1, 2, 3)]
    stream = run.wire.redis.xrange(Keys(run.wire.prefix, tenant).updates)
    return exports, stream, run.wire.ok(None, "costs", tenant=tenant, by="owner")


@pytest.mark.parametrize(("caller", "others"), [("b", ["a", "default"]), ("default", ["a"])])
def test_every_event_answers_as_if_there_were_no_other_tenant(manual, database_url, caller, others):
    alone, shared = manual(), manual(database_url)
    for run, name in ((alone, "b"), (shared, "a"), (shared, "b")):
        add_tenant(run.wire, name)
    for other in others:
        plant(shared, other)
    before = [owned(shared, other) for other in others]

    assert play(shared, caller) == play(alone, caller)
    assert [owned(shared, other) for other in others] == before


def test_a_tenant_gets_the_replies_that_the_default_one_does(manual):
    run = manual()
    add_tenant(run.wire, "acme")
    own = [(kind, re.sub('"acme"', "null", text)) for kind, text in play(run, "acme")]
    usual = [(kind, re.sub('"default"', "null", text)) for kind, text in play(run, "default")]
    assert own == usual


def test_every_id_in_an_event_is_qualified_or_known_to_need_no_tenant():
    for model in EVENTS.values():
        for name, field in model.model_fields.items():
            if "_as_id" in repr(field) and name not in ("tenant", "name"):
                assert name in ID_FIELDS | OTHER_IDS, f"{model.__name__}.{name}"


def test_every_id_within_a_reply_is_made_plain():
    def models_in(annotation):
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            yield annotation
        for each in get_args(annotation):
            yield from models_in(each)

    def holds_ids(model):
        found = False
        for name, field in model.model_fields.items():
            if any(list(map(holds_ids, models_in(field.annotation)))):
                assert name in NESTED_FIELDS, f"{model.__name__}.{name}"
                found = True
        return found or bool(model.model_fields.keys() & ID_FIELDS - {"source"})

    assert sum(map(holds_ids, REPLIES.values())) >= 4


@pytest.mark.parametrize(
    "careless",
    [
        lambda work, _: {"title": work.session("s").title},
        lambda *_: {"sessions": [{"session": "s"}]},
    ],
)
def test_a_handler_that_forgets_tenants_fails_and_tells_nothing(manual, monkeypatch, careless):
    wire = manual().wire
    add_tenant(wire, "acme")
    wire.ok("s", "rename", title="Payroll")
    monkeypatch.setitem(handlers.HANDLERS, "list", careless)
    assert wire.refused(None, "list", tenant="acme")["code"] == "internal"


def test_an_id_that_looks_like_a_tenants_is_only_an_id(manual):
    wire, forged = manual().wire, qualify("a", "s")
    for name in "ab":
        add_tenant(wire, name)
    wire.ok("s", "turn", messages=[user("Payroll")], tenant="a", owner="o")
    for tenant in (None, "b"):
        assert wire.refused(forged, "get", tenant=tenant)["code"] == "not_found"
        assert wire.refused("x", "fork", source=forged, tenant=tenant)["code"] == "not_found"
        assert not wire.ok(None, "list", owner=qualify("a", "o"), tenant=tenant)["sessions"]
        wire.ok(forged, "turn", messages=[user("Mine")], tenant=tenant)
        assert wire.ok(forged, "get", tenant=tenant)["session"] == forged
    assert wire.ok("s", "get", tenant="a")["messages"] == [user("Payroll")]


def test_a_tenants_updates_have_their_own_stream_and_channels(manual):
    wire = manual().wire
    add_tenant(wire, "acme")
    keys = Keys(wire.prefix, "acme")
    with wire.redis.pubsub() as pubsub:
        pubsub.psubscribe(Keys(wire.prefix).channel("*"), keys.channel("*"))
        assert all(pubsub.get_message(timeout=5) for _ in range(2))
        wire.ok("s", "rename", title="Payroll", tenant="acme")
        wire.send("s", "turn", messages="not a list", tenant="acme")
        wire.ok("s", "rename", title="Holiday")
        heard = [pubsub.get_message(timeout=5) for _ in range(3)]
    assert sorted((x["channel"].decode(), json.loads(x["data"])["type"]) for x in heard) == [
        (keys.channel("s"), "rejected"),
        (keys.channel("s"), "title"),
        (Keys(wire.prefix).channel("s"), "title"),
    ]
    assert [each["title"] for each in wire.stream()] == ["Holiday"]
    own = [json.loads(fields[b"update"]) for _, fields in wire.redis.xrange(keys.updates)]
    assert [(each["session"], each["seq"]) for each in own] == [("s", 1), ("s", 2)]


def test_processes_that_cache_text_hear_of_each_session_that_loses_some(manual):
    run = manual()
    add_tenant(run.wire, "acme")
    for session in "abc":
        run.wire.ok(session, "turn", messages=[user("Payroll")], tenant="acme")
    with run.wire.redis.pubsub() as pubsub:
        pubsub.subscribe(run.service.keys.forgotten)
        pubsub.get_message(timeout=5)
        run.wire.ok("b", "erase", message_ids=["m1"], tenant="acme")
        run.wire.ok("a", "delete", tenant="acme")
        run.wire.ok(None, "tenant_remove", name="acme")
        run.run_jobs()
        heard = [pubsub.get_message(timeout=5)["data"].decode() for _ in range(5)]
    assert heard[:2] + sorted(heard[2:]) == [qualify("acme", each) for each in "baabc"]


def test_a_tenants_subscribers_learn_of_a_loss_of_redis(manual):
    run = manual()
    add_tenant(run.wire, "acme")
    run.wire.ok("s", "rename", title="Payroll", tenant="acme")
    run.wire.redis.delete(run.service.keys.publications)
    run.service.relay.check_for_loss()
    assert run.wire.redis.exists(Keys(run.wire.prefix, "acme").trimmed)


@pytest.mark.parametrize(("tenant", "code"), [("nobody", "not_found"), ("a:b", "invalid")])
def test_an_event_for_no_tenant_is_refused_and_begins_nothing(manual, tenant, code):
    run = manual()
    assert run.wire.refused("s", "turn", messages=[user("Payroll")], tenant=tenant)["code"] == code
    assert in_sql(run)["sessions"] == "[]"


def test_an_event_sent_before_its_tenant_was_added_can_be_retried(manual):
    run = manual()
    run.wire.send("s", "turn", messages=[user("Payroll")], tenant="acme")
    add_tenant(run.wire, "other")
    add_tenant(run.wire, "acme")
    with run.service.database.read() as tx:
        (letter,) = dead_letters.newest(tx, limit=5, body_bytes=1)
    retry_event(run.service, letter.id)
    assert run.wire.ok("s", "get", tenant="acme")["messages"] == [user("Payroll")]


def test_removing_a_tenant_takes_only_its_data_and_its_late_events(manual, database_url):
    run = manual(database_url)
    for name in ("acme", "acme2"):
        add_tenant(run.wire, name)
    for tenant in ("acme2", "default"):
        plant(run, tenant)
    before = [owned(run, tenant) for tenant in ("acme2", "default")]
    run.wire.ok("s", "turn", messages=[user("Zanzibar")], tenant="acme", owner="zanzibar")
    run.wire.send(None, "turn", messages=[user("Zanzibar")], tenant="acme")
    run.take_in()
    run.wire.ok(None, "tenant_remove", name="acme")
    for _ in ("while it is being removed", "afterwards"):
        run.wire.send("s", "turn", messages=[user("Zanzibar")], tenant="acme")
        run.run_jobs()
    run.advance(0)
    assert not places_with(run, "zanzibar")
    assert [owned(run, tenant) for tenant in ("acme2", "default")] == before


def test_only_the_operator_manages_tenants(manual):
    wire = manual().wire
    add_tenant(wire, "acme")
    for kind in EVENTS.keys() - FOR_TENANTS:
        assert "operator" in wire.refused(None, kind, name="acme", tenant="acme")["message"]
