"""Promise: a slow or large session holds up no other, and keeps its own order."""

import json
import threading

from sqlalchemy.event import listen

from offturn.store import pipeline
from offturn.tasks.handlers import HANDLERS
from tests.support.messages import assistant, user


def test_a_lanes_other_sessions_go_on_beside_a_large_event(
    running, postgres_server, monkeypatch, stack
):
    run = running(real_redis=True, database_url=postgres_server.new_database(), lanes=1)
    wire, turn, finish = run.wire, HANDLERS["turn"], threading.Event()
    stack.callback(finish.set)
    wire.lane = lambda session: 0

    def slow_turn(work, event):
        if event.id == "large":
            finish.wait(30)
        return turn(work, event)

    monkeypatch.setitem(HANDLERS, "turn", slow_turn)
    sent = [("big", "large", "word " * 100_000), ("big", "next", "Next"), ("small", "a", "Hello")]
    with wire.redis.pipeline() as together:
        for session, id, text in sent:
            event = {"id": id, "type": "turn", "session": session, "messages": [user(text)]}
            together.xadd(run.service.keys.lane(0), {"event": json.dumps(event | {"reply_to": id})})
        together.execute()

    assert wire.reply("a", wait=20)["ok"]
    assert wire.ok("small", "get")["turns"] == 1
    assert not wire.redis.exists(run.service.keys.reply("next"))
    finish.set()
    assert [wire.reply(id)["message_ids"] for id in ("large", "next")] == [["m1"], ["m2"]]


def test_a_batch_of_plain_turns_takes_two_round_trips(manual, postgres_server, monkeypatch):
    run = manual(postgres_server.new_database())
    for session in "abc":
        run.wire.ok(session, "turn", messages=[user("Plan a trip")])
    trips, send = [], pipeline.run
    monkeypatch.setattr(pipeline, "run", lambda *args: trips.append(args) or send(*args))
    listen(run.service.database.engine, "before_cursor_execute", lambda *a: trips.append(a))
    for session in "abc":
        run.wire.send(session, "turn", messages=[assistant("Where to?")])
    run.take_in()
    assert len(trips) == 2
