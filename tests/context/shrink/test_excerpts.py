"""The last resort fits its budget, and a selection from an original is exact."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offturn.context.shrink import excerpt
from offturn.context.shrink.select import select
from offturn.context.tokens.text import count_tokens
from offturn.errors import Invalid

LINES = [f"Parcel {n} left the depot" for n in range(1, 3001)]
LINES[1499] = "Parcel 1500 was refunded to Kowalski"
TEXT = "\n".join(LINES) + "\n"


def test_an_excerpt_holds_the_head_the_tail_and_what_was_asked_about():
    text = excerpt(TEXT, ref="m9", max_tokens=400, ask="Which parcel was kowalski's?")
    assert text.startswith(LINES[0])
    assert "\n".join(LINES[1498:1501]) + "\n[… lines 1502-" in text
    assert f"{LINES[-1]}\n[Too large to show whole: 3000 lines" in text
    assert text.endswith("fetch_original ref=m9]")
    assert 250 < count_tokens(text) <= 400


def test_an_excerpt_of_shrunk_text_gives_no_line_numbers_to_fetch():
    text = excerpt(TEXT, ref="m9", max_tokens=400, is_original=False)
    assert " lines …]" in text
    assert "[… lines" not in text
    assert "3000 lines" not in text


def test_one_enormous_line_is_excerpted_too():
    text = excerpt(" ".join(LINES), ref="m9", max_tokens=400, ask="Kowalski")
    assert text.startswith(LINES[0])
    assert "refunded to Kowalski" in text
    assert LINES[-1] in text
    assert "characters of line 1 …]" in text


def test_an_ask_without_spaces_finds_its_line():
    text = TEXT.replace("was refunded to Kowalski", "已经退款给客户")
    assert "已经退款给客户" in excerpt(text, ref="m9", max_tokens=300, ask="哪个包裹退款了？")


def test_text_that_fits_is_returned_as_it_is():
    assert excerpt("short\r\n", ref="m9", max_tokens=10) == "short\r\n"


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text("aİ1 \n\r語\x00,"), st.integers(1, 200), st.integers(-5, 300), st.text("aİ1語 "))
def test_an_excerpt_fits_or_is_the_one_line_notice(part, times, max_tokens, ask):
    text = excerpt(part * times, ref="m9", max_tokens=max_tokens, ask=ask)
    assert count_tokens(text) <= max_tokens or text == "[Left out: fetch_original ref=m9]"


def test_ranges_of_lines_join_up_to_the_original():
    text = "one\r\ntwo\x0cstill two\n\nfour"
    assert select(text) == text
    assert select(text, lines=(2, 2)) == "two\x0cstill two\n"
    assert select(text, lines=(1, 3)) + select(text, lines=(4, 99)) == text


@pytest.mark.parametrize("lines", [(3001, 3005), (0, 4), (5, 4)])
def test_a_range_outside_the_original_is_refused_with_its_line_count(lines):
    with pytest.raises(Invalid, match="3000 lines"):
        select(TEXT, lines=lines)


def test_a_search_is_literal_ignores_case_and_shows_numbered_context():
    assert select(TEXT, search="KOWALSKI").splitlines() == [
        f"{n}{':' if n == 1500 else '-'}{LINES[n - 1]}" for n in range(1498, 1503)
    ]
    assert select(TEXT, search="Kow.*ski") == "No match in 3000 lines."
    assert select("İİİ\nİstanbul", search="istanbul") == "1-İİİ\n2:İstanbul"


def test_a_search_within_a_range_keeps_the_originals_numbers():
    assert select(TEXT, lines=(20, 20), search="parcel") == f"20:{LINES[19]}"


def test_a_search_is_bounded_on_many_matches_and_on_one_enormous_line():
    assert select(TEXT, search="depot").endswith(
        "[More matches from line 51 on. Narrow the search.]"
    )
    line = " ".join(LINES)
    assert "refunded to Kowalski" in select(line, search="kowalski")
    assert len(select(line, search="kowalski")) < 400
    assert len(select(line, search="e")) < 20_000
