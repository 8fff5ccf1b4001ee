"""The SDKs' objects go in, and what comes out the providers accept."""

import copy
import json

import anthropic
import openai
import pytest
from anthropic.types import Message
from openai.types.chat import ChatCompletionMessage, ParsedChatCompletionMessage

import offturn
from offturn import errors
from offturn.client.sdk import as_messages
from tests.support.messages import assistant, user
from tests.support.provider import Provider, Reply, in_turn

THINKING = {"type": "thinking", "thinking": "hm", "signature": "c2ln"}
MARK = {"cache_control": {"type": "ephemeral"}}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def call(arguments, name="fetch_original"):
    return {"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}}


def context(messages, system=None, format="anthropic"):
    sizes = {"tokens": 1, "context_id": "1", "epoch": 1, "revision": 1}
    return offturn.Context(messages=messages, system=system, format=format, **sizes)


@pytest.fixture
def models(stack, client, session):
    ref = client.turn(session, user("alpha\nbeta\ngamma"), system="Be brief.").message_ids[0]
    use = {"id": "t1", "name": "fetch_original", "input": {"ref": ref, "search": None}}
    return stack.enter_context(Provider(in_turn(Reply(tool_use=use), "Done.")))


def test_an_anthropic_tool_loop_is_accepted(client, session, models):
    def create():
        return anthropic.Anthropic(api_key="dummy", base_url=models.url).messages.create(
            model="claude-haiku-5-5",
            max_tokens=99,
            tools=[offturn.retrieval_tools("anthropic")[0]],
            **client.context(session).for_anthropic(cache=True),
        )

    response = create()
    client.publish(session, response, usage=response.usage)
    client.publish(session, user([client.retrieve(session, response.content[0])]))
    assert create().content[0].text == "Done."
    _, asked, answered = models.requests[1]["messages"]
    assert set(asked) == {"role", "content"}
    assert asked["content"][0]["input"]["search"] is None
    assert answered["content"][0]["content"] == "alpha\nbeta\ngamma"


def test_an_openai_tool_loop_is_accepted(client, session, models):
    def create():
        return openai.OpenAI(api_key="dummy", base_url=f"{models.url}/v1").chat.completions.create(
            model="local",
            tools=[offturn.retrieval_tools("openai")[0]],
            **client.context(session).for_openai(),
        )

    response = create()
    client.publish(session, response, usage=response.usage)
    client.publish(session, client.retrieve(session, response.choices[0].message.tool_calls[0]))
    assert create().choices[0].message.content == "Done."
    system, _, asked, answered = models.requests[1]["messages"]
    assert (system["content"], set(asked)) == ("Be brief.", {"role", "tool_calls"})
    assert answered == {"role": "tool", "tool_call_id": "t1", "content": "alpha\nbeta\ngamma"}


def test_an_anthropic_response_loses_its_noise_in_every_form():
    cited = {"type": "char_location", "cited_text": "a", "document_title": None}
    blocks = [THINKING, text("a", citations=[cited])]
    fields = {"id": "msg", "type": "message", "role": "assistant", "model": "m", "usage": {}}
    fields["content"] = [*blocks, text("b", citations=None)]
    response = Message.construct(**fields)
    for form in (response, [response], fields, assistant(response.content)):
        assert as_messages(form) == [assistant([*blocks, text("b")])]


def test_an_openai_message_loses_its_noise():
    parsed = call("{}") | {"index": 0}
    parsed["function"] |= {"parsed_arguments": {}}
    audio = {"id": "a1", "data": "AA==", "expires_at": 1, "transcript": "hi"}
    plain = ChatCompletionMessage(role="assistant", content="a", annotations=[], tool_calls=[])
    calling = ParsedChatCompletionMessage(role="assistant", parsed=1, tool_calls=[parsed])
    messages = [
        plain,
        calling,
        assistant(None, tool_calls=calling.tool_calls),
        ChatCompletionMessage(role="assistant", content=None, refusal="No."),
        ChatCompletionMessage(role="assistant", audio=audio),
    ]
    assert as_messages(messages) == [
        assistant("a"),
        {"role": "assistant", "tool_calls": [call("{}")]},
        assistant(None, tool_calls=[call("{}")]),
        assistant("No."),
        {"role": "assistant", "audio": {"id": "a1"}},
    ]


def test_cache_marks_follow_the_prompt_the_last_request_and_the_end():
    messages = [user("a"), assistant("b"), user("c"), assistant("d"), user([text("e"), text("f")])]
    given = context(messages, "Be brief.")
    before = copy.deepcopy(given)
    assert given.for_anthropic(cache=True) == {
        "system": [text("Be brief.", **MARK)],
        "messages": [
            *(*messages[:2], user([text("c", **MARK)])),
            *(messages[3], user([text("e"), text("f", **MARK)])),
        ],
    }
    assert given == before
    assert given.for_anthropic() == {"system": "Be brief.", "messages": messages}
    assert json.dumps(given.for_anthropic(cache="1h")).count('"ttl": "1h"') == 3


def test_thinking_is_never_marked():
    given = context([user("a"), assistant([text("b"), THINKING]), assistant([THINKING])])
    assert given.for_anthropic(cache=True) == {
        "messages": [user("a"), assistant([text("b", **MARK), THINKING]), assistant([THINKING])]
    }
    assert context([]).for_anthropic(cache=True) == {"messages": []}


def test_the_system_prompt_moves_to_where_each_sdk_wants_it():
    inline = [{"role": "system", "content": "S"}, user("a")]
    assert context([user("a")], "S").for_openai() == {"messages": inline}
    moved = context(inline, format="openai").for_anthropic()
    assert moved == {"system": [text("S")], "messages": [user("a")]}


def test_the_tool_selects_lines_and_searches(client, session):
    ref = client.turn(session, user("alpha\nbeta\ngamma")).message_ids[0]
    for selection in ({"lines": [2, 2], "search": ""}, {"search": "bet"}):
        found = client.retrieve(session, call(json.dumps({"ref": ref, **selection})))
        assert "beta" in found["content"]
        assert found["content"] != "alpha\nbeta\ngamma"


def test_a_models_bad_arguments_become_error_results(client, session):
    client.turn(session, user("alpha"))
    for arguments in (
        *('{"ref": "m1', "[]", "{}", '{"ref": NaN}', '{"ref": "nothing"}'),
        *('{"ref": "m1", "lines": "1-2"}', '{"ref": "m1", "lines": [5, 2]}'),
        '{"ref": "m1", "session": "another"}',
    ):
        assert client.retrieve(session, call(arguments))["content"].startswith("Error: ")
    use = {"type": "tool_use", "id": "t", "name": "fetch_original", "input": {}}
    assert client.retrieve(session, use)["is_error"] is True
    with pytest.raises(errors.Invalid):
        client.retrieve(session, call("{}", name="another_tool"))
