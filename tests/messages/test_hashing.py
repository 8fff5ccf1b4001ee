"""A reply as the provider returned it equals the copy that a client sends back."""

import pytest
from anthropic.types import Message
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage

from offturn.messages import parse
from offturn.messages.encoding import encode
from offturn.messages.hashing import (
    ByteHash,
    common_prefix,
    content_hash,
    hash_of,
    loose_text,
    prefix_hashes,
)
from tests.support.messages import (
    MARK,
    assistant,
    calls,
    image,
    output_message,
    reasoning_item,
    results,
    text,
    user,
)

(USE,), (CHAT,), (ITEM,) = (calls(each, "a") for each in ("anthropic", "openai", "responses"))
RESPONSE = {"id": "msg_1", "type": "message", "model": "m", "usage": {}, "stop_reason": "tool_use"}
RESERIALISED = {"name": "lookup", "arguments": '{ "query":"orders" }'}


def key(raw):
    return content_hash(parse(raw))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (user("Hi"), user([text("Hi", **MARK)], meta={"id": 7})),
        (user("Hi"), {"type": "message", "content": [text("Hi", "responses")], "role": "user"}),
        (USE, Message.construct(**USE, **RESPONSE).model_dump(warnings=False)),
        (CHAT, ChatCompletionMessage(**CHAT).model_dump()),
        (CHAT, assistant("", tool_calls=[{"id": "a", "function": RESERIALISED}], reasoning="hm")),
        (ITEM, ResponseFunctionToolCall(**ITEM, id="fc", status="completed").model_dump()),
        (assistant("Done"), ResponseOutputMessage(**output_message("m", "Done")).model_dump()),
        (
            calls("openai", "a", arguments={"n": 1.0})[0],
            calls("openai", "a", arguments={"n": 1})[0],
        ),
        (results("anthropic", a="x")[0], results("anthropic", a=[text("x", **MARK)])[0]),
        (assistant(None, refusal="No."), assistant("No.")),
    ],
)
def test_copies_that_say_the_same_are_equal(one, other):
    assert key(one) == key(other)


def test_messages_that_differ_to_a_model_are_not():
    different = [
        *(user("Hi"), user("Hi "), assistant("Hi"), user("Hi", name="ann"), USE),
        *(calls("anthropic", "b")[0], calls("anthropic", "a", arguments={"query": None})[0]),
        *(results("openai", a="x")[0], results("openai", a="y")[0], results("openai", b="x")[0]),
        *(user([image("openai")]), user([image("openai", b"other")])),
        *(reasoning_item("rs", "one"), reasoning_item("rs", "two")),
        *({"type": "item_reference", "id": "a"}, {"type": "item_reference", "id": "b"}),
    ]
    assert len(set(map(key, different))) == len(different)


def test_the_stored_hashes_never_change():
    call = {"type": "tool_use", "id": "a", "name": "read", "input": {"n": 1.0}}
    history = [parse(user("Grüße")), parse(assistant([call]))]
    contents = [content_hash(message) for message in history]
    assert contents == ["9f3bd90cfec60545f0b12a49453f47b1", "2953623aa2a74ec66aa4edfca31b6b41"]
    assert prefix_hashes(contents) == ["", "61d26369a5f1f1d23750ffb2", "8313015db5c2327fca337655"]
    assert hash_of("salt", loose_text(history)) == "f44e5dc3fb77b859cff6c5e21e4d0be6"
    exact = ByteHash()
    assert exact.add(encode(history[0].raw).data) == "e9fdbeb1e2d7db4187534e69"
    exact.copy().add(b"only in the copy")
    assert exact.add(encode(history[1].raw).data) == "5adaa290549550b564d2d9c9"


@pytest.mark.parametrize(
    ("one", "other", "shared"), [("abc", "abd", 2), ("ab", "abc", 2), ("x", "y", 0), ("", "a", 0)]
)
def test_the_common_prefix_ends_at_the_first_difference(one, other, shared):
    assert common_prefix(one, other) == common_prefix(other, one) == shared
