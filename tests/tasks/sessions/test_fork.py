"""Promise: a fork starts as its source was, and from then on neither touches the other."""

import json

import pytest

from tests.support.messages import assistant, user
from tests.tasks.context.chat import exchanges

HISTORY = [
    user("Design a logo"),
    assistant("Which colour?", meta={"id": "question"}),
    user("Blue"),
    assistant("Here it is."),
]


@pytest.fixture
def wire(manual):
    return manual().wire


def test_a_fork_has_the_messages_settings_prompt_owner_and_title(manual, database_url):
    wire = manual(database_url).wire
    wire.ok("a", "configure", settings={"context_window": 50_000})
    route = {"platform": "discord", "thread_id": "1"}
    wire.ok("a", "sync", messages=HISTORY, system="Be brief.", owner="ada", route=route)
    assert wire.ok("b", "fork", source="a", message_id="question")["message_ids"] == ["m1", "m2"]
    fork = wire.ok("b", "export")
    assert (fork["messages"], fork["system"], fork["turns"]) == (HISTORY[:2], "Be brief.", 1)
    assert (fork["owner"], fork["parent"], fork["route"]) == ("ada", "a", None)
    assert (fork["title"], fork["settings"]) == ("Design a logo #2", {"context_window": 50_000})

    assert wire.ok("b", "sync", messages=[*HISTORY[:2], user("Red")])["kept"] == 2
    assert wire.ok("a", "get")["messages"] == HISTORY
    wire.ok("a", "delete")
    assert wire.ok("b", "rewind")["text"] == "Red"
    assert wire.ok("b", "context")["messages"][1] == HISTORY[0]


def test_undone_messages_stay_behind_and_a_reused_id_gets_new_positions(wire):
    wire.ok("a", "turn", messages=[*HISTORY[:2], user("Undone")])
    wire.ok("a", "rewind")
    wire.ok("a", "turn", messages=HISTORY[2:])
    wire.ok("b", "turn", messages=[user("An earlier life")])
    wire.ok("b", "delete")
    assert wire.ok("b", "fork", source="a")["message_ids"] == ["m2", "m3", "m5", "m6"]
    fork = wire.ok("b", "export")
    assert (fork["messages"], fork["undone"]) == (HISTORY, [])


def test_a_fork_keeps_the_summary_only_if_it_has_all_that_the_summary_covers(wire):
    history = exchanges(40)
    wire.ok("a", "configure", settings={"context_window": 4000})
    wire.ok("a", "turn", messages=history)
    context = wire.ok("a", "context")["messages"]
    assert len(context) < len(history)
    wire.ok("whole", "fork", source="a")
    assert wire.ok("whole", "context")["messages"] == context
    wire.ok("early", "fork", source="a", message_id="m3")
    assert wire.ok("early", "context")["messages"] == history[:3]


def test_a_refused_fork_changes_nothing(wire):
    wire.ok("a", "turn", messages=HISTORY)
    wire.ok("taken", "turn", messages=[user("Mine")])
    assert wire.refused("taken", "fork", source="a")["code"] == "conflict"
    assert wire.refused("a", "fork", source="a")["code"] == "conflict"
    assert wire.refused("b", "fork", source="nobody")["code"] == "not_found"
    assert wire.refused("b", "fork", source="a", message_id="m9")["code"] == "not_found"
    assert wire.refused("b", "get")["code"] == "not_found"
    assert wire.ok("taken", "get")["messages"] == [user("Mine")]


def test_a_fork_follows_what_was_published_for_its_source_in_any_lane(wire):
    for n in range(20):
        for message in HISTORY * 3:
            wire.send(f"source {n}", "turn", messages=[message])
        wire.send(f"fork {n}", "fork", source=f"source {n}")
        wire.send(f"fork {n}", "turn", messages=[user("After the fork")])
    for n in range(20):
        assert wire.ok(f"fork {n}", "get")["messages"] == [*HISTORY * 3, user("After the fork")]


@pytest.mark.parametrize(("between", "padding"), [(1, 0), (25, 0), (1, 200_000)])
def test_a_fork_follows_source_events_that_stand_behind_a_fork_of_the_same_millisecond(
    wire, between, padding
):
    def in_lane(lane, name):
        return next(f"{name}{n}" for n in range(200) if wire.lane(f"{name}{n}") == lane)

    fork, source, other = in_lane(1, "fork"), in_lane(2, "source"), in_lane(2, "other")
    wire.ok("old", "turn", messages=HISTORY)
    events = [
        {"type": "fork", "session": other, "source": "old"},
        *[{"type": "turn", "session": other, "messages": [user("After the fork")]}] * between,
        {"type": "turn", "session": source, "messages": HISTORY, "padding": "x" * padding},
        {"type": "fork", "session": fork, "source": source},
    ]
    for n, event in enumerate(events):
        lane = f"{wire.prefix}:events:{wire.lane(event['session'])}"
        wire.redis.xadd(lane, {"event": json.dumps({"id": n, **event})}, id=f"9999999999999-{n}")
    assert wire.ok(fork, "get")["messages"] == HISTORY


@pytest.mark.parametrize("padding", [0, 200_000])
def test_forks_of_each_others_lanes_do_not_wait_for_each_other(wire, padding):
    names = {wire.lane(f"s{n}"): f"s{n}" for n in range(200)}
    forks = {wire.lane(f"f{n}"): f"f{n}" for n in range(200)}
    for lane in (1, 2):
        wire.ok(names[lane], "turn", messages=HISTORY)
    for lane, other in ((1, 2), (2, 1)):
        event = f'{{"id":1,"type":"fork","session":"{forks[lane]}","source":"{names[other]}"}}'
        event += " " * padding
        wire.redis.xadd(f"{wire.prefix}:events:{lane}", {"event": event}, id="9999999999999-0")
    assert [wire.ok(forks[lane], "get")["messages"] for lane in (1, 2)] == [HISTORY] * 2
