"""Reading, listing, configuring, deleting and retiring sessions."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from offturn.store import tables
from offturn.tasks.config import DAY
from offturn.tasks.jobs import sweep
from tests.support.model_server import ModelServer, titled
from tests.support.waiting import eventually
from tests.support.wire import assistant, user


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


def test_messages_come_in_pages_bounded_by_count_and_bytes(manual, database_url):
    wire = manual(database_url, page_size=4, page_bytes=2000).wire
    sent = [user(f"Short {n}") for n in range(5)] + [user("x" * 3000), user("Last")]
    wire.ok("s", "turn", messages=sent)
    pages = [wire.ok("s", "get", limit=100)]
    while pages[-1]["next_cursor"]:
        pages.append(wire.ok("s", "get", cursor=pages[-1]["next_cursor"]))
    assert [page["messages"] for page in pages] == [sent[:4], sent[4:5], sent[5:6], sent[6:]]
    assert wire.refused("s", "get", cursor="nonsense")["code"] == "invalid"


def test_replace_sets_the_history_aside_and_export_keeps_it(manual):
    wire = manual().wire
    wire.ok("s", "turn", messages=[user("Old"), assistant("Reply")], system="Be brief")
    assert wire.ok("s", "turn", messages=[], system="Be brief")["revision"] == 1
    assert wire.ok("s", "turn", messages=[user("New")], replace=True)["message_ids"] == ["m3"]
    exported = wire.ok("s", "export")
    assert (exported["messages"], exported["turns"]) == ([user("New")], 1)
    assert [each["message"] for each in exported["undone"]] == [user("Old"), assistant("Reply")]


def test_settings_add_up_and_null_restores_a_default(manual):
    wire = manual(defaults={"context_window": 50_000}).wire
    wire.ok("s", "configure", settings={"context_window": 8000, "title_style": "task"})
    now = wire.ok("s", "configure", settings={"context_window": None})["settings"]
    assert (now["context_window"], now["title_style"]) == (50_000, "task")
    for nonsense in (True, "many", -1):
        error = wire.refused("s", "configure", settings={"context_window": nonsense})
        assert error["message"].startswith("settings.context_window: ")
    assert wire.ok("s", "export")["settings"] == {"title_style": "task"}


def test_an_owners_sessions_are_listed_newest_first_in_pages(manual, database_url):
    wire = manual(database_url).wire
    for session in "abcde":
        wire.ok(session, "rename", title=f"Trip {session}", owner="o")
    wire.ok("x", "rename", title="Trip x", owner="another")
    wire.ok("b", "turn", messages=[user("More")])
    wire.ok("d", "delete")
    first = wire.ok("", "list", owner="o", limit=3)
    second = wire.ok("", "list", owner="o", limit=3, cursor=first["next_cursor"])
    assert [each["session"] for each in first["sessions"] + second["sessions"]] == list("beca")
    assert second["next_cursor"] is None
    assert len(wire.ok("", "list")["sessions"]) == 5
    assert wire.refused("", "list", cursor="é")["code"] == "invalid"


@pytest.mark.parametrize(
    ("search", "found"), [("STRASSE", ["a"]), ("%", ["b"]), ("_", []), ("off 50", ["b"])]
)
def test_title_search_ignores_case_and_takes_wildcards_as_text(manual, database_url, search, found):
    wire = manual(database_url).wire
    wire.send("a", "rename", title="Große Straße", owner="o")
    wire.send("b", "rename", title="50% off", owner="o")
    wire.ok("a", "get")
    listed = wire.ok("", "list", owner="o", search=search)["sessions"]
    assert [each["session"] for each in listed] == found


def test_a_session_that_gains_a_route_or_an_owner_announces_its_title(manual, database_url):
    wire = manual(database_url).wire
    wire.ok("a", "turn", messages=[user("Reset router")], owner="o")
    wire.ok("b", "turn", messages=[user("Reset router")])
    wire.ok("b", "turn", messages=[], route={"platform": "discord", "thread_id": 5})
    wire.ok("b", "turn", messages=[], owner="o")
    route = {"platform": "discord", "thread_id": "5"}
    announced = [(each["title"], each.get("route")) for each in wire.updates("b", "title")]
    assert announced == [
        ("Reset router", None),
        ("Reset router", route),
        ("Reset router #2", route),
    ]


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


def test_the_update_stream_and_its_index_are_trimmed_by_age(manual):
    run = manual()
    run.wire.ok("s", "rename", title="One")
    list(sweep.chores(run.service))
    ((newest, _),) = run.wire.redis.xrange(run.service.keys.updates)
    run.service.relay.trim(seconds=-5)
    assert run.wire.stream() == []
    assert not run.wire.redis.exists(run.service.keys.update_index)
    assert run.wire.redis.get(run.service.keys.trimmed) == newest


def test_a_session_may_keep_a_title_that_the_platform_gave_to_another_too(manual, database_url):
    wire = manual(database_url).wire
    wire.ok("a", "rename", title="Oslo", owner="ana")
    wire.ok("b", "rename", title="Oslo", owner="ana", origin="platform")
    assert [wire.ok(session, "rename", title="OSLO")["title"] for session in "ab"] == ["OSLO"] * 2
    assert wire.refused("c", "rename", title="Oslo", owner="ana")["code"] == "title_taken"


def test_a_message_with_nothing_to_see_is_no_turn_and_gives_no_title(manual):
    wire = manual().wire
    wire.ok("s", "turn", messages=[user(text) for text in ("\u202e", "\u2068\u2069", "\xad\x7f")])
    found = wire.ok("s", "get")
    assert (found["title"], found["turns"]) == (None, 0)
