"""The reply that is gathered from a response's bytes."""

import json

import pytest

from offturn.interceptor.response import AnswerReader
from offturn.messages.formats.http.answers import Answer
from tests.support import provider_streams as streams

STREAM = {"content-type": "text/event-stream; charset=utf-8"}
REPLY = streams.Reply("Grüß\u2028Gott", calls=[("a", {"x": 1}), ("b", {})], thinking="Hm.")
ANSWERS = {
    "anthropic": streams.messages_answer(REPLY, 1, "m", 50, "sealed"),
    "openai": streams.chat_answer(REPLY, 1, "m", 50, with_usage=True),
    "responses": streams.responses_answer(REPLY, 1, "m", 50),
}


def heard(format, chunks, headers=STREAM):
    reader = AnswerReader(format, headers)
    for chunk in chunks:
        reader.feed(chunk)
    return reader.answer()


def of_events(format, events):
    return heard(format, map(streams.frame, events))


def of_deltas(*deltas, finish="stop"):
    choices = [{"index": 0, "delta": each} for each in deltas] + [{"finish_reason": finish}]
    return of_events("openai", [{"choices": [each]} for each in choices]).messages


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("size", [1, 7, 10**6])
def test_a_stream_gives_what_the_whole_body_does_however_it_is_cut(format, size, line_end):
    body, events = ANSWERS[format]
    data = b": keep-alive\n\n" + b"".join(map(streams.frame, events))
    data = data.replace(b"\n", line_end)
    whole = heard(format, [json.dumps(body).encode()], {})
    assert heard(format, (data[at : at + size] for at in range(0, len(data), size))) == whole
    assert "Grüß" in str(whole.messages)
    assert whole.usage == body["usage"]


def test_a_stream_that_stops_early_gives_no_reply(format):
    events = ANSWERS[format][1]
    for count in range(len(events) - (2 if format == "openai" else 0)):
        assert of_events(format, events[:count]).messages == []


@pytest.mark.parametrize("data", [b"<html>", b"[]", b'{"choices": 1, "type": "message_start"}'])
def test_what_cannot_be_read_gives_an_empty_answer(format, data):
    assert heard(format, [b"data: " + data + b"\n\n"]) == Answer()
    assert heard(format, [data], {"content-encoding": "br"}) == Answer()


def test_citations_join_their_block_and_an_incomplete_block_is_left_out():
    start, *_, delta, stop = ANSWERS["anthropic"][1]
    citation = {"type": "char_location", "document_title": None}
    first, second = {"index": 0}, {"index": 1}
    events = [
        {"type": "content_block_start", **first, "content_block": {"type": "text", "text": "A"}},
        {
            "type": "content_block_delta",
            **first,
            "delta": {"type": "citations_delta", "citation": citation},
        },
        {"type": "content_block_stop", **first},
        {"type": "content_block_start", **second, "content_block": {"type": "tool_use"}},
        {"type": "content_block_stop", **second, "incomplete": True},
    ]
    (message,) = of_events("anthropic", [start, *events, delta, stop]).messages
    assert message["content"] == [{"type": "text", "text": "A", "citations": [citation]}]


def test_fields_that_a_server_repeats_are_not_joined():
    call = {"index": 0, "id": "c", "type": "function"}
    pieces = [call | {"function": {"name": "f", "arguments": each}} for each in ("{", "}")]
    deltas = [{"role": "assistant", "reasoning_content": "Hm", "tool_calls": [x]} for x in pieces]
    (message,) = of_deltas(*deltas)
    assert (message["role"], message["reasoning_content"]) == ("assistant", "HmHm")
    assert message["tool_calls"] == [
        {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    ]


def test_calls_without_an_index_are_told_apart_by_their_ids():
    calls = [{"id": id, "function": {"name": "f", "arguments": "{}"}} for id in "ab"]
    (message,) = of_deltas(*({"tool_calls": [each]} for each in calls))
    assert message["tool_calls"] == calls


def test_a_filtered_reply_or_one_of_several_is_not_the_reply():
    assert of_deltas({"content": "Well"}, finish="content_filter") == []
    choices = [{"index": n, "message": {"content": "A"}, "finish_reason": "stop"} for n in (0, 1)]
    answer = heard("openai", [json.dumps({"choices": choices, "usage": {"n": 1}}).encode()], {})
    assert answer == Answer([], {"n": 1})


def test_a_completed_response_may_lack_its_output_and_a_queued_one_has_none():
    body, (*events, last) = ANSWERS["responses"]
    bare = {name: value for name, value in body.items() if name != "output"}
    assert of_events("responses", [*events, last | {"response": bare}]).messages == body["output"]
    assert heard("responses", [json.dumps(body | {"status": "queued"}).encode()], {}).messages == []
