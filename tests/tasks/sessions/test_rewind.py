"""A rewind sets whole user turns aside, or is refused and changes nothing."""

import pytest

from tests.messages.samples import CALL, IMAGE, RESULT, SUMMARY, SWITCH, ask_first, summary_first
from tests.support.messages import assistant, text, user

A = assistant()
FIVE_TURNS = [each for n in range(5) for each in (user(f"q{n}", meta={"id": f"p{n}"}), A)]


@pytest.fixture
def wire(manual):
    return manual().wire


def start(wire, *messages):
    return wire.ok("s", "turn", messages=messages)


def active(wire):
    return wire.ok("s", "get")["messages"]


def test_an_undo_reports_what_went_and_what_remains(manual, database_url):
    wire = manual(database_url).wire
    before = start(wire, *FIVE_TURNS)
    undone = wire.ok("s", "rewind", turn=-2)
    assert (undone["text"], undone["content"]) == ("q3", "q3")
    assert (undone["turns_undone"], undone["messages_undone"]) == (2, 4)
    assert undone["message_ids"] == before["message_ids"][:6]
    assert undone["revision"] > before["revision"]
    assert active(wire) == FIVE_TURNS[:6]
    (update,) = wire.updates("s", "rewound")
    assert (update["turns_undone"], update["revision"]) == (2, undone["revision"])
    assert [each["message"] for each in wire.ok("s", "export")["undone"]] == FIVE_TURNS[6:]


@pytest.mark.parametrize(
    ("target", "remaining"),
    [
        ({}, 8),
        ({"turn": 0}, 0),
        ({"turn": 2}, 4),
        ({"turn": -(10**30)}, 0),
        ({"message_id": "p1"}, 2),
        ({"message_id": "m4"}, 2),
    ],
)
def test_a_turn_is_picked_by_number_or_by_a_message_in_it(wire, target, remaining):
    start(wire, *FIVE_TURNS)
    assert len(wire.ok("s", "rewind", **target)["message_ids"]) == remaining
    assert active(wire) == FIVE_TURNS[:remaining]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"turn": 6}, "nothing_to_undo"),
        ({"turn": 10**30}, "nothing_to_undo"),
        ({"message_id": "m1"}, "nothing_to_undo"),
        ({"require_carrier": True}, "nothing_to_undo"),
        ({"message_id": "nowhere"}, "not_found"),
        ({"message_id": "m" + "9" * 30}, "not_found"),
        ({"retry": True}, "not_retryable"),
        ({"turn": 0, "expect_turns": 1}, "conflict"),
        ({"turn": 0, "expect_text": "q1"}, "conflict"),
        ({"expect_revision": 99}, "conflict"),
    ],
)
def test_a_refused_rewind_changes_nothing(wire, fields, code):
    messages = [assistant("Welcome"), *FIVE_TURNS, user([IMAGE]), A]
    revision = start(wire, *messages)["revision"]
    assert wire.refused("s", "rewind", **fields)["code"] == code
    assert (active(wire), wire.ok("s", "get")["revision"]) == (messages, revision)
    assert wire.updates("s", "rewound") == []


def test_a_session_needs_a_user_turn_to_undo(wire):
    assert wire.refused("s", "rewind")["code"] == "not_found"
    start(wire, user(SWITCH), user(SUMMARY), user(" "), A)
    assert wire.refused("s", "rewind")["code"] == "nothing_to_undo"


def test_a_client_that_agrees_may_rewind_and_only_the_transcript_moves_the_revision(wire):
    revision = start(wire, *FIVE_TURNS)["revision"]
    wire.ok("s", "rename", title="Mine")
    wire.ok("s", "configure", settings={"keep_last": 6})
    wire.ok("s", "context")
    proof = {"expect_revision": revision, "expect_turns": 5, "expect_text": "q4"}
    assert wire.ok("s", "rewind", **proof)["turns_undone"] == 1


