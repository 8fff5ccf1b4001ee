"""Whatever the output and whatever a shrinker does, `shrink` answers."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offturn.context.shrink import SHRINKERS, Shrunk, describe_call, excerpt, shrink
from offturn.context.tokens.text import count_tokens

ROWS = json.dumps([{"id": n, "name": f"user_{n}"} for n in range(50)])


def test_short_output_and_prose_stay_as_they_are():
    assert shrink('{"id": 1,   "ok": true}') is None
    assert shrink("The parcel left the depot on Monday. " * 50) is None


def test_a_users_shrinker_goes_first_and_its_lossy_result_gets_the_ref():
    mine = (lambda text: Shrunk("50 users", "users", lossless=False), *SHRINKERS)
    assert shrink(ROWS, ref="m2.1", shrinkers=mine) == Shrunk(
        "50 users\n[Whole output: fetch_original ref=m2.1]", "users", lossless=False
    )


def raises(text):
    raise ValueError(text)


@pytest.mark.parametrize(
    "faulty",
    [
        raises,
        lambda text: "a string",
        lambda text: Shrunk(None, "none", True),
        lambda text: Shrunk(" ", "blank", True),
        lambda text: Shrunk(text * 2, "larger", True),
    ],
)
def test_a_faulty_shrinker_is_passed_over_and_no_text_is_logged(faulty, caplog):
    assert shrink(ROWS, shrinkers=(faulty, *SHRINKERS)) == shrink(ROWS)
    assert "user_1" not in caplog.text


FRAGMENTS = [
    *("\n", "\r", "\r\n", "\b", "\x00", "\ud800", "\x1b[1m", "\x1b[", " ", "{", '["', "'", "50%"),
    *("=== test session starts ===\n", "a.py::t PASSED\n", "FAILED a.py::t[", "___ t ___\n"),
    *("--- PASS: T\n", "=== RUN   T\n", "ok\tp\n", "Ran 2 tests in 1s\n", "t ... ok\n", "++ x\n"),
    *("2026-03-01 09:00:00 ERROR no 1\n", "INFO:a\n", "@@ -1,2 +1 @@\n", "a/b.py:1:x\n", "a/b\n"),
    *("09:00:00 ##[error]x\n", "09:00:01 ##[group]Run a\n", "<html>", "<a href=", "\tat a(b)\n"),
    *("A  B  C\n", "|---|\n", "| a  |\n", "#1 [1/2] RUN a\n", "#1 0.1 x\n", "#1 DONE 1s\n", '"'),
]
outputs = st.lists(
    st.tuples(st.sampled_from(FRAGMENTS) | st.text(max_size=5), st.sampled_from([1, 1, 20, 120])),
    max_size=10,
).map(lambda parts: "".join(part * times for part, times in parts))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(outputs, outputs)
def test_junk_passes_through_or_gets_smaller(text, other):
    for shrinker in SHRINKERS:
        shrinker(text)  # `shrink` would hide an error.
    earlier = {"m1": text + other, "m2": other}
    shrunk = shrink(text, ref="m3", earlier=earlier)
    assert shrunk == shrink(text, ref="m3", earlier=earlier)
    if shrunk:
        assert count_tokens(shrunk.text) < count_tokens(text)
        assert shrunk.lossless or "ref=m3" in shrunk.text


@pytest.mark.parametrize("unit", ["-", "a-", "1.", "_ ", "[", "\b", "\r1%", "\x1b]", "+ \\''\n"])
def test_a_huge_monotonous_line_does_not_stall_a_pattern(unit):
    # Time that grew with the square of the line would run into the suite's timeout.
    before = "++ a\n" * 20 + "2026-03-01 09:00:00 ERROR no\n" * 100
    shrunk = shrink(f"{before}{unit * (200_000 // len(unit))}\n=== test session starts ===\n")
    assert shrunk is None or "ERROR no" in shrunk.text


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("<html>", "<a "),
        ("<html>", "<!--"),
        ("<html><a ", 'b="'),
        ("\tat a(b)\n" * 12 + "\tat ", "()"),
        ("\tat a(b)\n" * 12 + "\tat ", "a(b "),
        ('  File "a", line 1\n' * 12 + '  File "', '", line '),
        ("a|b\n---|---\na|b\na|", " "),
        ("A  B  C\n", " "),
        ("09:00:00 ##[error]\n" * 20, "\t"),
        ("Successfully installed ", "a "),
        ("\n", " "),
    ],
)
def test_nor_does_one_that_begins_like_a_known_kind(start, unit):
    text = start + unit * (300_000 // len(unit)) + "\nend"
    shrunk = shrink(text)
    assert shrunk is None or len(shrunk.text) < len(text)


PASSES = "=== test session starts ===\n" + "".join(f"a.py::t{n} PASSED\n" for n in range(40))


def test_the_lossless_mode_leaves_nothing_out():
    lossy = (lambda text: Shrunk("50 users", "users", lossless=False), *SHRINKERS)
    assert shrink(ROWS, shrinkers=lossy, lossless=True) == shrink(ROWS)
    assert shrink(PASSES, lossless=True) is None
    shrunk = shrink(PASSES + "Waiting for the lock\n" * 50, ref="m3", lossless=True)
    assert shrunk.text == PASSES + "Waiting for the lock\n[The line above, 50 times in all]\n"


def test_a_marker_names_the_retrieval_tool_as_the_model_has_it_or_not_at_all():
    tool = "mcp__offturn__fetch_original"
    assert shrink(PASSES, ref="m3", retrieval_tool=tool).text.endswith(f": {tool} ref=m3]")
    assert "ref=" not in shrink(PASSES, ref="m3", retrieval_tool=None).text
    for tokens in (5, 100):
        assert f"{tool} ref=m3" in excerpt(PASSES, ref="m3", max_tokens=tokens, retrieval_tool=tool)
        assert "ref=" not in excerpt(PASSES, ref="m3", max_tokens=tokens, retrieval_tool=None)


@pytest.mark.parametrize("tool", ["fetch_original", "mcp__offturn__fetch_original"])
def test_a_fetched_original_is_served_whole(tool):
    call = describe_call(tool, {"ref": "m3"})
    assert shrink(PASSES, ref="m5", earlier={"m3": PASSES}, call=call) is None
