"""Output that a tool wrapped in JSON shrinks as it would without the wrapper."""

import json

import pytest

from offturn.context.shrink import decode_json, shrink

RUN = "=== test session starts ===\n" + "".join(f"a.py::t{n} PASSED\n" for n in range(40))
RUN += 'FAILED a.py::t - assert "a" == "b"\n'
ROWS = json.dumps([{"id": n, "name": f"user_{n}"} for n in range(50)])


def test_the_wrapper_keeps_its_other_fields():
    shrunk = shrink(json.dumps({"output": RUN, "exit_code": 1}), ref="m3")
    assert shrunk.text == (
        '{output="<text 1 below>" exit_code=1}\n'
        f"<text 1>\n{shrink(RUN).text}\n</text 1>\n[Whole output: fetch_original ref=m3]"
    )


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: {"content": [{"type": "text", "text": text}], "isError": False},
        lambda text: [{"type": "text", "text": text}],
        lambda text: {"result": json.dumps({"stdout": text, "stderr": ""})},
        lambda text: text,
    ],
    ids=["MCP result", "content blocks", "two wrappers", "a JSON string"],
)
@pytest.mark.parametrize("text", [RUN, ROWS], ids=["tests", "JSON"])
def test_any_wrapper_is_opened(wrap, text):
    shrunk, bare = shrink(json.dumps(wrap(text))), shrink(text)
    assert bare.text in shrunk.text
    assert (shrunk.kind, shrunk.lossless) == ("envelope", bare.lossless)


def test_records_with_long_fields_are_data():
    rows = [{"id": n, "log": RUN} for n in range(5)] + [{"id": n} for n in range(300)]
    assert decode_json(shrink(json.dumps(rows, indent=1)).text) == rows


def test_the_lossless_mode_reaches_inside():
    shrunk = shrink(json.dumps({"tests": RUN, "users": ROWS}), lossless=True)
    assert json.dumps(RUN) in shrunk.text
    assert shrink(ROWS).text in shrunk.text


def test_a_lone_surrogate_stays_an_escape():
    shrunk = shrink(json.dumps({"tests": RUN + "\ud83d", "users": ROWS}))
    assert b"\\ud83d" in shrunk.text.encode()
