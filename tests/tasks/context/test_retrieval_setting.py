"""Markers name the model's own tool. Without one, only the window can force a loss."""

import pytest

from tests.support.messages import user
from tests.tasks.context.chat import exchanges, prose, results_in, text_of

ASK = user("Why did the import fail?")
LOG = "\n".join(
    f"2031-04-09 10:{n // 60:02}:{n % 60:02} {'ERROR disk full' if n == 300 else 'INFO copied'}"
    f" row {n * 37} in {n % 89} ms"
    for n in range(600)
)


def tools(*names):
    return [{"name": name, "description": "A tool.", "input_schema": {}} for name in names]


def serve_log(chat, shape, **fields):
    chat.say(ASK, shape.call("a"), *shape.results(a=LOG), **fields)
    return results_in(chat.context())[0]


@pytest.mark.parametrize(
    ("settings", "fields", "name"),
    [
        ({"retrieval": True}, {}, "fetch_original"),
        ({}, {"tools": tools("mcp__notes__fetch_original")}, "mcp__notes__fetch_original"),
        ({"retrieval": True}, {"tools": tools("lookup")}, "fetch_original"),
    ],
)
def test_a_marker_names_the_tool_as_the_model_has_it(chat, shape, settings, fields, name):
    assert f"[Whole output: {name} ref=m3]" in serve_log(chat(**settings), shape, **fields)


@pytest.mark.parametrize(
    ("settings", "fields"),
    [({}, {}), ({"retrieval": False}, {}), ({}, {"tools": tools("lookup")}), ({}, {"tools": []})],
)
def test_without_the_tool_nothing_is_lost(chat, shape, settings, fields):
    served = serve_log(chat(**settings), shape, **fields)
    assert all(str(n * 37) in served for n in range(600))
    assert "fetch_original" not in served


def test_what_the_window_forces_out_names_no_missing_tool(chat, shape):
    chat = chat(retrieval=False, context_window=2000)
    assert "ERROR disk full" in serve_log(chat, shape)
    assert "fetch_original" not in text_of(chat.last)
    chat.say(shape.call("b", arguments={"text": prose(3000)}), *shape.results(b=prose(3000)))
    assert "fetch_original" not in text_of(chat.context())
    chat.say(*exchanges(20), ASK)
    assert "fetch_original" not in text_of(chat.context())


def test_arguments_that_the_window_forces_out_leave_no_marker_in_the_call(chat, shape):
    chat, arguments = chat(context_window=2000), {"path": "a.txt", "content": prose(3000)}
    chat.say(ASK, shape.call("a", tool="write", arguments=arguments), *shape.results(a="Saved."))
    assert results_in(chat.context()) == ["Saved.\n[Set aside from the call: content]"]
    assert chat.last["messages"][1] == shape.call("a", tool="write", arguments={"path": "a.txt"})


def test_output_is_served_whole_again_when_the_tool_goes(chat, shape):
    chat = chat()
    serve_log(chat, shape, tools=tools("fetch_original"))
    chat.say(tools=tools("lookup"))
    assert all(str(n * 37) in results_in(chat.context())[0] for n in (123, 456))
