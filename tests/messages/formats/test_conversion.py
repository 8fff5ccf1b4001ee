"""A gateway that switches provider gets its history in the format that it asks for."""

import itertools
import json

import pytest

from offturn.messages import new_message
from offturn.messages.formats import tools
from tests.support import messages as formats
from tests.support import sdk_shapes
from tests.support.messages import (
    FORMATS,
    assistant,
    b64,
    calls,
    document,
    image,
    output_message,
    pdf,
    reasoning_item,
    results,
    server_call,
    server_result,
    text,
    user,
)
from tests.support.rendering import served

PAIRS = list(itertools.product(FORMATS, repeat=2))
THINKING = {"type": "thinking", "thinking": "secret", "signature": "c2ln"}


def converted(messages, format, **options):
    context = served(messages, format, **options)
    sdk_shapes.check_shapes(context)
    return context


def history(format):
    ask = user([text("Compare these", format), image(format), document(format, pdf(1))])
    return [ask, *calls(format, "a", "b"), *results(format, a="one", b="two"), assistant("Same")]


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_text_media_calls_and_results_carry_over(source, target):
    context = converted(history(source), target)
    if source != target == "anthropic":
        assert context["messages"][0]["content"][2].pop("title") == "document.pdf"
    assert (context["messages"], context["unconverted"]) == (history(target), [])


@pytest.mark.parametrize("target", FORMATS)
def test_a_session_may_mix_all_three(target):
    mixed = [message for format in FORMATS for message in history(format)]
    said = json.dumps(converted(mixed, target, system=[text("Be brief.")]))
    assert [said.count(words) for words in ("Be brief.", "Compare", '"one"')] == [1, 3, 3]


def test_the_items_of_a_reply_become_one_message():
    reply = [reasoning_item("rs"), output_message("m", "Looking"), *calls("responses", "a", "b")]
    context = converted([user("Go"), *reply, *results("responses", a="1", b="2")], "openai")
    assert context["messages"][1] == calls("openai", "a", "b")[0] | {"content": "Looking"}
    assert context["unconverted"] == ["In m2, reasoning was left out."]
    assert context["thinking_dropped"]


@pytest.mark.parametrize("target", ["openai", "responses"])
def test_another_providers_reasoning_is_dropped_and_its_tools_become_text(target):
    reply = assistant([THINKING, server_call("s"), server_result("s"), text("High at six.")])
    context = converted([user("Tides?"), reply, user("Thanks")], target)
    said = json.dumps(context["messages"])
    assert "secret" not in said
    assert "tides" in said
    assert "High at six." in said
    assert context["unconverted"][:2] == [
        "In m2, reasoning was left out.",
        "In m2, server_tool_use was turned into text.",
    ]


def test_an_image_in_a_result_follows_the_results_in_chat():
    shot = results("anthropic", a=[text("Loaded"), image("anthropic")], b="two")
    messages = converted([user("Go"), *calls("anthropic", "a", "b"), *shot], "openai")["messages"]
    assert [each["role"] for each in messages] == ["user", "assistant", "tool", "tool", "user"]
    assert messages[2]["content"] == "Loaded\n[The image is in the next user message.]"
    assert messages[4]["content"][1] == image("openai")


@pytest.mark.parametrize(
    "block",
    [
        {"type": "input_audio", "input_audio": {"data": b64(b"RIFF"), "format": "wav"}},
        {"type": "video_url", "video_url": {"url": "https://example.com/clip.mp4"}},
        {"type": "input_image", "file_id": "file_1", "detail": "auto"},
    ],
)
def test_media_that_the_format_cannot_hold_becomes_a_note_and_is_reported(block):
    context = converted([user([block])], "anthropic")
    assert "cannot be shown here" in context["messages"][0]["content"]
    assert context["unconverted"][0].endswith("was replaced by a note.")


@pytest.mark.parametrize("target", ["openai", "responses"])
def test_a_failure_is_said_in_words_where_there_is_no_field_for_it(target):
    (failed,) = results("anthropic", a="No such order")
    failed["content"][0]["is_error"] = True
    messages = converted([user("Go"), *calls("anthropic", "a"), failed], target)["messages"]
    assert messages[-1:] == results(target, a="Error: No such order")


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_long_ids_are_mended_and_stay_distinct(source, target):
    one, two = "call|" + "x" * 400 + "1", "call|" + "x" * 400 + "2"
    exchange = [*calls(source, one, two), *results(source, **{two: "two", one: "one"})]
    assert "No result" not in json.dumps(converted([user("Go"), *exchange], target))


@pytest.mark.parametrize("format", FORMATS)
def test_a_tools_answer_never_mixes_search_results_with_text(format):
    found = {"type": "search_result", "source": "s", "title": "Tides", "content": [text("At six")]}
    (asking,) = calls(format, "a")
    call = tools.read_call((asking.get("content") or asking.get("tool_calls") or [asking])[0])
    for content in ([found], [text("Sources:"), found, formats.image("anthropic")]):
        answer = tools.write_result(call, new_message("user", content).parts)
        answering = user([answer]) if format == "anthropic" else answer
        assert converted([user("Go"), asking, answering], format)["messages"][-1] == answering
        assert "At six" in json.dumps(answer)


def test_the_names_of_tools_are_read_in_every_format():
    defined = [tools.write_tool(format, f"in_{format}", "Does it.", {}) for format in FORMATS]
    grouped = {"type": "namespace", "name": "crm", "tools": [{"type": "function", "name": "find"}]}
    names = tools.tool_names([*defined, grouped, {"type": "web_search"}])
    assert names == ["in_openai", "in_anthropic", "in_responses", "find"]
