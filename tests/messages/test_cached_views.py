"""A message keeps its views, and is freed with them as soon as nothing refers to it."""

import gc
import weakref

import pytest

from offturn.messages import parse, sendable
from offturn.messages.formats.conversion import convert
from tests.support.messages import calls, results, user


@pytest.mark.parametrize("raw", [user("Hi"), calls("anthropic", "a"), results("anthropic", a="Ok")])
def test_a_message_needs_no_garbage_collection(stack, raw):
    stack.callback(gc.enable)
    gc.disable()
    message = parse(raw[0] if isinstance(raw, list) else raw)
    for _ in range(2):
        assert message.unmarked is message.without_signed_reasoning is sendable(message) is message
        assert message.without_results in (message, None)
        assert convert(message, "anthropic").messages == (message,)
    alive = weakref.ref(message)
    del message
    assert alive() is None
