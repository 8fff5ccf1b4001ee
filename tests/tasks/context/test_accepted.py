"""The provider accepts every context. `Chat.context` holds each one against the validator."""

import json

import pytest

from tests.support.messages import Anthropic, OpenAI, assistant, user
from tests.tasks.context.chat import exchanges, prose, results_in, text_of

MARK = {"cache_control": {"type": "ephemeral"}}


def test_a_result_without_a_call_is_left_out_and_stays_readable(chat, shape):
    chat = chat()
    stray = shape.results(zz="stray")
    ids = chat.say(user("Go"), shape.call("a"), *shape.results(a="one"), *stray, assistant("Done"))
    assert results_in(chat.context()) == ["one"]
    assert chat.ok("original", ref=ids[3])["content"] == "stray"


def test_a_call_that_was_never_answered_gets_a_stand_in(chat, shape):
    chat = chat()
    chat.say(user("Go"), shape.call("a"), user("Never mind"))
    assert results_in(chat.context()) == ["[No result arrived for this call.]"]


def test_a_late_result_starts_an_epoch_only_if_its_call_was_served_unanswered(chat, shape):
    served, inspected = chat(format=shape.name), chat(format=shape.name)
    for each in (served, inspected):
        each.say(user("Go"))
        each.context()
        each.say(shape.call("a", "b"), *shape.results(b="two"), user("Hurry"))
    served.context()
    inspected.ok("inspect")
    for each, epoch in ((served, 2), (inspected, 1)):
        each.say(*shape.results(a="one"))
        assert results_in(each.context()) == ["two", "one"]
        assert each.last["epoch"] == epoch


def test_a_result_that_comes_twice_changes_nothing(chat, shape):
    chat = chat()
    chat.say(user("Go"), shape.call("a"), *shape.results(a="first"))
    first = chat.context()
    chat.say(*shape.results(a="second"))
    assert chat.context()["messages"] == first["messages"]


def test_reused_call_ids_keep_their_own_results(chat, shape):
    chat = chat()
    chat.say(user("Go"))
    for n in range(3):
        chat.say(shape.call("call.1"), *shape.results(**{"call.1": f"result {n}"}))
        chat.context()
    assert results_in(chat.last) == ["result 0", "result 1", "result 2"]
    assert chat.last["epoch"] == 1


def test_a_result_whose_call_was_compacted_away_arrives_as_text(chat, shape):
    chat = chat()
    chat.say(user("Start the build"), shape.call("slow"), *exchanges(6))
    chat.compact()
    chat.context()
    chat.say(*shape.results(slow="build 4711 passed"))
    assert "build 4711 passed" in text_of(chat.context())
    assert chat.last["epoch"] == 1


def test_results_that_follow_a_running_one_stay_where_they_came(chat):
    def result(status, text):
        return user(
            [{"type": "tool_result", "tool_use_id": "a", "status": status, "content": text}]
        )

    chat = chat()
    sent = [user("Go"), Anthropic.call("a"), result("running", "10%"), assistant("Waiting")]
    chat.say(*sent)
    chat.context()
    chat.say(result("completed", "done"))
    assert chat.context()["messages"] == [*sent, result("completed", "done")]


@pytest.mark.parametrize(
    ("sent", "served"),
    [('{"path": "a', {"raw_arguments": '{"path": "a'}), ("", {}), (None, {}), ({"n": 1}, {"n": 1})],
)
def test_arguments_become_valid_json(chat, sent, served):
    chat, call = chat(), OpenAI.call("a")
    call["tool_calls"][0]["function"]["arguments"] = sent
    chat.say(user("Go"), call, *OpenAI.results(a=None))
    arguments = chat.context()["messages"][1]["tool_calls"][0]["function"]["arguments"]
    assert json.loads(arguments) == served


def test_older_function_calls_and_custom_tools_pass_through(chat):
    custom = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    sent = [
        user("Go"),
        assistant(None, function_call={"name": "now", "arguments": "{}"}),
        {"role": "function", "name": "now", "content": "noon"},
        assistant("", tool_calls=[custom]),
        *OpenAI.results(c="1"),
    ]
    chat = chat()
    chat.say(*sent)
    assert chat.context()["messages"] == sent


def test_what_providers_refuse_is_removed_and_the_unknown_is_untouched(chat):
    server = [
        {"type": "server_tool_use", "id": "srv.1", "name": "web_search", "input": {"query": "x"}},
        {"type": "web_search_tool_result", "tool_use_id": "srv.1", "content": []},
        {"type": "hologram", "depth": 3},
    ]
    sent = [
        assistant("Hello"),
        user(
            [{"type": "text", "text": " "}, {"type": "text", "text": "a\ud800", **MARK}],
            meta={"id": 1},
        ),
        assistant(""),
        assistant([{"type": "text", "text": ""}, *server], tool_calls=[], novel=True),
    ]
    chat = chat(format="anthropic")
    chat.say(*sent, system=[{"type": "text", "text": "Be brief", **MARK}])
    assert chat.context()["messages"][1:] == [
        assistant("Hello"),
        user([{"type": "text", "text": "a\ufffd"}]),
        assistant(server, novel=True),
    ]
    assert chat.ok("get")["messages"] == sent


def test_the_format_decides_where_system_messages_go(chat):
    chat = chat()
    notice = {"role": "developer", "content": "Now in French"}
    chat.say(user("Hi"), assistant("Hello"), notice, user("Encore"), system="Be brief")
    roles = [message["role"] for message in chat.context()["messages"]]
    assert roles == ["system", "user", "assistant", "developer", "user"]
    system = chat.context(format="anthropic")["system"]
    assert [block["text"] for block in system] == ["Be brief", "Now in French"]


def test_the_format_defaults_to_the_shape_of_the_tool_messages(chat, shape):
    chat = chat()
    chat.say(user("Go"), shape.call("a"), *shape.results(a="one"), system="Be brief")
    assert chat.context()["format"] == shape.name


def test_a_signed_compaction_block_comes_first_and_outlasts_our_compactions(chat):
    block = assistant([{"type": "compaction", "content": prose(30), "signature": "c2ln"}])
    chat = chat(format="anthropic")
    chat.say(*exchanges(2), block, user("Go on"))
    assert chat.context()["messages"] == [block, user("Go on")]
    chat.say(*exchanges(6, start=2))
    assert chat.compact()["source"] == "digest"
    assert chat.context()["messages"][0] == block
