"""Promise: a delete leaves none of a session's text, in any table or in Redis."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from offturn.store import sessions, tables
from offturn.tasks.config import DAY
from offturn.tasks.jobs import scheduler
from offturn.tasks.unit_of_work import transact
from tests.support.messages import OpenAI, assistant, user
from tests.support.provider import Provider, Reply, titled
from tests.support.waiting import eventually
from tests.tasks.context.chat import exchanges, records
from tests.tenants.helpers import places_with


def tables_of_sessions():
    return [table for table in tables.metadata.sorted_tables if "session" in table.c]


def tables_with_rows(run):
    with run.service.database.read() as tx:
        return {each.name for each in tables_of_sessions() if tx.execute(select(each)).first()}


@pytest.mark.parametrize("how", ["delete", "delete_all"])
def test_a_session_that_has_used_every_table_leaves_no_text(manual, database_url, stack, how):
    model = stack.enter_context(Provider(lambda _: Reply("zanzibar", status=400)))
    run = manual(database_url, model=model, defaults={"context_window": 3000, "retrieval": True})
    wire, call = run.wire, OpenAI.call("zanzibar")
    history = [user("Plan Zanzibar"), *exchanges(12), user("zanzibar"), call]
    history += OpenAI.results(zanzibar=records(60).replace("north", "zanzibar"))
    tools = [{"name": "zanzibar", "input_schema": {"type": "object"}}]
    wire.ok("s", "sync", messages=history, system="zanzibar", tools=tools, owner="o")
    wire.ok("s", "bookmark", claimed="s", keys=["a" * 16], owner="o")
    waiting = wire.begin("s", "context", volatile="zanzibar")
    run.run_jobs()
    served, usage = wire.reply(waiting), {"input_tokens": 900, "output_tokens": 9}
    reply = assistant("Zanzibar", meta={"id": "zanzibar", "author": "zanzibar"})
    wire.ok("s", "turn", messages=[reply], usage=usage, context_id=served["context_id"])
    wire.ok("s", "rename", title="Zanzibar")
    assert wire.ok("s", "search", query="zanzibar")["hits"]
    wire.send("s", "turn", messages="zanzibar")
    wire.ok("s", "rewind", keep_ask=True)
    wire.begin("s", "suggest_title")
    run.take_in()
    # A new table fails here until this test fills it, and then below until a delete empties it.
    assert tables_with_rows(run) == {each.name for each in tables_of_sessions()}

    wire.ok("s" if how == "delete" else None, how, owner="o")
    assert tables_with_rows(run) == {"calls", "refusals", "updates"}
    run.advance(5)
    run.wire.redis.delete(*run.wire.redis.keys(run.service.keys.reply("*")))
    assert not places_with(run, "zanzibar")


def test_delete_leaves_no_text_and_nothing_undoes_it(manual, database_url, stack):
    model = stack.enter_context(Provider(lambda _: titled("Zanzibar by ferry")))
    run = manual(database_url, model=model)
    wire = run.wire
    route = {"platform": "discord", "thread_id": "1", "initial_name": "zanzibar"}
    first = {"messages": [user("Plan Zanzibar"), assistant("zanzibar " * 99)] * 6, "id": "first"}
    wire.ok("s", "turn", **first, system="zanzibar", route=route, owner="zanzibar")
    wire.ok("kept", "rename", title="Another session")
    wire.ok("s", "context")
    wire.ok("s", "rewind", id="undo")
    wire.send("s", "turn", messages="zanzibar")
    waiting = wire.begin("s", "compact", focus="zanzibar")
    with ThreadPoolExecutor() as pool, model.holding():
        pool.submit(run.run_job, "titles")
        eventually(lambda: model.in_flight)
        assert places_with(run, "zanzibar")
        wire.ok("s", "delete", id="delete")
    run.run_jobs()
    wire.reply(waiting)
    assert wire.ask("s", "turn", **first, system="zanzibar", route=route, owner="zanzibar")["ok"]
    assert wire.refused("s", "rewind", id="undo")["code"] == "not_found"
    assert wire.refused("s", "get")["code"] == "not_found"
    run.advance(5)
    assert not places_with(run, "zanzibar")
    with run.service.database.read() as tx:
        assert not tx.execute(select(tables.dead_letters.c.body)).scalar()
    assert [each["session"] for each in wire.stream()] == ["kept", "s"]

    wire.ok("s", "turn", messages=[user("Start again")])
    wire.ok("s", "delete", id="delete")
    assert wire.ok("s", "get")["messages"] == [user("Start again")]
    updates = wire.updates("s")
    assert [each["seq"] for each in updates] == list(range(1, len(updates) + 1))
    assert [each["type"] for each in updates[-4:]] == [
        "erased",
        "deleted",
        "title",
        "title.pending",
    ]


def test_text_deleted_in_the_batch_that_brought_it_is_never_published(manual):
    run = manual()
    run.wire.send("s", "turn", messages=[user("Plan Zanzibar")])
    with run.wire.redis.pubsub(ignore_subscribe_messages=True) as pubsub:
        pubsub.subscribe(run.service.keys.channel("s"))
        pubsub.get_message(timeout=5)
        run.wire.ok("s", "delete")
        heard = [json.loads(pubsub.get_message(timeout=5)["data"]) for _ in range(2)]
    assert [each["type"] for each in heard] == ["erased", "deleted"]


def test_idle_sessions_are_deleted_only_when_retention_is_set(manual, database_url):
    keeping, retiring = manual(database_url), manual(database_url, session_retention_days=30)
    for session in ("idle", "busy"):
        keeping.wire.ok(session, "turn", messages=[user("Hello")])
    keeping.advance(31 * DAY)
    keeping.wire.ok("busy", "turn", messages=[user("Again")])
    list(scheduler.periodic_tasks(keeping.service))
    assert len(keeping.wire.ok("", "list")["sessions"]) == 2
    retiring.advance(31 * DAY)
    list(scheduler.periodic_tasks(retiring.service))
    assert [each["session"] for each in keeping.wire.ok("", "list")["sessions"]] == ["busy"]


@pytest.mark.parametrize("how", ["delete", "delete_all"])
def test_a_refused_first_event_goes_too(manual, database_url, how):
    run = manual(database_url)
    run.wire.send("s", "turn", messages="zanzibar", owner="zanzibar")
    run.take_in()
    assert places_with(run, "zanzibar") == ["refusals"]
    run.wire.ok("s" if how == "delete" else None, how, owner="zanzibar")
    assert not places_with(run, "zanzibar")


@pytest.mark.parametrize(
    ("history", "late"),
    [
        ([user("Hello")], {"messages": [assistant("zanzibar")], "owner": "o"}),
        ([user("Hello"), OpenAI.call("c")], {"messages": OpenAI.results(c="zanzibar")}),
        (exchanges(1), {"messages": [assistant("zanzibar")]}),
        (exchanges(1), {"messages": [assistant("zanzibar")], "owner": "o", "usage": {}}),
    ],
)
def test_a_reply_in_flight_does_not_bring_a_session_back(manual, history, late):
    run = manual()
    run.wire.ok("s", "turn", messages=history, owner="o")
    run.wire.ok(None, "delete_all", owner="o")
    run.wire.send("s", "turn", **late)
    assert run.wire.refused("s", "turn", **late)["code"] == "not_found"
    assert run.wire.refused("s", "get")["code"] == "not_found"
    assert not places_with(run, "zanzibar")


@pytest.mark.parametrize("owner", [None, "o"])
def test_a_greeting_begins_a_new_chat_under_a_deleted_id(manual, owner):
    wire = manual().wire
    wire.ok("s", "turn", messages=exchanges(1), owner=owner)
    wire.ok("s", "delete")
    wire.ok("s", "turn", messages=[assistant("How can I help?")], owner=owner)


def test_a_race_for_a_title_leaves_no_words_in_the_servers_log(
    manual, postgres_server, monkeypatch
):
    wire, is_claimed = manual(postgres_server.new_database()).wire, sessions.is_claimed
    wire.ok("first", "turn", messages=[user("Plan Zanzibar")], owner="zanzibar")

    def too_early_to_see_it(*_, **__):
        monkeypatch.setattr(sessions, "is_claimed", is_claimed)
        return False

    monkeypatch.setattr(sessions, "is_claimed", too_early_to_see_it)
    wire.ok("second", "turn", messages=[user("Plan Zanzibar")], owner="zanzibar")
    log = (postgres_server.folder / "log").read_text().lower()
    assert "sessions_by_claim" in log
    assert "zanzibar" not in log


def as_proxied(run, id, **fields):
    """Sets what only the proxy's claim does."""

    def change(work):
        for name, value in fields.items():
            setattr(work.session(id), name, value)

    transact(run.service, change)


