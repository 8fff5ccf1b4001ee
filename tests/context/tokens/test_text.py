import pytest

from offturn.context.tokens.text import count_tokens


@pytest.mark.parametrize("line", ["ERROR 4711: the disk is full\n", "注文は発送済みです。\n"])
def test_a_text_of_many_pieces_counts_as_its_lines_do(line):
    assert count_tokens(line * 100_000) == pytest.approx(100 * count_tokens(line * 1000), rel=0.001)
