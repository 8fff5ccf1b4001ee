"""JSON shrinks without loss: decoding gives the same value."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from offturn.context.shrink import decode_json, shrink
from offturn.context.shrink.built_in import shrink_json
from offturn.errors import Invalid

AWKWARD = ["", "-", "<key>", "; all have ", "true", "1e5", "007", "a=b", "(", "\\", "a", "\ud83d"]
strings = st.sampled_from(AWKWARD) | st.text(max_size=6)
scalars = (
    st.sampled_from([None, True, False, 0, 1, 1.0, "1"])
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | strings
)


def containers(inner):
    # Few keys, so that records are alike often enough to get a line each.
    records = st.dictionaries(st.sampled_from(["a", "b", "-"]), inner, min_size=1)
    tables = st.lists(records, min_size=2, max_size=4)
    return st.one_of(
        st.lists(inner, max_size=3),
        st.dictionaries(strings, inner, max_size=3),
        tables,
        st.lists(tables, max_size=3),
        st.dictionaries(strings, records, max_size=3),
        st.dictionaries(strings, records, max_size=3).map(
            lambda table: {key: {**row, "id": key} for key, row in table.items()}
        ),
        records.map(lambda row: [row, row, row]),
    )


def canonical(value):
    """Unlike ==, this tells 1 from 1.0 and from true."""
    return json.dumps(value, sort_keys=True)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(containers(st.recursive(scalars, containers, max_leaves=6)), st.sampled_from([None, 2]))
@example([{}, {}, {}], None)
@example([[], [{"a": 1}, {"a": 2}]], None)
@example([{"a": 1, "b": 1}, {"a": "1", "b": 2}, {"a": 1, "b": 3}], None)
@example({"1": {"id": 1, "n": 1}, "2": {"id": 2, "n": 2}}, None)
def test_decoding_gives_the_same_value(value, indent):
    text = json.dumps(value, indent=indent)
    form = shrink_json(text).text
    assert canonical(decode_json(form.encode().decode())) == canonical(value)


def test_each_record_has_a_line():
    rows = [
        {"sku": "A1", "size": {"w": 20, "h": 30}, "unit": "cm", "note": "keep dry"},
        {"sku": "B2", "size": {"w": 25, "h": 40}, "unit": "cm"},
        {"sku": "C3", "size": {"w": 5, "h": 5}, "unit": "cm", "note": None},
    ]
    order = {"order": "1042", "lines": rows}
    shrunk = shrink(json.dumps({**order, "paid": True}), ref="m3")
    assert (shrunk.kind, shrunk.lossless) == ("json", True)
    assert shrunk.text == (
        '{order="1042" lines=[\n'
        '{sku=A1 size={w=20 h=30} unit=cm note="keep dry"}\n'
        "{sku=B2 size={w=25 h=40} unit=cm}\n"
        "{sku=C3 size={w=5 h=5} unit=cm note=null}]\n"
        "paid=true}"
    )


def test_numbers_keep_their_spelling():
    numbers = ["1.0", "1e5", "-0", "0.10", "1E+400", "9" * 5000]
    assert shrink_json(f"[{', '.join(numbers)}]").text == f"[{' '.join(numbers)}]"


def test_keys_keep_their_order():
    value = {"z": 1, "a": [{"y": 1, "b": 2}, {"y": 3, "b": 4}], "m": {"k": 1, "c": 2}}
    assert json.dumps(decode_json(shrink_json(json.dumps(value)).text)) == json.dumps(value)


def test_escaped_text_becomes_readable():
    assert shrink_json(json.dumps({"city": "東京"})).text == "{city=東京}"


def test_a_byte_order_mark_and_other_line_ends_change_nothing():
    text = json.dumps([{"id": n, "name": f"user_{n}"} for n in range(20)], indent=2)
    assert shrink("\ufeff" + text.replace("\n", "\r\n") + "\r\n") == shrink(text)


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1, "a": 2, "pad": "' + "x " * 200 + '"}',
        "[NaN" + ", 1" * 200 + "]",
        json.dumps([{"id": n} for n in range(50)])[:-3],
        "[" * 100 + " 1, " * 100 + "1" + "]" * 100,
        "[" * 200_000 + "]" * 200_000,
    ],
    ids=["repeated key", "NaN", "cut off", "deep", "very deep"],
)
def test_doubtful_json_passes_through(text):
    assert shrink(text) is None


@pytest.mark.parametrize("text", ["", "{a=1", "[(a b)\n1]", "{a=1} more", '"open', "[" * 5000])
def test_the_decoder_refuses_other_text(text):
    with pytest.raises(Invalid, match="compact JSON"):
        decode_json(text)
