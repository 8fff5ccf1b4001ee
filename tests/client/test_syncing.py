"""Promise: the client sends only what is new in a history, and the store still ends up right."""

import json

import pytest
from anthropic.types import TextBlock, ToolUseBlock
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage

from offturn import errors
from tests.support.messages import assistant, user


@pytest.fixture
def watched(connect, service, proxy):
    return connect(proxy.url, prefix=service.prefix)


def test_only_what_is_new_travels_even_after_an_edit_or_a_moved_mark(watched, proxy, session):
    marked = user([{"type": "text", "text": "first-ask", "cache_control": {"type": "ephemeral"}}])
    prompts = {"system": "the-prompt", "tools": [{"name": "the-tool"}]}
    watched.sync(session, [marked], **prompts)
    proxy.sent.clear()
    history = [user("first-ask"), assistant("Yes?"), user("second-ask")]
    assert watched.sync(session, history, **prompts).added == 2
    history[2]["content"] = "edited in place"
    assert watched.sync(session, history, **prompts).undone == 1
    assert not any(word in proxy.sent for word in (b"first-ask", b"the-prompt", b"the-tool"))

    watched.sync(session, history, system="Another prompt")
    stored = watched.get(session)
    assert (stored.messages, stored.system) == ([marked, *history[1:]], "Another prompt")


@pytest.mark.parametrize("meddle", ["rewind", "delete", "turn", "prompt"])
def test_it_recovers_when_someone_else_changed_the_session(client, service, session, meddle):
    history = [user("One"), assistant("Two"), user("Three")]
    client.sync(session, history, system="Mine")
    type, fields = {
        "turn": ("turn", {"messages": [assistant("Not mine")]}),
        "prompt": ("turn", {"system": "Not mine"}),
    }.get(meddle, (meddle, {}))
    service.wire.ok(session, type, **fields)
    history.append(assistant("Four"))
    client.sync(session, history, system="Mine")
    stored = client.get(session)
    assert (stored.messages, stored.system) == (history, "Mine")


def test_a_sync_with_an_event_id_can_be_repeated(client, session):
    client.sync(session, [user("One")])
    history = [user("One"), assistant("Two")]
    assert [client.sync(session, history, event_id="e").added for _ in range(2)] == [1, 1]


def test_a_malformed_message_is_named_by_its_place_in_the_history(client, session):
    client.sync(session, [user("One")])
    with pytest.raises(errors.Invalid, match=r"messages\.1"):
        client.sync(session, [user("One"), {"role": "wizard", "content": "Two"}])


def test_a_fork_is_synced_cheaply_and_deleted_with_its_owners_other_sessions(client, session):
    history = [user("One"), assistant("Two"), user("Three")]
    client.sync(session, history, owner=session)
    assert client.fork(f"{session}-2", session, message_id="m2").message_ids == ["m1", "m2"]
    assert client.sync(f"{session}-2", [*history[:2], user("Other")]).kept == 2
    assert client.delete_all(owner=session) == 2
    assert client.sessions(owner=session).sessions == []


@pytest.mark.parametrize("limit", [{"max_event_bytes": 5000}, {"max_turn_messages": 4}])
def test_a_history_too_large_for_one_event_is_sent_in_parts(connect, running, session, limit):
    service = running(real_redis=True, **limit)
    history = [(user, assistant)[n % 2](f"{n} " * 300) for n in range(30)]
    first, restarted = (connect(service.url, prefix=service.prefix) for _ in range(2))
    first.sync(session, history[:-1], system="Be brief.")
    synced = restarted.sync(session, history, system="Be brief.")
    assert (synced.kept + synced.added, synced.undone) == (30, 0)
    stored = service.wire.ok(session, "export")
    assert (stored["messages"], stored["undone"]) == (history, [])

    history[20] = user("Edited")
    first.sync(session, history[:25])
    assert first.get(session).messages == history[:25]
    with pytest.raises(errors.TooLarge):
        first.sync(session, [*history[:25], user("x" * 2**24)])


def test_replies_that_went_through_model_dump_are_the_same_messages(client, session):
    function = {"name": "weather", "arguments": "{}"}
    call = {"id": "c1", "type": "function", "function": function}
    text = {"type": "output_text", "text": "Rain", "annotations": []}
    item = {"type": "message", "id": "msg_1", "status": "completed", "content": [text]}
    blocks = [
        TextBlock(type="text", text="Looking"),
        ToolUseBlock(type="tool_use", id="t1", name="weather", input={"day": None}),
    ]
    replies = [
        ChatCompletionMessage(role="assistant", tool_calls=[call]),
        ResponseFunctionToolCall(type="function_call", call_id="c2", **function),
        ResponseOutputMessage(role="assistant", **item),
    ]
    client.turn(session, [user("Weather?"), *replies, assistant(blocks)])
    dumped = [*(x.model_dump() for x in replies), assistant([x.model_dump() for x in blocks])]
    synced = client.sync(session, [user("Weather?"), *dumped])
    assert (synced.kept, synced.undone, synced.added) == (5, 0, 0)


def test_a_context_comes_with_the_sync_in_one_event(watched, proxy, session):
    history = [user("One")]
    for number in range(3):
        proxy.sent.clear()
        context = watched.context_for(session, history, timeout=30)
        assert (context.source, context.messages) == ("service", history)
        assert proxy.sent.count(b'"reply_to"') == 1
        history += [assistant(f"Reply {number}"), user("More")]


