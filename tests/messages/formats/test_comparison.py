"""A reply as the provider returned it equals the copy that a client sends back."""

import pytest
from anthropic.types import Message
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage

from offturn.messages import parse
from offturn.messages.formats.comparison import comparison_key
from tests.support.formats import MARK, calls, image, output_message, reasoning_item, results, text
from tests.support.wire import assistant, user

(USE,), (CHAT,), (ITEM,) = (calls(each, "a") for each in ("anthropic", "openai", "responses"))
RESPONSE = {"id": "msg_1", "type": "message", "model": "m", "usage": {}, "stop_reason": "tool_use"}
RESERIALISED = {"name": "lookup", "arguments": '{ "query":"orders" }'}


def key(raw):
    return comparison_key(parse(raw))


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
