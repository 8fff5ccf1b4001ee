"""Reading, listing and configuring sessions."""

import pytest

from offturn.tasks.jobs import scheduler
from tests.support.messages import assistant, user


def test_messages_come_in_pages_bounded_by_count_and_bytes(manual, database_url):
    wire = manual(database_url, page_size=4, page_bytes=2000).wire
    sent = [user(f"Short {n}") for n in range(5)] + [user("x" * 3000), user("Last")]
    wire.ok("s", "turn", messages=sent)
    pages = [wire.ok("s", "get", limit=100)]
    while pages[-1]["next_cursor"]:
        pages.append(wire.ok("s", "get", cursor=pages[-1]["next_cursor"]))
    assert [page["messages"] for page in pages] == [sent[:4], sent[4:5], sent[5:6], sent[6:]]
    assert wire.refused("s", "get", cursor="nonsense")["code"] == "invalid"


def test_another_history_undoes_the_first_and_export_keeps_it(manual):
    wire = manual().wire
    wire.ok("s", "turn", messages=[user("Old"), assistant("Reply")], system="Be brief")
    assert wire.ok("s", "turn", messages=[], system="Be brief")["revision"] == 1
    assert wire.ok("s", "sync", messages=[user("New")])["undone"] == 2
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


def test_the_update_stream_and_its_index_are_trimmed_by_age(manual):
    run = manual()
    run.wire.ok("s", "rename", title="One")
    list(scheduler.periodic_tasks(run.service))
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
