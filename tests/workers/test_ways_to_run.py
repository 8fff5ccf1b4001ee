"""Embedded mode and a cluster run the same code and give the same results."""

import pytest

from tests.support.messages import assistant, user
from tests.support.provider import Provider


@pytest.fixture(params=["embedded", "cluster"])
def wire(request, stack):
    model = stack.enter_context(Provider())
    start = request.getfixturevalue("running" if request.param == "embedded" else "cluster")
    return start(model=model).wire


def test_a_chat_is_titled_served_undone_and_deleted(wire):
    chat = [user("Plan a trip to Oslo"), assistant("When?"), user("In May")]
    assert wire.ok("s", "turn", messages=chat, owner="o")["message_ids"] == ["m1", "m2", "m3"]
    assert wire.ok("s", "context")["messages"] == chat
    assert wire.settled("s")["usage"]["model_calls"] == 1
    assert [each["source"] for each in wire.updates("s", "title")] == ["derived", "llm"]
    assert wire.ok("s", "suggest_title")["title"]
    assert wire.ok("s", "rewind")["message_ids"] == ["m1", "m2"]
    assert [each["session"] for each in wire.ok("", "list", owner="o")["sessions"]] == ["s"]
    wire.ok("s", "delete")
    assert wire.refused("s", "get")["code"] == "not_found"
    assert [each["type"] for each in wire.stream()] == ["deleted"]

    large = user("word " * 2_000_000)
    wire.ok("large", "turn", messages=[large])
    assert wire.ok("large", "get")["messages"] == [large]
