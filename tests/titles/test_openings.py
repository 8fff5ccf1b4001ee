"""A title comes from the person's words, whatever block stands before them."""

import pytest

from offturn.titles import derive_title
from offturn.titles.openings import gives_stand_in
from offturn.titles.prompts import title_input

BLOCKS = [
    "<memory>\nKim lives in Bergen and runs a small bakery.\n</memory>",
    '<page url="/shop">\nOur opening hours have changed this week.\n</page>',
    "[Forwarded from the operations channel]",
    '<upload path="cakes.csv"/>',
    "<!-- relayed by the bridge -->",
]
APPENDED = "<environment_details>\n# Open tabs\n<tab_list>a.py</tab_list>\n</environment_details>"


@pytest.mark.parametrize("block", [*BLOCKS, 'Incoming message metadata:\n```json\n{"id": 7}\n```'])
def test_the_words_after_a_block_give_the_title(block):
    assert derive_title(f"{block}\n\nPrice a wedding cake") == "Price a wedding cake"


@pytest.mark.parametrize(
    "before", ["[Signal Kim id:7 2026-01-06 09:15 UTC] ", "<files>\n- cakes.csv\n</files> "]
)
def test_the_words_may_follow_on_the_same_line(before):
    assert derive_title(f"{before}Price a wedding cake") == "Price a wedding cake"


@pytest.mark.parametrize("words", ["Hi", "/clear"])
def test_what_a_program_appends_is_never_the_subject(words):
    ask = f"{words}\n\n{APPENDED}\n<system-reminder>Keep your plan up to date</system-reminder>"
    assert (derive_title(ask), title_input(ask), gives_stand_in(ask)) == (words, words, True)


def test_the_words_on_both_sides_of_a_programs_element_stay():
    assert title_input(f"Hi\n{APPENDED}\nPrice a cake") == "Hi\nPrice a cake"


def test_markup_that_may_be_the_persons_stays_after_their_words():
    ask = "Hi\n<line_item>Why is this invalid?</line_item>"
    assert (title_input(ask), gives_stand_in(ask)) == (ask, False)


def test_an_element_that_holds_the_ask_gives_the_title():
    assert derive_title("<task>\nPrice a cake\n</task>\nKeep the answer short") == "Price a cake"


def test_the_model_sees_the_words_however_long_the_block_is():
    shown = title_input(f"<memory>\n{'Kim bakes. ' * 500}\n</memory>\nPrice a cake")
    assert shown.startswith("Price a cake\n<memory>\nKim bakes.")
    assert title_input(shown) == shown


@pytest.mark.parametrize(
    "ask",
    [
        *("hi", "/clear", "/", "/new@helper_bot", "/git:status", "!help"),
        *("/model opus", "/model opus[1m]", "/add-dir ../lib"),
        *BLOCKS,
        *(f"{block}\nhi" for block in BLOCKS),
    ],
)
def test_an_ask_with_no_subject_gives_a_stand_in(ask):
    assert gives_stand_in(ask)


@pytest.mark.parametrize(
    "ask", ["/review PR 12", "/etc/hosts", "/imagine 空飛ぶ猫", "<user_query>Fix DNS</user_query>"]
)
def test_an_ask_with_a_subject_gives_a_lasting_title(ask):
    assert not gives_stand_in(ask)
