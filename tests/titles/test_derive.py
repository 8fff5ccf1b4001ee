"""A derived title is the first thing in the ask that a person would know it by."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offturn.titles import derive_title
from offturn.titles.derive import is_greeting
from offturn.titles.text import MAX_TITLE, clean_title, numbered

FAMILY = "👨\u200d👩\u200d👧"


@pytest.mark.parametrize(
    ("ask", "title"),
    [
        ("Fix  the\tbug", "Fix the bug"),
        ("Hi! Can you fix the bug?", "Hi! Can you fix the bug?"),
        ("Fix issue #4521\nIt is urgent", "Fix issue #4521"),
        ("Issue 4521\nIt is urgent", "Issue 4521"),
        ("```python\nrows = load()\n```\nWhy is this slow?", "Why is this slow?"),
        ("~~~\r\nSome log text here\r\n~~~\r\nWhy is this slow?", "Why is this slow?"),
        ("```\n" + "step()\n" * 5000 + "```\nWhy is this slow?", "Why is this slow?"),
        ("def f(x):\n    '''Adds one to it'''\n    return x\nAdd type hints", "Add type hints"),
        ("x = step()\n" * 5000 + "Add type hints", "Add type hints"),
        ("```py\nimport os\n\ndef walk_tree(root):\n```", "def walk_tree(root):"),
        (
            "x = 5, so why does the loop never end?\nThanks",
            "x = 5, so why does the loop never end?",
        ),
        ("## Objective:\nSpeed up the importer", "Speed up the importer"),
        ("**Bug report:**\r\n- [x] Login **fails** in `auth.py`", "Login fails in auth.py"),
        ("Deskripsi\nHitung jumlah jalur", "Hitung jumlah jalur"),
        ("题目描述\n计算路径的数量", "计算路径的数量"),
        ("\ufeff\nUse the cross product", "Use the cross product"),
        ("Hello there,\n\n---\n> Plan Oslo trip", "Plan Oslo trip"),
        ("Is 2 * 3 * 4 even, and __init__ run?", "Is 2 * 3 * 4 even, and __init__ run?"),
        ("Read [the guide](https://example.org/a)", "Read the guide"),
        ("<task>Plan Oslo trip</task>", "Plan Oslo trip"),
        ("<files>\n/repo\n</files>\nI cloned it. Here is the issue:\nSlow export", "Slow export"),
        ("Write a program for the following problem:\nCount the islands", "Count the islands"),
        (
            "The export is slow. Here is the code:\nrun it all",
            "The export is slow. Here is the code:",
        ),
        ("Continue the story:\n\nIt was raining", "Continue the story: It was raining"),
        ("Here is my code:\n```\ndef walk(root):\n```", "Here is my code: def walk(root):"),
        ("You are a chef.\nPlan a vegan menu", "Plan a vegan menu"),
        ("You are an expert chef with decades of practice. Plan a menu", "Plan a menu"),
        (
            "Hi there! I need some help. I would like to cancel flight HAT039",
            "Cancel flight HAT039",
        ),
        ("hi", "hi"),
        ("?", "?"),
        ("\ud800\0", "Untitled"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_the_first_meaningful_line_gives_the_title(ask, title):
    assert derive_title(ask) == title


@pytest.mark.parametrize(
    ("ask", "title"),
    [
        ("z" * 48, "z" * 48),
        ("z" * 49, "z" * 47 + "…"),
        ("Read " + "z" * 60, "Read " + "z" * 42 + "…"),
        (
            "The nightly export fails on large tenants, sometimes",
            "The nightly export fails on large tenants…",
        ),
        ("字" * 45 + FAMILY, "字" * 45 + "…"),
        ("字" * 44 + "🇳🇴🇸🇪🇩🇰", "字" * 44 + "🇳🇴…"),
        ("z" * 46 + "e\u0301e\u0301", "z" * 46 + "…"),
    ],
)
def test_a_long_line_is_cut_between_words_or_graphemes(ask, title):
    assert derive_title(ask) == title


PIECES = ["```", "\n", "\r", "# ", "**", "`", "<a>", "</a>", ":", "hi", "please ", " ", "\u200d"]


@given(st.lists(st.sampled_from(PIECES) | st.text(st.characters(), max_size=60)).map("".join))
def test_any_text_gives_a_clean_title_that_fits(ask):
    title = derive_title(ask)
    assert 0 < len(title) <= 48
    assert clean_title(title) == title


@pytest.mark.parametrize(
    "ask",
    [
        *("hi", "Heyyy there!! 👋", "HELLO, how are you?", "👋", "/start", "Good morning, team."),
        *(
            "¡Hola!",
            "Bonjour à tous",
            "Привет!",
            "你好！",
            "こんにちは",
            "안녕하세요",
            "سلام",
            "नमस्ते",
        ),
    ],
)
def test_greetings_are_known_in_many_languages(ask):
    assert is_greeting(ask)


@pytest.mark.parametrize(
    "ask", ["hi, fix DNS", "Hello world in C", "History", "Hola VPN", "你好用英语怎么说", "?"]
)
def test_a_greeting_with_a_subject_is_a_real_ask(ask):
    assert not is_greeting(ask)


def test_a_stored_title_loses_what_cannot_be_seen_but_keeps_joiners():
    assert clean_title(" a\0b\u202ec\ud800\n\x1b[31md\u2066\x7f ") == "abc d"
    assert clean_title(f"می\u200cخواهم {FAMILY}") == f"می\u200cخواهم {FAMILY}"
    assert clean_title("\u200d \u200b") == ""


def test_a_number_is_appended_within_the_limit():
    assert numbered("Fix issue #4521", 2) == "Fix issue #4521 #2"
    assert numbered("z" * MAX_TITLE, 12) == "z" * 96 + " #12"
    assert numbered("z" * 95 + FAMILY, 2) == "z" * 95 + " #2"
