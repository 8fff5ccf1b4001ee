"""Stored hashes are made from a message's bytes, so no quicker encoder may change them."""

import json

from hypothesis import example, given
from hypothesis import strategies as st

from offturn.messages.encoding import encode

TEXTS = st.text(st.characters(exclude_categories=["Cs"]))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=8,
)


@given(VALUES)
@example({"a": [1e16, 1e-7]})
@example([10**40, "".join(map(chr, range(300))), "\u2028"])
def test_the_bytes_are_those_of_the_standard_library(value):
    expected = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    assert encode(value).data == expected.encode()


def test_a_lone_surrogate_is_replaced():
    assert encode(["a\ud800"]) == (["a\ufffd"], '["a\ufffd"]'.encode())
