"""Promises: a refused event has changed nothing, and an unreadable session fails alone."""

import json

import pytest
from sqlalchemy import select, update

from offturn.errors import Conflict
from offturn.store import jobs, tables
from offturn.tasks.config import DAY
from offturn.tasks.handlers import HANDLERS
from offturn.tasks.jobs import scheduler
from offturn.tasks.operations import manual_retry
from offturn.tasks.operations.status import status
from tests.support.messages import user
from tests.support.provider import Provider

ROW = tables.sessions.c


def state_of(run, session):
    with run.service.database.read() as tx:
        return tx.execute(select(ROW.state).where(ROW.id == session)).scalar_one()


def set_state(run, session, state):
    change = update(tables.sessions).where(ROW.id == session).values(state=state)
    run.service.database.write(lambda tx: tx.execute(change))


@pytest.mark.parametrize(
    "change",
    [
        lambda work, session: session.settings.update(window=5000),
        lambda work, session: setattr(session, "title", "Changed"),
        lambda work, session: work.emit(session, "rewound"),
        lambda work, session: work.start_job(session, "title", "titles"),
        lambda work, session: work.tx.execute(tables.messages.delete(), tables.messages),
        lambda work, session: setattr(work.session("other"), "title", "Changed"),
    ],
)
def test_what_a_handler_changed_before_it_refused_is_rolled_back(manual, monkeypatch, change):
    def handler(work, event):
        change(work, work.session(event.session))
        raise Conflict("Too late.")

    monkeypatch.setitem(HANDLERS, "rename", handler)
    wire = manual().wire
    wire.send("other", "turn", messages=[user("Another chat")])
    wire.send("s", "turn", messages=[user("Plan a trip")])
    refused = wire.begin("s", "rename", title="New")
    wire.send("s", "turn", messages=[user("To Oslo")])

    assert wire.reply(refused)["error"] == {"code": "conflict", "message": "Too late."}
    found = wire.ok("s", "export")
    assert found["messages"] == [user("Plan a trip"), user("To Oslo")]
    assert (found["title"], found["settings"], found["pending"]) == ("Plan a trip", {}, 0)
    assert [each["type"] for each in wire.ok("s", "updates")["updates"]] == ["title", "rejected"]
    assert wire.ok("other", "get")["title"] == "Another chat"


def test_unknown_keys_in_a_sessions_row_are_ignored(manual):
    run = manual()
    run.wire.ok("s", "turn", messages=[user("One")])
    set_state(run, "s", json.dumps({**json.loads(state_of(run, "s")), "from_the_future": 1}))
    assert run.wire.ok("s", "turn", messages=[user("Two")])["message_ids"] == ["m2"]


@pytest.mark.parametrize(
    "state",
    ["{cut", "[]", '{"v":99}', '{"last_position":"1"}', '{"last_position":1,"jobs":{"a":1}}'],
)
def test_an_unreadable_session_fails_alone_and_can_be_deleted(manual, state):
    run = manual()
    wire = run.wire
    wire.ok("bad", "turn", messages=[user("Damaged")])
    set_state(run, "bad", state)

    tokens = [wire.begin(name, "turn", messages=[user("Hello there")]) for name in ("bad", "good")]
    bad, good = map(wire.reply, tokens)
    assert "cannot be read" in bad["error"]["message"]
    assert good["ok"]
    assert {each["session"] for each in wire.ok("any", "list")["sessions"]} == {"bad", "good"}
    assert state_of(run, "bad") == state

    wire.ok("bad", "delete")
    wire.ok("bad", "turn", messages=[user("Again")])
    assert wire.ok("bad", "get")["messages"] == [user("Again")]


def test_a_repaired_session_gets_its_job_and_its_refused_turn(manual, stack):
    run = manual(model=stack.enter_context(Provider()))
    for name in ("bad", "good"):
        run.wire.ok(name, "turn", messages=[user(f"Plan a {name} trip to Oslo")])
    whole, long = state_of(run, "bad"), user("word " * 100_000)
    set_state(run, "bad", "{")
    run.wire.send("bad", "turn", messages=[long])
    run.run_jobs()
    assert run.wire.ok("good", "get")["title_source"] == "llm"

    set_state(run, "bad", whole)
    manual_retry.retry_event(run.service, status(run.service).refused_events[0].id)
    run.advance(301)
    run.run_jobs()
    found = run.wire.ok("bad", "get")
    assert (found["title_source"], found["messages"][-1]) == ("llm", long)


def test_retention_removes_an_unreadable_session_and_its_job(manual, stack):
    run = manual(model=stack.enter_context(Provider()), session_retention_days=1)
    run.wire.ok("bad", "turn", messages=[user("Plan a trip to Oslo")])
    set_state(run, "bad", "{")
    run.advance(2 * DAY)
    list(scheduler.periodic_tasks(run.service))
    run.run_jobs()
    assert run.wire.refused("bad", "get")["code"] == "not_found"
    with run.service.database.read() as tx:
        assert jobs.due_by_queue(tx, now=run.service.clock() + DAY) == {}
