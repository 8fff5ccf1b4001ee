"""Promise: `sync` stores only what is new in a history, and undoes what has left it."""

import json

import pytest
from sqlalchemy import event as sql_event

from tests.support.messages import assistant, user

MARK = {"cache_control": {"type": "ephemeral"}}


@pytest.fixture
def wire(manual):
    return manual().wire


def chat(turns):
    return [each for n in range(turns) for each in (user(f"Ask {n}"), assistant(f"Answer {n}"))]


def counts(reply):
    return reply["kept"], reply["undone"], reply["added"]


def call(arguments):
    function = {"name": "weather", "arguments": arguments}
    return assistant(None, tool_calls=[{"id": "c1", "type": "function", "function": function}])


def test_a_history_grows_is_repeated_edited_and_emptied(manual, database_url):
    wire, history = manual(database_url).wire, chat(3)
    assert counts(wire.ok("s", "sync", messages=history[:1])) == (0, 0, 1)
    grown = wire.ok("s", "sync", messages=history)
    assert (counts(grown), grown["revision"]) == ((1, 0, 5), 2)
    again = wire.ok("s", "sync", messages=history)
    assert (counts(again), again["revision"]) == ((6, 0, 0), 2)

    edited = [*history[:2], user("Something else")]
    reply = wire.ok("s", "sync", messages=edited)
    assert (counts(reply), reply["revision"]) == ((2, 4, 1), 3)
    stored = wire.ok("s", "export")
    assert (stored["messages"], stored["turns"]) == (edited, 2)
    assert [each["message"] for each in stored["undone"]] == history[2:]
    assert [each["turns_undone"] for each in wire.updates("s", "rewound")] == [2]

    assert counts(wire.ok("s", "sync", messages=history)) == (2, 1, 4)
    assert counts(wire.ok("s", "sync", messages=[])) == (0, 6, 0)


@pytest.mark.parametrize("first", ["turn", "sync"])
def test_it_sees_through_what_callers_change_on_the_way(wire, first):
    result = {"role": "tool", "tool_call_id": "c1", "content": "Rain"}
    sent = [user("Weather?", meta={"id": 1}), call('{"city": "Oslo", "days": 2}'), result]
    wire.ok("s", first, messages=sent)
    rewritten = [
        {"content": [{"text": "Weather?", "type": "text", **MARK}], "name": None, "role": "user"},
        call('{"days":2,"city":"Oslo"}') | {"content": "", "refusal": None},
        result,
    ]
    assert counts(wire.ok("s", "sync", messages=rewritten)) == (3, 0, 0)
    assert wire.ok("s", "get")["messages"] == sent
    rewritten[1] = call('{"days":3,"city":"Oslo"}')
    assert counts(wire.ok("s", "sync", messages=rewritten)) == (1, 2, 2)


def test_an_edit_far_back_keeps_what_the_history_keeps(wire):
    history = chat(100)
    wire.ok("s", "sync", messages=history)
    history[10] = user("Changed")
    assert counts(wire.ok("s", "sync", messages=history)) == (199, 1, 1)
    assert counts(wire.ok("s", "sync", messages=[*history[:10], user("Anew")])) == (10, 190, 1)


def test_after_continues_a_history_only_while_the_session_has_it(wire):
    history = chat(3)
    first = wire.ok("s", "sync", messages=history[:2], system="Be brief.")["history_id"]
    second = wire.ok("s", "sync", messages=history[2:], after=first)
    assert counts(second) == (2, 0, 4)
    assert wire.ok("s", "sync", messages=history)["history_id"] == second["history_id"]

    wire.ok("s", "rewind")
    assert wire.refused("s", "sync", messages=[], after=second["history_id"])["code"] == "conflict"
    assert counts(wire.ok("s", "sync", messages=[user("Other")], after=first)) == (2, 2, 1)

    wire.ok("s", "turn", system="Be thorough.")
    assert wire.refused("s", "sync", messages=[], after=first)["code"] == "conflict"
    assert wire.ok("s", "sync", messages=[], after=first, system="Be brief.")["kept"] == 2
    assert wire.refused("s", "sync", messages=[], after="nonsense")["code"] == "invalid"
    assert wire.refused("other", "sync", messages=[], after=first, system="x")["code"] == "conflict"
    assert wire.refused("other", "get")["code"] == "not_found"


def test_adding_to_a_long_history_reads_no_message(manual):
    worker, history, statements = manual(), chat(300), []
    worker.wire.ok("s", "sync", messages=history)
    engine = worker.service.database.engine
    sql_event.listen(engine, "before_cursor_execute", lambda *args: statements.append(args[2]))
    assert counts(worker.wire.ok("s", "sync", messages=[*history, user("More")])) == (600, 0, 1)
    worker.wire.ok("s", "turn", messages=[assistant("Yes")])
    longer = [*history, user("More"), assistant("Yes"), user("And?")]
    assert counts(worker.wire.ok("s", "sync", messages=longer)) == (602, 0, 1)
    assert any("INTO prefixes" in each for each in statements)
    assert not any("FROM prefixes" in each for each in statements)
    assert not any("FROM messages" in each for each in statements)


def test_an_edited_first_ask_gives_a_new_title(wire):
    wire.ok("s", "sync", messages=[user("Plan a trip to Oslo")])
    wire.ok("s", "sync", messages=[user("Plan a trip to Oslo"), assistant("When?")])
    wire.ok("s", "sync", messages=[user("Plan a trip to Oslo"), assistant("For how long?")])
    wire.ok("s", "sync", messages=[user("Plan a trip to Rome")])
    titles = [each["title"] for each in wire.updates("s", "title")]
    assert titles == ["Plan a trip to Oslo", "Plan a trip to Rome"]


def test_a_turn_with_replace_is_refused_by_name(wire):
    refusal = wire.refused("s", "turn", messages=chat(1), replace=True)
    assert refusal["code"] == "invalid"
    assert "replace" in refusal["message"]
    assert "sync" in refusal["message"]
    wire.ok("s", "turn", messages=chat(1), replace=False)


def test_only_the_current_prompt_and_tools_are_kept(manual):
    worker = manual()
    for n in range(5):
        worker.wire.ok("s", "sync", messages=chat(1), system=f"Day {n}", tools=[{"name": f"t{n}"}])
    with worker.service.database.engine.connect() as connection:
        bodies = connection.exec_driver_sql("SELECT body FROM prompts ORDER BY body").scalars()
        assert [json.loads(body) for body in bodies] == ["Day 4", [{"name": "t4"}]]


def test_messages_are_dated_by_at_or_else_on_arrival(manual):
    worker = manual()
    worker.wire.ok("s", "sync", messages=chat(1), at=1000)
    worker.wire.ok("s", "turn", messages=[user("Now")])
    with worker.service.database.engine.connect() as connection:
        times = connection.exec_driver_sql("SELECT at FROM messages ORDER BY position").scalars()
        assert list(times) == [1000, 1000, worker.wire.ok("s", "get")["updated_at"]]


def test_a_turn_can_insist_on_a_revision(wire):
    revision = wire.ok("s", "sync", messages=[user("One")])["revision"]
    wire.ok("s", "sync", messages=[user("Two")])
    late = wire.refused("s", "turn", messages=[assistant("To one")], expect_revision=revision)
    assert late["code"] == "conflict"
    wire.ok("s", "turn", messages=[assistant("To two")], expect_revision=revision + 1)
