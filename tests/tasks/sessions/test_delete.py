"""Promise: a delete leaves none of a session's text, in any table or in Redis."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from offturn.store import tables
from offturn.tasks.config import DAY
from offturn.tasks.jobs import sweep
from tests.support.model_server import Answer, ModelServer, titled
from tests.support.waiting import eventually
from tests.support.wire import assistant, user
from tests.tasks.context.chat import OpenAI, exchanges, records


def everything_stored(run):
    with run.service.database.read() as tx:
        rows = [tx.execute(select(table)).all() for table in tables.metadata.sorted_tables]
    redis = run.wire.redis
    read = {
        b"string": redis.get,
        b"hash": redis.hgetall,
        b"stream": redis.xrange,
        b"list": lambda key: redis.lrange(key, 0, -1),
        b"zset": lambda key: redis.zrange(key, 0, -1),
        b"none": lambda _: None,
    }
    values = [read[redis.type(key)](key) for key in redis.scan_iter(f"{run.wire.prefix}:*")]
    return repr([[tuple(row) for table in rows for row in table], values]).lower()


def tables_of_sessions():
    return [table for table in tables.metadata.sorted_tables if "session" in table.c]


def tables_with_rows(run):
    with run.service.database.read() as tx:
        return {each.name for each in tables_of_sessions() if tx.execute(select(each)).first()}


@pytest.mark.parametrize("how", ["delete", "delete_all"])
def test_a_session_that_has_used_every_table_leaves_no_text(manual, database_url, stack, how):
    model = stack.enter_context(ModelServer(lambda _: Answer("zanzibar", status=400)))
    run = manual(database_url, model=model, defaults={"context_window": 3000, "retrieval": True})
    wire, call = run.wire, OpenAI.call("zanzibar")
    history = [user("Plan Zanzibar"), *exchanges(12), user("zanzibar"), call]
    history += OpenAI.results(zanzibar=records(60).replace("north", "zanzibar"))
    tools = [{"name": "zanzibar", "input_schema": {"type": "object"}}]
    wire.ok("s", "claim", key="a" * 16, owner="o")
    wire.ok("s", "sync", messages=history, system="zanzibar", tools=tools, owner="o")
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
    assert "zanzibar" not in everything_stored(run)


def test_delete_leaves_no_text_and_nothing_undoes_it(manual, database_url, stack):
    model = stack.enter_context(ModelServer(lambda _: titled("Zanzibar by ferry")))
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
        assert "zanzibar" in everything_stored(run)
        wire.ok("s", "delete", id="delete")
    run.run_jobs()
    wire.reply(waiting)
    assert wire.ask("s", "turn", **first, system="zanzibar", route=route, owner="zanzibar")["ok"]
    assert wire.refused("s", "rewind", id="undo")["code"] == "not_found"
    assert wire.refused("s", "get")["code"] == "not_found"
    run.advance(5)
    assert "zanzibar" not in everything_stored(run)
    with run.service.database.read() as tx:
        assert not tx.execute(select(tables.refusals.c.body)).scalar()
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
    list(sweep.chores(keeping.service))
    assert len(keeping.wire.ok("", "list")["sessions"]) == 2
    retiring.advance(31 * DAY)
    list(sweep.chores(retiring.service))
    assert [each["session"] for each in keeping.wire.ok("", "list")["sessions"]] == ["busy"]