def listed(run):
    return sorted(each["session"] for each in run.wire.ok(None, "list")["sessions"])


def test_what_the_proxy_stores_under_one_name_goes_and_moves_together(manual, database_url):
    run = manual(database_url)
    for id, owner in (("chat", "ana"), ("sub-1", "ana"), ("sub-2", "ana"), ("bobs", "bob")):
        run.wire.ok(id, "turn", messages=[user("Hello")], owner=owner)
        as_proxied(run, id, part_of="chat")
    run.wire.ok("fork", "fork", source="chat")
    run.wire.ok("sub-1", "delete")
    run.wire.ok("chat", "configure", new_owner="cy")
    assert run.wire.ok("sub-2", "get")["owner"] == "cy"
    run.wire.ok("chat", "delete")
    assert listed(run) == ["bobs", "fork"]


def test_a_lone_request_goes_after_a_day_unless_somebody_names_it(manual, database_url):
    run = manual(database_url)
    for id in ("lone", "renamed"):
        run.wire.ok(id, "turn", messages=[user("Hello")])
        as_proxied(run, id, provisional=True)
    run.wire.ok("renamed", "rename", title="Keep")
    for kept in (["lone", "renamed"], ["renamed"]):
        run.advance(0.6 * DAY)
        list(scheduler.periodic_tasks(run.service))
        assert listed(run) == kept
