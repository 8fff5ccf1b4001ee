"""Promise: a model can fetch and search its own session in every format, and no other."""

import json

import pytest

import offturn
from offturn import errors
from tests.support.messages import assistant, user

FORMATS = ("anthropic", "openai", "responses")
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}
FOUND = {
    "type": "search_result",
    "source": "s",
    "title": "t",
    "content": [{"type": "text", "text": "fact"}],
}


def call(format, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {
        "anthropic": {"type": "tool_use", "id": "c", "name": name, "input": arguments},
        "openai": {"type": "function", "id": "c", "function": function},
        "responses": {"type": "function_call", "id": "fc_1", "call_id": "c", **function},
    }[format]


def result(format, content):
    return {
        "anthropic": {"type": "tool_result", "tool_use_id": "c", "content": content},
        "openai": {"role": "tool", "tool_call_id": "c", "content": content},
        "responses": {"type": "function_call_output", "call_id": "c", "output": content},
    }[format]


def text(words):
    return {"type": "text", "text": words}


def test_both_tools_are_defined_in_each_format():
    for format in FORMATS:
        tools = offturn.retrieval_tools(format)
        names = [each.get("function", each)["name"] for each in tools]
        assert names == ["fetch_original", "search_history"]
    with pytest.raises(errors.Invalid):
        offturn.retrieval_tools("gemini")


def test_a_model_searches_and_then_fetches(client, session):
    client.turn(session, [user("My seat\nis 14C", name="Ada"), assistant("Noted.")], at=86_400)
    for format in FORMATS:
        answer = client.retrieve(session, call(format, "search_history", query="seat", limit=None))
        found = answer.get("content") or answer["output"]
        assert answer == result(format, found)
        assert "\nFri 1970-01-02\nm1 user Ada: My seat\n  is 14C\n" in found
        fetch = call(format, "mcp__offturn__fetch_original", ref="m1")
        assert client.retrieve(session, fetch) == result(format, "My seat\nis 14C")


def test_a_model_reaches_only_its_own_session(client, session):
    client.turn(session, user("mine"), owner=session)
    client.turn(f"{session}-other", user("theirs"), owner=session)
    answer = client.retrieve(session, call("anthropic", "search_history", query="theirs"))
    assert answer["content"].startswith("No message")
    for more in ({"session": f"{session}-other"}, {"owner": session}, {"limit": "many"}):
        asked = call("anthropic", "search_history", query="theirs", **more)
        assert client.retrieve(session, asked)["is_error"]


def test_a_result_holds_only_what_its_provider_allows_there(client, session):
    def fetched(format, ref):
        return client.retrieve(session, call(format, "fetch_original", ref=ref))["content"]

    marked = {**text("a"), "cache_control": {"type": "ephemeral"}}
    client.turn(session, [user([marked, text(""), IMAGE]), user([FOUND]), user([FOUND, text("b")])])
    assert fetched("anthropic", "m1") == [text("a"), IMAGE]
    assert {block["type"] for block in fetched("openai", "m1")} == {"text"}
    assert fetched("anthropic", "m2") == [FOUND]
    mixed = fetched("anthropic", "m3")
    assert [block["type"] for block in mixed] == ["text", "text"]
    assert "fact" in mixed[0]["text"]


def test_a_call_is_fetched_with_its_arguments_in_each_format(client, session):
    edits = {format: call(format, "edit", path="a.py") for format in FORMATS}
    said = [assistant([edits["anthropic"]]), assistant("Now", tool_calls=[edits["openai"]])]
    for number, message in enumerate([*said, edits["responses"]]):
        client.turn(f"{session}{number}", message)
        for format in FORMATS:
            answer = client.retrieve(f"{session}{number}", call(format, "fetch_original", ref="m1"))
            assert "a.py" in json.dumps(answer)


def test_people_search_an_owners_sessions(client, session):
    client.turn(session, user("tulip bulbs"), owner=session)
    (hit,) = client.search("tulips", owner=session).hits
    assert (hit.session, hit.ref, hit.text) == (session, "m1", "tulip bulbs")