def test_adjacent_asks_are_one_turn_even_when_sent_apart(wire):
    for message in (user("a"), user("b"), A):
        start(wire, message)
    undone = wire.ok("s", "rewind")
    assert (undone["text"], undone["turns_undone"], active(wire)) == ("a\n\nb", 1, [])


def test_two_authors_make_two_turns(wire):
    start(wire, user("a", meta={"author": "ana"}), user("b", meta={"author": "bo"}), A)
    assert wire.ok("s", "rewind")["text"] == "b"
    start(wire, user("c", meta={"author": "ana"}))
    assert wire.ok("s", "rewind")["text"] == "a\n\nc"


def test_a_machine_notice_is_no_turn_and_stays_before_the_cut(wire):
    start(wire, user("a"), A, user(SWITCH), user("b"), A)
    assert wire.ok("s", "rewind", turn=1)["text"] == "b"
    assert active(wire) == [user("a"), A, user(SWITCH)]


def test_tool_traffic_goes_with_its_turn(wire):
    start(wire, user("a"), A, user("b"), assistant([CALL]), user([RESULT, text("hurry")]), A)
    undone = wire.ok("s", "rewind")
    assert (undone["text"], undone["messages_undone"]) == ("b", 4)


def test_the_same_event_twice_undoes_one_turn_and_gets_the_same_reply(wire):
    start(wire, *FIVE_TURNS)
    first = wire.ok("s", "rewind", id="e1")
    start(wire, user("later"))
    assert wire.ok("s", "rewind", id="e1") == {**first, "repeat": True}
    assert active(wire) == [*FIVE_TURNS[:8], user("later")]


@pytest.mark.parametrize(("retry", "joined"), [(True, " ab\0"), (False, " a\nb\0")])
def test_text_parts_are_joined_for_resending_or_for_the_input_box(wire, retry, joined):
    blocks = [text(" a"), text("b\0", cache_control={"type": "ephemeral"})]
    start(wire, user(blocks), A)
    undone = wire.ok("s", "rewind", retry=retry)
    assert (undone["text"], undone["content"]) == (joined, blocks)


def test_turns_are_counted_afresh_after_an_undo(wire):
    start(wire, *FIVE_TURNS)
    wire.ok("s", "rewind", turn=1)
    start(wire, user("edited", meta={"id": "p1"}), A, user("more"), A)
    assert wire.refused("s", "rewind", message_id="p3")["code"] == "not_found"
    undone = wire.ok("s", "rewind", message_id="p1", expect_turns=3)
    assert (undone["text"], undone["turns_undone"], undone["messages_undone"]) == ("edited", 2, 4)


@pytest.mark.parametrize("layout", [summary_first, ask_first])
def test_rewinding_a_carrier_keeps_its_summary_which_is_no_turn(wire, layout):
    start(wire, user("old"), A, user(layout("new")), A)
    undone = wire.ok("s", "rewind", retry=True, require_carrier=True)
    assert (undone["text"], len(undone["message_ids"])) == ("new", 3)
    assert active(wire) == wire.ok("s", "context")["messages"] == [user("old"), A, user(SUMMARY)]
    assert wire.ok("s", "rewind", expect_turns=1)["text"] == "old"


def test_an_ask_after_a_kept_summary_starts_its_own_turn(wire):
    start(wire, user(summary_first("new")), A)
    wire.ok("s", "rewind")
    start(wire, user("again"), A)
    assert wire.ok("s", "rewind")["text"] == "again"
    assert active(wire) == [user(SUMMARY)]


def test_asks_are_undone_as_they_were_stored_even_if_the_settings_have_changed(wire):
    start(wire, user("a"), A, user("CRON: b"), user("c"), A)
    wire.ok("s", "configure", settings={"machine_prefixes": ["CRON:", "c"]})
    assert wire.ok("s", "rewind")["messages_undone"] == 3
