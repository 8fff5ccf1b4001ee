"""An echo repeats what the person wants now, or nothing."""

import pytest

from offturn.context import echo
from offturn.context.steps.echo import is_agreement
from tests.tasks.context.chat import prose


def echoed(ask, shrunk="short", **options):
    reminder = echo(shrunk, original=prose(400), ask=ask, **{"distance": 500, **options})
    return reminder and reminder.removeprefix("\n\n[Recall: User asked: '").removesuffix("']")


@pytest.mark.parametrize(
    ("ask", "text"),
    [
        ('Find the "big"\n\tone [now]\']', "Find the 'big' one (now)')"),
        ("Why?", "Why?"),
        ("为什么失败？", "为什么失败？"),
        ("No results come back from the search", "No results come back from the search"),
        ("Okra recipes for two", "Okra recipes for two"),
        ("Thanks! Delete the old logs.", "Delete the old logs."),
        ("ok now fix the tests", "now fix the tests"),
        ("Yes, do that. Can you also refund it?", "Can you also refund it?"),
        ("Yes, please go ahead", ""),
        ("Sure, my user ID is ann_42.", ""),
        ("Thank you so much for checking the booking.", ""),
        ("No, do not drop anything. Only list them.", "No, do not drop anything. Only list them."),
        ("Nein, bitte nicht.", "Nein, bitte nicht."),
        ("Stop!", ""),
        ("go ahead", ""),
        ("好的，谢谢", ""),
    ],
)
def test_an_echo_repeats_only_a_substantive_ask_safely(ask, text):
    assert echoed(ask) == text


def test_an_echo_is_short_and_added_only_when_due():
    ask = "Which orders have shipped?"
    assert len(echoed(prose(100))) <= 200
    assert echoed(ask, distance=499) == echoed(ask, prose(300)) == ""
    assert echoed(ask, prose(397), min_saving=0) == ""
    assert echoed(ask, prose(397), min_saving=0, may_grow=True) == ask


@pytest.mark.parametrize(
    "message", ["Yes", "yes, please go ahead!", "OK, thanks", "Ja, bitte", "好的，继续吧"]
)
def test_plain_agreement_is_recognised(message):
    assert is_agreement(message)


@pytest.mark.parametrize(
    "message",
    [
        *("No", "Stop!", "Nein, bitte nicht.", "Nie", "やめて", "No thanks", "Thanks", "Continue?"),
        *(
            "Yes, but only staging",
            "Okay wait",
            "Please don't",
            "Do it not",
            "不可以",
            "👎",
            "Japan",
        ),
    ],
)
def test_anything_in_doubt_is_no_agreement(message):
    assert not is_agreement(message)


def test_of_a_long_ask_the_request_is_repeated_and_not_its_preamble():
    preamble = f"You are working in a sandbox and {prose(40)}.\n<log>\nWhy? {prose(90)}\n</log>\n"
    assert echoed(f"{preamble}Delete the stale branches.") == "… Delete the stale branches."
    asked = echoed(f"{preamble}Can you fix the sort order? Be thorough and {prose(40)}.")
    assert asked == "… Can you fix the sort order? …"


def test_a_closing_remark_does_not_crowd_out_the_request_before_it():
    ask = f"You are careful. We {prose(60)}. Rename the table orders_old. Keep it short."
    assert echoed(ask) == "You are careful. … Rename the table orders_old. Keep it short."
