"""User turns are counted as a person would count them, and undoing one gives back what was sent."""

import pytest

from offturn.errors import NothingToUndo, NotRetryable
from offturn.messages import parse
from offturn.messages.asks import AskSettings, is_from_person
from offturn.messages.carriers import split_carrier
from offturn.messages.turns import pick_turn, turn_starts, undo_turn
from tests.messages.samples import (
    CALL,
    IMAGE,
    PRIOR,
    PRIOR_END,
    RESULT,
    SUMMARY,
    SWITCH,
    ask_first,
    summary_first,
)
from tests.support.messages import assistant, text, user

SETTINGS = AskSettings()
CACHED = {"cache_control": {"type": "ephemeral"}}


def undo(*messages, retry=False, require_carrier=False):
    return undo_turn(messages, SETTINGS, retry=retry, require_carrier=require_carrier)


@pytest.mark.parametrize(
    ("messages", "starts"),
    [
        ([], []),
        ([{"role": "system", "content": "Be kind"}, assistant(), user(" ")], []),
        ([user("a"), user("b"), assistant(), user("c")], [0, 3]),
        ([user("a"), user(SWITCH), user("b")], [0]),
        ([user("a"), assistant(), user(SWITCH), user("b"), assistant()], [0, 3]),
        (
            [
                user("a", meta={"author": "x"}),
                user("b", meta={"author": "y"}),
                user("c", meta={"author": "y"}),
            ],
            [0, 1],
        ),
        ([user("a"), assistant([CALL]), user([RESULT, text("and b")]), assistant()], [0]),
        ([user("a"), assistant([CALL]), user([RESULT]), user("stop")], [0, 3]),
        ([user(SUMMARY), assistant(), user([IMAGE])], [2]),
    ],
)
def test_turns_start_where_a_person_begins_to_speak(messages, starts):
    assert turn_starts(messages, SETTINGS) == starts


@pytest.mark.parametrize(("requested", "picked"), [(0, 0), (4, 4), (-1, 4), (-3, 2), (-99, 0)])
def test_a_negative_turn_counts_back_and_stops_at_the_oldest(requested, picked):
    assert pick_turn(requested, 5) == picked


@pytest.mark.parametrize(("requested", "turns"), [(5, 5), (0, 0), (-1, 0)])
def test_there_is_nothing_to_undo_past_the_newest_turn(requested, turns):
    with pytest.raises(NothingToUndo):
        pick_turn(requested, turns)


def test_adjacent_asks_come_back_joined_without_notices_or_later_turns():
    undone = undo(user("a"), user(SWITCH), user("b"), assistant(), user("c"))
    assert (undone.text, undone.content, undone.keep) == ("a\n\nb", "a\n\nb", [])


def test_content_comes_back_as_sent_and_text_without_the_media():
    blocks = [text("a"), IMAGE, text("b")]
    assert (undo(user(blocks)).text, undo(user(blocks)).content) == ("a\nb", blocks)
    assert undo(user([IMAGE]), user("c")).content == [IMAGE, text("c")]
    assert undo(user([IMAGE]), user("c")).text == "c"


def test_a_retry_gives_the_exact_text():
    assert undo(user([text(" <@1> a"), text("b\n", **CACHED)]), retry=True).text == " <@1> ab\n"


@pytest.mark.parametrize("part", [IMAGE, {"type": "hologram"}])
def test_media_and_unknown_parts_cannot_be_retried(part):
    with pytest.raises(NotRetryable):
        undo(user("a"), user([text("b"), part]), retry=True)


@pytest.mark.parametrize("layout", [summary_first, ask_first])
def test_undoing_a_carrier_gives_the_ask_and_keeps_the_summary(layout):
    undone = undo(
        user(layout("  new "), meta={"id": "p7"}), assistant(), retry=True, require_carrier=True
    )
    assert (undone.text, undone.content, undone.keep) == ("  new ", "  new ", [user(SUMMARY)])


def test_only_a_carrier_will_do_when_one_is_required():
    with pytest.raises(NothingToUndo):
        undo(user("a"), require_carrier=True)


@pytest.mark.parametrize(
    "blocks",
    [
        [text(summary_first("new")), IMAGE],
        [text(SUMMARY + "\n\n"), text("new"), IMAGE],
        [text(f"{PRIOR}\n"), text("new"), IMAGE, text(f"\n\n{PRIOR_END}\n\n{SUMMARY}")],
        [text(ask_first("new")), IMAGE],
    ],
)
def test_a_carrier_may_be_sent_as_blocks(blocks):
    carrier = split_carrier(parse(user(blocks)))
    assert (carrier.ask.raw, carrier.summary.raw) == (
        user([text("new"), IMAGE]),
        user([text(SUMMARY)]),
    )


def test_splitting_a_block_does_not_double_its_cache_mark():
    carrier = split_carrier(parse(user([text(summary_first("new"), **CACHED)])))
    assert carrier.ask.raw_content == [text("new", **CACHED)]
    assert carrier.summary.raw_content == [text(SUMMARY)]


@pytest.mark.parametrize(
    "content",
    [
        summary_first("new").replace("\n", "\r\n"),
        "\ufeff" + ask_first("new").replace("\n", "\r\n"),
        ask_first("new").replace("[CONTEXT COMPACTION — REFERENCE ONLY] ", ""),
        f"{PRIOR}\nnew\n\n{PRIOR_END}\n\nA summary with no end line",
    ],
)
def test_the_kept_summary_is_never_a_user_turn(content):
    carrier = split_carrier(parse(user(content)))
    assert carrier.ask.raw_content == "new"
    assert not is_from_person(carrier.summary, SETTINGS)


@pytest.mark.parametrize(
    "message", [user("new"), user(SUMMARY), user(f"Explain {SUMMARY}\nplease"), assistant(SUMMARY)]
)
def test_other_messages_are_no_carriers(message):
    assert split_carrier(parse(message)) is None
