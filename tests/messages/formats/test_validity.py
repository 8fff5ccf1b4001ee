"""Nothing is accepted and then dropped: a shape that we do not know is refused by name."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from offturn.context.entries import HistoryEntry
from offturn.context.history import History
from offturn.context.render.render import render
from offturn.messages import check_message, parse
from offturn.messages.display import shown_parts
from offturn.messages.formats import FORMATS
from offturn.messages.hashing import content_hash
from tests.support.messages import assistant, user


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "user", "parts": [{"type": "text", "text": "Hi"}]}, "Vercel's AI SDK. Send"),
        (assistant([{"type": "tool-call", "toolCallId": "a"}]), "Vercel's AI SDK"),
        ({"role": "user", "parts": [{"text": "Hi"}]}, "Gemini's format. Send"),
        ({"role": "model", "parts": [{"text": "Hi"}]}, "Gemini's format"),
        ({"type": "human", "content": "Hi"}, "LangChain"),
        (user([{"text": "Hi"}]), "Bedrock's Converse API"),
        ({"role": "user", "text": "Hi"}, "the field text is not read"),
        ({"choices": [{"message": assistant("Hi")}]}, "a whole response"),
        ({"type": "text", "text": "Hi"}, "in a message that has a role"),
        ({"content": "Hi"}, "role must be one of"),
        ({"type": "function_call", "name": "f"}, "needs the string call_id"),
        ({"type": "function_call_output", "call_id": "a", "output": {}}, "output must be a string"),
        (assistant("", tool_calls=[{"id": "a", "name": "f", "args": {}}]), "LangChain"),
    ],
)
def test_another_shape_is_refused_with_its_cause(message, cause):
    with pytest.raises(ValueError, match=cause):
        check_message(message)


def test_an_item_of_a_type_that_is_newer_than_we_are_is_kept():
    item = {"type": "telepathy_call", "id": "t", "thought": "tea"}
    assert check_message(item) is item


TYPES = st.sampled_from(
    [
        *sorted(kind for each in FORMATS.values() for kind in each.BLOCK_TYPES),
        *("text", "input_text", "message", "reasoning", "function_call", "function_call_output"),
        *("shell_call", "shell_call_output", "computer_call_output", "custom_tool_call", "video"),
        *("tool_search_call", "tool_search_output", "additional_tools", "function", "custom"),
    ]
)
FIELDS = st.sampled_from(
    [
        *("content", "output", "source", "caller", "summary", "tool_calls", "function", "custom"),
        *("function_call", "image_url", "file", "arguments", "input", "reasoning_details", "data"),
        *("url", "refusal", "audio", "execution", "status", "phase"),
    ]
)
NAMED = dict.fromkeys(("id", "call_id", "tool_use_id", "tool_call_id", "name", "text"), "a")
VALUES = st.recursive(
    st.sampled_from([None, 1, "", "a", "data:,", [], {}]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.builds(
            lambda kind, more: {"type": kind, **NAMED, **more},
            TYPES,
            st.dictionaries(FIELDS, inner, max_size=2),
        )
    ),
    max_leaves=4,
)
HEADS = st.builds(lambda kind: {"type": kind}, TYPES) | st.sampled_from(
    [{"role": role} for role in ("user", "assistant", "tool", "system", "function")]
)
MESSAGES = st.builds(
    lambda head, content, more: {**head, **NAMED, "content": content, **more},
    HEADS,
    st.lists(VALUES, min_size=1, max_size=2) | st.just("a"),
    st.dictionaries(FIELDS, VALUES, max_size=2),
)


def is_accepted(message):
    try:
        return bool(check_message(message))
    except ValueError:
        return False


@seed(11)
@settings(max_examples=150, deadline=None)
@given(st.lists(MESSAGES, min_size=3, max_size=6))
def test_whatever_is_accepted_can_be_read_and_rendered(messages):
    parsed = [parse(message) for message in messages if is_accepted(message)]
    for message in parsed:
        assert content_hash(message)
        assert len(shown_parts(message)) >= len(message.parts)
    history = History(entries=[HistoryEntry(n, message) for n, message in enumerate(parsed, 1)])
    for format in (None, *FORMATS):
        assert render(history, format).estimate > 0
