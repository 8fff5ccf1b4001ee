"""A message means the same to the rules in every format, and an edit changes nothing else."""

import copy

import pytest

from offturn.messages import Pairing, Reasoning, parse, sendable
from offturn.messages.display import shown_parts
from tests.support.messages import (
    FORMATS,
    MARK,
    assistant,
    calls,
    image,
    output_message,
    reasoning_item,
    results,
    server_call,
    server_result,
    text,
    user,
)

each_format = pytest.mark.parametrize("format", FORMATS)


@each_format
def test_calls_and_results_read_the_same(format):
    asking, answering = parse(calls(format, "a")[0]), parse(results(format, a="found")[0])
    (call,), (result,) = asking.calls, answering.results
    assert (call.id, call.name, call.parsed()) == ("a", "lookup", {"query": "orders"})
    assert (result.call_id, result.text, answering.texts) == ("a", "found", [])
    assert (asking.role, asking.format, answering.format) == ("assistant", format, format)
    assert answering.has_results
    assert answering.without_results is None
    shown = {"kind": "result", "name": "", "text": "found", "id": "a", "failed": False}
    assert shown_parts(answering) == [shown]


@each_format
def test_edits_keep_other_fields_and_leave_the_original_alone(format):
    raw = results(format, a=[text("long", format), image(format)])[0] | {"extra": 1}
    before, message = copy.deepcopy(raw), parse(raw)
    shortened = message.with_result_text(0, "short")
    assert shortened.raw == results(format, a=[text("short", format), image(format)])[0] | {
        "extra": 1
    }
    noted = shortened.with_media_replaced({0: "[gone]"})
    assert (noted.results[0].text, noted.media) == ("short\n[gone]", ())
    changed = parse(calls(format, "a")[0]).with_arguments({0: {"query": "é"}})
    assert changed.calls[0].parsed() == {"query": "é"}
    assert raw == before


@each_format
def test_text_is_appended_in_the_messages_own_kind_of_block(format):
    message = parse(user([image(format)])).with_text_appended("Now")
    assert message.raw == user([image(format), text("Now", format)])


def test_a_message_that_needs_no_change_is_served_itself():
    message = parse(user([text("Hello")]))
    assert sendable(message.unmarked) is message
    assert parse(user([text("Hello", **MARK)], meta={"id": 1})).unmarked == message


@pytest.mark.parametrize(
    ("fields", "is_signed"),
    [
        ({"reasoning": "Let me think."}, False),
        ({"reasoning_content": "Let me think."}, False),
        ({"reasoning_details": [{"type": "reasoning.text", "text": "Let me think."}]}, False),
        ({"reasoning_details": [{"text": "Let me think.", "signature": "c2ln"}]}, True),
        ({"thinking_blocks": [{"thinking": "Let me think.", "signature": "c2ln"}]}, True),
    ],
)
def test_every_reasoning_field_is_read_and_only_signed_ones_go_stale(fields, is_signed):
    message = parse(assistant("Done", **fields))
    assert isinstance(message.parts[0], Reasoning)
    assert message.parts[0].text == "Let me think."
    assert message.without_signed_reasoning.raw == assistant(
        "Done", **({} if is_signed else fields)
    )


def test_a_shell_tools_output_is_text_that_can_be_shortened():
    chunk = {"stdout": "built", "stderr": "warning", "outcome": {"type": "exit", "exit_code": 2}}
    message = parse({"type": "shell_call_output", "call_id": "a", "output": [chunk]})
    assert message.results[0].text == "built\nwarning\n[Exit code 2]"
    assert message.with_result_text(0, "b").raw["output"] == [chunk | {"stdout": "b", "stderr": ""}]


def test_a_cut_never_parts_a_reply_or_a_server_tools_call_from_its_result():
    reply = [reasoning_item("rs"), output_message("msg", "Looking"), *calls("responses", "a")]
    items = [user("Go"), *reply, *results("responses", a="x"), output_message("m2", "Done")]
    assert Pairing(map(parse, items)).boundaries() == [0, 1, 5, 6]
    paused = [user("Go"), assistant([server_call("s")]), assistant([server_result("s")])]
    assert Pairing(map(parse, paused)).boundaries() == [0, 1, 3]


def test_a_result_that_goes_to_running_code_must_stay_exact():
    (asking,) = calls("anthropic", "code", "model")
    asking["content"][0]["caller"] = {"type": "code_execution_20260120", "tool_id": "s"}
    asking["content"][1]["caller"] = {"type": "direct"}
    pairing = Pairing(map(parse, [asking, *results("anthropic", code="1", model="2")]))
    assert [pairing.is_exact((1, number)) for number in (0, 1)] == [True, False]
