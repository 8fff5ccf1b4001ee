"""The validator refuses each kind of context that a provider is known to refuse."""

import pytest

from tests.support import validator
from tests.support.messages import (
    assistant,
    calls,
    reasoning_item,
    results,
    server_call,
    server_result,
    text,
    user,
)

GO = user("Go")
FOUND = {"type": "search_result", "source": "s", "title": "t", "content": [text("x")]}
BROWSE = {"type": "tool_use", "id": "a", "name": "click", "input": {}, "toolset_name": "browser"}
LONG = "x" * 65


@pytest.mark.parametrize(
    ("format", "messages", "cause"),
    [
        ("anthropic", [GO, *calls("openai", "a"), *results("openai", a="x")], "chat's"),
        ("anthropic", [GO, assistant("Hi", usage={})], "requests do not have"),
        ("anthropic", [GO, assistant([server_result("s")])], "result without its call"),
        ("anthropic", [GO, assistant([server_call("s")]), GO], "call without its result"),
        ("anthropic", [GO, assistant([BROWSE]), *results("anthropic", a="x")], "toolset_name"),
        (
            "anthropic",
            [GO, *calls("anthropic", "a"), *results("anthropic", a=[FOUND, text("x")])],
            "search results beside text",
        ),
        ("openai", [GO, *calls("anthropic", "a")], "another format's block"),
        ("openai", [GO, *calls("openai", LONG), *results("openai", **{LONG: "x"})], "too long"),
        ("responses", [GO, reasoning_item("rs"), GO], "reasoning alone"),
        ("responses", [GO, *calls("responses", "a")], "call without its result"),
        ("responses", [GO, *results("responses", a="x")], "result without its call"),
    ],
)
def test_a_broken_context_is_refused(format, messages, cause):
    with pytest.raises(AssertionError, match=cause):
        validator.check_accepted({"format": format, "system": None, "messages": messages})


def test_a_tool_addition_in_the_system_field_is_refused():
    context = {"format": "anthropic", "system": [{"type": "tool_addition"}], "messages": [GO]}
    with pytest.raises(AssertionError, match="system is text"):
        validator.check_accepted(context)


def test_a_context_that_ends_on_the_assistant_after_an_ask_is_refused():
    context = {"system": None, "messages": [GO, assistant("Hi")]}
    with pytest.raises(AssertionError, match="ends on the assistant"):
        validator.check_holds(context, [GO, assistant("Hi"), user(" ")])