@pytest.mark.parametrize(
    ("recorded", "handed_back"),
    [({"reasoning_content": "Count."}, {}), ({}, {"reasoning_content": " "})],
)
def test_the_callers_copy_wins_also_after_a_changed_message(client, session, recorded, handed_back):
    call = {"id": "c1", "type": "function", "function": {"name": "orders", "arguments": "{}"}}
    rows = json.dumps([{"order": n, "state": "late", "city": "Graz"} for n in range(80)], indent=2)
    result = {"role": "tool", "tool_call_id": "c1", "content": rows}
    history = [user("Which are late?"), assistant(None, tool_calls=[call]), result]
    first = client.context_for(session, history, timeout=30)
    client.record_reply(session, first, assistant("All.", **recorded))
    history += [assistant("All.", **handed_back), user("Thanks", meta={"id": 5})]
    context = client.context_for(session, history, timeout=30)
    assert context.origins == [0, 1, None, 3, 4]
    assert context.messages[2] != result
    assert context.messages[3:] == [history[3], user("Thanks")]


def test_a_copy_that_a_provider_would_refuse_does_not_win(client, session):
    first = client.context_for(session, [user("Hi")], timeout=30)
    client.record_reply(session, first, assistant("Hello"))
    history = [user("Hi"), assistant("Hello", tool_calls=[], annotations=[]), user("Thanks")]
    assert client.context_for(session, history, timeout=30).messages[1] == assistant("Hello")


def test_a_new_epoch_says_how_much_of_the_last_context_it_keeps(client, session):
    history = [(user, assistant)[n % 2](f"Line {n}. " + "Words. " * 40) for n in range(41)]
    client.context_for(session, history[:-2], system="Be brief.", timeout=30)
    assert client.context_for(session, history, timeout=30).cached is None
    client.configure(session, {"context_window": 3000})
    compacted = client.context_for(session, history, timeout=30)
    assert (compacted.cached, compacted.origins[:2]) == (1, [None, None])
    assert compacted.origins[-2:] == [39, 40]


def test_a_read_only_context_shares_the_beginning_and_stores_nothing(client, session):
    client.configure(session, {"context_window": 4000})
    history = [(user, assistant)[n % 2](f"Line {n}. " + "Words. " * 40) for n in range(81)]
    served = client.context_for(session, history, timeout=30)
    side = [*history[:-1], user("Sum it up")]
    context = client.context_for(session, side, read_only=True, timeout=30)
    assert len(served.messages) < 40
    assert (context.source, context.messages) == ("service", [*served.messages[:-1], side[-1]])
    assert client.get(session).revision == served.revision
    unknown = client.context_for(f"{session}-2", side, read_only=True, timeout=30)
    assert (unknown.source, unknown.messages) == ("history", side)
    with pytest.raises(errors.NotFound):
        client.get(f"{session}-2")


def test_a_branch_has_only_the_beginning_that_it_shares(client, session):
    history = [user("One"), assistant("Two"), user("Private")]
    client.sync(session, history, owner=session)
    edited = [*history[:2], user("Other")]
    assert client.sync(f"{session}-2", edited, fork_from=session, owner=session).kept == 2
    branch = client.export(f"{session}-2")
    assert (branch.messages, branch.undone) == (edited, [])
    with pytest.raises(errors.OffturnError):
        client.sync(f"{session}-3", edited, fork_from=session, owner="another")


def test_erased_text_never_comes_back_with_a_history(client, session):
    secret = user("My pin is zanzibar")
    chat = [(user, assistant)[n % 2](f"Line {n}") for n in range(9)]
    history = [*chat[:2], secret, *chat[3:5]]
    client.context_for(session, history, timeout=30)
    assert client.erase(session, message_ids=["m3"]).erased == 1
    client.fork(f"{session}-2", session)
    for later in (
        [*history, *chat[5:7]],
        [*history[2:], *chat[5:]],
        [user("Inserted before"), *history],
        [user("Another chat")],
        history,
    ):
        for each in (session, f"{session}-2"):
            context = client.context_for(each, later, timeout=30)
            assert (context.source, len(context.messages)) == ("service", len(later))
            assert "zanzibar" not in str((context.messages, client.export(each)))


def test_a_reply_in_flight_does_not_bring_a_deleted_session_back(client, session):
    context = client.context_for(session, [user("One")], timeout=30)
    client.delete(session)
    client.record_reply(session, context, assistant("Late"), usage={"input_tokens": 9})
    client.publish(session, assistant("Late too"), usage={"input_tokens": 9})
    with pytest.raises(errors.NotFound):
        client.get(session)


@pytest.mark.parametrize("way", ["sync", "edit"])
def test_a_message_can_be_pinned_after_it_was_compacted(client, session, way):
    client.configure(session, {"context_window": 4000})
    history = [(user, assistant)[n % 2](f"Line {n}. " + "Words. " * 40) for n in range(81)]
    message = history[11]
    assert message not in client.context_for(session, history, timeout=30).messages
    for pin in (True, False):
        history[11] = message | {"meta": {"pin": pin}}
        if way == "edit":
            client.edit(session, "m12", history[11])
        else:
            assert client.sync(session, history).undone == 0
        assert (message in client.context(session).messages) is pin
        assert client.get(session).messages[11] == history[11]
