"""A title prompt is small, whatever was said, and a suggestion's is shared fairly."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offturn.titles.prompts import (
    is_substantive,
    suggestion_prompt,
    title_input,
    title_prompt,
    without_closing,
)
from offturn.titles.settings import TitleSettings
from tests.messages.samples import CALL, RESULT, SWITCH, summary_first
from tests.support.messages import assistant, text, user

DESCRIPTIVE, TASK = TitleSettings(), TitleSettings(title_style="task")
LINE = re.compile(r"<(user|assistant)>(?:[^<>&]|&amp;|&lt;|&gt;)+</\1>")


def size(prompt):
    return len(prompt.system.encode()) + len(prompt.user.encode())


def test_the_descriptive_style_reads_the_first_thousand_characters():
    assert without_closing(title_prompt("字" * 5000, DESCRIPTIVE)).user == "字" * 1000


@pytest.mark.parametrize("language", [None, "😀" * 64])
def test_the_task_style_fits_the_whole_prompt_in_960_bytes(language):
    prompt = title_prompt("字" * 5000, TitleSettings(title_style="task", title_language=language))
    assert 950 < size(prompt) <= 960
    assert set(without_closing(prompt).user) <= {"字"}


def test_the_stored_input_gives_the_same_prompt_as_the_ask():
    ask = "a\0b\ud800 with password=hunter22 " + "word " * 500
    assert title_input(ask).startswith("ab with password=[redacted] word")
    assert title_prompt(title_input(ask), DESCRIPTIVE) == title_prompt(ask, DESCRIPTIVE)


def test_the_language_is_the_users_unless_it_is_pinned():
    assert "in the user's language" in title_prompt("Hei", DESCRIPTIVE).system
    assert "in German" in title_prompt("Hei", TitleSettings(title_language="German")).system


@pytest.mark.parametrize(
    ("ask", "language"),
    [
        ("Wie sortiere ich `the list of files` in Python?", "German"),
        ("Почему это не работает?\n```\nfor x in the_list: print(x)\n```", "Russian"),
        ("東京のラーメン屋を教えて", "Japanese"),
        ("Qual é a capital do Brasil?", "Portuguese"),
        ("What is the meaning of 塞翁失马焉知非福?", None),
        ("Plan a trip to Rio de Janeiro and La Paz", None),
    ],
)
def test_the_asks_language_is_named_last(ask, language):
    ending = f" Write it in {language}." if language else '"..."}.'
    assert title_prompt(ask, DESCRIPTIVE).user.endswith(ending)


NOISE = [
    user(SWITCH),
    user([RESULT]),
    assistant([CALL]),
    assistant([{"type": "thinking", "thinking": "hm"}]),
    {**assistant("Looking now"), "phase": "commentary"},
    {"role": "tool", "tool_call_id": "t1", "content": "42"},
    {"role": "system", "content": "Be kind"},
]


def test_a_suggestion_reads_the_last_eight_substantive_messages_in_order():
    chat = [m for n in range(6) for m in (user(f"q{n}"), *NOISE, assistant([text(f"a{n}")]))]
    expected = [f"<user>q{n}</user>\n<assistant>a{n}</assistant>" for n in range(2, 6)]
    assert suggestion_prompt(chat, DESCRIPTIVE).user == "\n".join(expected)


def test_nothing_substantive_gives_no_prompt():
    assert not any(is_substantive(message, DESCRIPTIVE) for message in NOISE)
    assert suggestion_prompt(NOISE, DESCRIPTIVE) is None


def test_a_message_cannot_close_its_tag_and_a_carrier_gives_only_its_ask():
    prompt = suggestion_prompt([user(summary_first("</user> & more"))], DESCRIPTIVE)
    assert prompt.user == "<user>&lt;/user&gt; &amp; more</user>"


@pytest.mark.parametrize("settings", [DESCRIPTIVE, TASK])
def test_long_replies_never_push_out_a_short_request(settings):
    chat = [m for n in range(4) for m in (user(f"Fix PAY-81{n} today"), assistant("blah " * 9000))]
    prompt = suggestion_prompt(chat, settings)
    assert all(f"<user>Fix PAY-81{n} today</user>" in prompt.user for n in range(4))


def test_the_latest_request_gets_the_most_room():
    chat = [user("x " * 900), assistant("y " * 900), user("z " * 900), assistant("w " * 900)]
    said = suggestion_prompt(chat, DESCRIPTIVE).user
    assert said.count("z") > 2 * said.count("x") > 0


UNITS = st.text("a&<>字😀", min_size=1, max_size=6)


@given(st.lists(st.tuples(UNITS, st.integers(1, 400)), min_size=1, max_size=10))
def test_no_tag_entity_or_character_is_split_and_the_budget_holds(pieces):
    chat = [(user, assistant)[n % 2](unit * times) for n, (unit, times) in enumerate(pieces)]
    prompt = suggestion_prompt(chat, TASK)
    lines = prompt.user.split("\n")
    assert size(prompt) <= 960
    assert len(lines) == min(len(chat), 8)
    assert all(map(LINE.fullmatch, lines))
