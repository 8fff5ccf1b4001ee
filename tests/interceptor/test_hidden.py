"""A session keeps our tools and its hidden rounds, on any proxy process and in an outage."""

import json
import signal

import pytest

from offturn import retrieval_tools
from offturn.interceptor.hidden_fetches import UNAVAILABLE
from tests.support.provider import Reply, as_the_model_reads
from tests.support.provider_sdks import LOG, LOST_LINE, Agent, fetch, tool, tool_names
from tests.support.proxied import Chat, Proxied
from tests.support.servers import RedisServer
from tests.support.service import Running, new_prefix
from tests.support.waiting import eventually

ALL_TOOLS = ["shell", "fetch_original", "search_history"]


def fetched(rig, format, **fields):
    agent = Agent(rig, format, **fields).read_log()
    script = fetch("Let me look.", thinking="Hm."), Reply("It took 3 ms.", thinking="So.")
    agent.say("And order 317?", *script)
    return agent


def continues(rig, earlier):
    """Says whether the last request begins with an earlier one, so that the cache holds."""
    history = as_the_model_reads(earlier.history)
    same_tools = rig.last.body["tools"] == earlier.body["tools"]
    return same_tools and as_the_model_reads(rig.last.history)[: len(history)] == history


def has_fetch(rig):
    return LOST_LINE in rig.last.raw.decode()


@pytest.fixture
def redis(stack, redis_server):
    return stack.enter_context(RedisServer())


@pytest.fixture
def fragile(stack, redis):
    """A proxy on a Redis of the test's own, which `freeze` stops."""
    service = stack.enter_context(Running(redis_url=redis.url, prefix=new_prefix()))
    rig = stack.enter_context(Proxied(service.url, service.prefix, proxy_deadline_seconds=3))
    stack.callback(redis.process.send_signal, signal.SIGCONT)
    rig.freeze = lambda: redis.process.send_signal(signal.SIGSTOP)
    return rig


def test_the_rounds_come_back_in_place_on_any_process(rig, format):
    agent = fetched(rig, format)
    for url in (rig.url, rig.start_proxy(), rig.url):
        agent.url, earlier = url, rig.last
        agent.say("Thanks.")
        assert continues(rig, earlier)
        assert b"offturn:hidden" not in rig.last.raw
    assert rig.last.raw.count(b"Let me look.") == rig.last.raw.count(b"It took 3 ms.") == 1
    assert b"So." in rig.last.raw or rig.last.raw.count(b"sealed") == 2
    assert (rig.provider.refusals, rig.stored(agent.session).undone) == ([], [])


def test_they_come_back_with_the_callers_own_copy_of_its_call(rig):
    agent = Agent(rig, "anthropic").read_log()
    edit = Reply(calls=[("shell", {"command": "edit"})], thinking="So.")
    agent.say("Fix order 317.", fetch(thinking="Hm."), edit)
    earlier = rig.last
    agent.history[-1]["content"][-1]["input"]["replace_all"] = False
    for step in (lambda: agent.answer_call("Edited."), lambda: agent.say("Thanks.")):
        step()
        assert continues(rig, earlier)
        assert b"replace_all" in rig.last.raw
    assert rig.provider.refusals == []


def test_they_come_back_to_a_caller_that_refers_to_stored_items(rig):
    agent = fetched(rig, "responses")
    agent.history[-4:] = [{"type": "item_reference", "id": x["id"]} for x in agent.history[-4:]]
    agent.say("Thanks.")
    assert has_fetch(rig)


@pytest.mark.parametrize("reasoning", [None, " "])
def test_they_treat_reasoning_as_the_caller_does(rig, reasoning):
    agent = Agent(rig, "openai").read_log()

    def hand_back():
        for message in agent.history:
            if message["role"] == "assistant":
                message.pop("reasoning_content", None)
                message |= {"reasoning_content": reasoning} if reasoning else {}

    for script in ([fetch(thinking="Hm."), fetch(), Reply("It took 3 ms.", thinking="So.")], []):
        hand_back()
        agent.say("And order 317?", *script)
        replies = [each for each in rig.last.history if each["role"] == "assistant"]
        assert has_fetch(rig)
        if reasoning or not script:
            assert {"reasoning_content" in each for each in replies} == {bool(reasoning)}


def test_a_server_that_refuses_its_own_reasoning_is_asked_again_without_it(rig):
    refusal = Reply("property 'reasoning_content' is unsupported", status=400)
    assert Agent(rig, "openai").say("Hello.", fetch(thinking="Hm."), refusal, "Hi.") == "Hi."
    assert b"reasoning_content" not in rig.last.raw


@pytest.mark.parametrize("stream", [False, True])
def test_a_stored_response_goes_on_from_its_last_round_with_our_results(rig, stream):
    agent = Agent(rig, "responses", stream=stream)
    agent.say("Hello.", fetch(), fetch("", ("shell", {}), ref="m1"))
    agent.history, agent.fields["previous_response_id"] = [], agent.answer["id"]
    agent.answer_call("Done.")
    assert rig.last.body["previous_response_id"] == "resp_2"
    assert [each["call_id"] for each in rig.last.history] == ["call_2_0", "call_2_1"]


def test_they_go_with_a_branch_of_a_chat_that_has_no_name(rig):
    chat = Chat(rig, "anthropic", tools=[tool("anthropic", "shell")])
    chat.run("docker logs web, and tell me why the shop is slow. " * 50, LOG)
    rig.provider.script = [fetch(thinking="Hm."), Reply("It took 3 ms.", thinking="So.")]
    chat.say("And order 317?")
    branch, earlier = chat.aside(), rig.last
    chat.say("Thanks.")
    chat.say("Goodbye.")
    for ask in ("And order 318?", "Thanks."):
        branch.say(ask)
        assert continues(rig, earlier)
    assert branch.session != chat.session
    assert rig.provider.refusals == []


def test_a_count_of_tokens_includes_them(rig):
    agent = fetched(rig, "anthropic")
    earlier, body = rig.last, {**agent.fields, "messages": agent.ask("Thanks.").history}
    headers = {"x-api-key": "key-one", "X-Offturn-Session": agent.session}
    rig.http.post(f"{rig.url}/v1/messages/count_tokens", json=body, headers=headers)
    assert rig.last.path.endswith("count_tokens")
    assert continues(rig, earlier)


def test_they_go_when_their_turn_is_undone(rig, format):
    agent = fetched(rig, format)
    del agent.history[5:]
    agent.call(Reply("It took 3 ms."))
    agent.say("Thanks.")
    assert not has_fetch(rig)
    assert "fetch_original" not in json.dumps(rig.stored(agent.session).messages)


def test_they_go_when_the_text_before_them_is_replaced(rig):
    agent = Agent(rig, "anthropic")
    agent.say("My password is hunter2.")
    agent.say("What did I say?", Reply(calls=[("fetch_original", {"ref": "m1"})]), Reply("A word."))
    agent.history[0] = {"role": "user", "content": "My password is private."}
    agent.say("Thanks.")
    assert b"hunter2" not in rig.last.raw


def test_what_they_quoted_goes_when_its_source_is_erased(rig, format):
    agent = fetched(rig, format)
    agent.say("Thanks.")
    rig.client.erase(agent.session, message_ids=["m3"])
    for _ in range(2):
        agent.say("Still there?")
        assert b"served order" not in rig.last.raw
    stored = rig.stored(agent.session)
    assert "served order" not in json.dumps([stored.messages, stored.undone])
    assert rig.provider.refusals == []


def test_they_go_when_it_is_replaced_many_turns_later(rig):
    agent = fetched(rig, "openai")
    for _ in range(3):
        agent.say("Thanks.")
    assert has_fetch(rig)
    agent.history[0] = {"role": "user", "content": "Why is the till slow?"}
    agent.say("Thanks.")
    assert not has_fetch(rig)


def test_a_search_of_another_thread_goes_when_that_thread_is_deleted(rig):
    agent = Agent(rig, "anthropic", headers={"X-Offturn-Owner": "anna"})
    agent.say("Hello, I need some help.")
    owner = rig.client.get(agent.session).owner
    rig.client.turn("older", {"role": "user", "content": "My locker code is 4711."}, owner=owner)
    rig.client.configure(agent.session, {"recall_from": "owner", "recall": False})
    agent.say(
        "And the code?", Reply(calls=[("search_history", {"query": "locker"})]), Reply("Got it.")
    )
    assert b"4711" in rig.last.raw
    rig.client.delete("older")
    eventually(lambda: "4711" not in json.dumps(rig.stored(agent.session).messages))
    agent.say("Thanks.")
    assert b"4711" not in rig.last.raw


def test_a_request_without_tools_gets_none(rig, format):
    Agent(rig, format, tools=[]).say("Hello.")
    assert tool_names(rig.last.body) == []


def test_the_setting_turns_it_all_off(rig, format):
    agent = Agent(rig, format)
    rig.client.configure(agent.session, {"retrieval": False})
    agent.say("Why is the shop slow?", Reply(calls=[("shell", {"command": "docker logs web"})]))
    agent.answer_call(LOG)
    assert all(b"fetch_original" not in each.raw for each in rig.provider.received)


def test_a_caller_that_declares_the_tools_goes_on_answering_them(rig, format):
    agent = Agent(rig, format, tools=[tool(format, "shell"), retrieval_tools(format)[0]])
    agent.say("Hello.", fetch())
    assert [each["name"] for each in agent.calls] == ["fetch_original"]
    assert tool_names(rig.last.body) == ALL_TOOLS[:2]


def test_another_tool_of_the_callers_keeps_its_name_and_its_calls(rig):
    names = ["search_history", "mcp__browser__search_history"]
    agent = Agent(rig, "anthropic", tools=[tool("anthropic", name) for name in names])
    agent.say("Hello.", Reply(calls=[(name, {}) for name in names]))
    assert [each["name"] for each in agent.calls] == names
    assert tool_names(rig.last.body) == [*names, "fetch_original"]


def test_an_older_session_gets_them_only_when_its_own_tools_change(rig):
    agent = Agent(rig, "anthropic")
    agent.url = rig.provider.url
    agent.say("Hello.", Reply("Hi.", thinking="Hm."))
    agent.url = rig.url
    for more in ([], [tool("anthropic", "later") | {"defer_loading": True}]):
        agent.fields["tools"] += more
        agent.say("Go on.")
        assert "fetch_original" not in tool_names(rig.last.body)
    assert rig.provider.refusals == []
    agent.fields["tools"].append(tool("anthropic", "edit"))
    agent.say("Go on.")
    assert tool_names(rig.last.body)[-2:] == ALL_TOOLS[1:]


def test_tools_in_an_input_item_get_ours_beside_them(rig):
    functions = {"type": "namespace", "name": "functions", "tools": [tool("responses", "shell")]}
    agent = Agent(rig, "responses")
    del agent.fields["tools"]
    agent.history = [{"type": "additional_tools", "role": "developer", "tools": [functions]}]
    rig.provider.fault_in = lambda *_: None  # The validator knows no such item.
    assert agent.say("Hello.", fetch(ref="m1"), Reply("Hi.")) == "Hi."
    assert "tools" not in rig.last.body
    assert tool_names(rig.last.history[0]["tools"][0]) == ALL_TOOLS


def test_in_an_outage_the_tools_and_rounds_stay_and_a_fetch_says_so(fragile):
    agent = fetched(fragile, "anthropic")
    agent.say("And 318?", fetch("", ("shell", {}), thinking="Both."))
    fragile.freeze()
    agent.answer_call("Done.", Reply("Fine.", thinking="Well."))
    assert has_fetch(fragile)
    agent.say("And 319?", fetch(thinking="Again."), Reply("I cannot tell.", thinking="Oh."))
    assert UNAVAILABLE in fragile.last.raw.decode()
    earlier = fragile.last
    agent.say("Thanks.")
    assert continues(fragile, earlier)
    assert fragile.provider.refusals == []


def test_thinking_after_rounds_that_cannot_be_put_back_is_left_out(fragile):
    agent = fetched(fragile, "anthropic")
    fragile.freeze()
    agent.url = fragile.start_proxy(proxy_deadline_seconds=0.2)
    agent.say("Thanks.")
    assert tool_names(fragile.last.body) == ALL_TOOLS
    assert b'"thinking"' not in fragile.last.raw
    assert fragile.provider.refusals == []


def test_a_conversation_that_began_in_an_outage_keeps_the_tools(fragile, redis):
    fragile.freeze()
    agent = Agent(fragile, "anthropic")
    agent.say("Hello.", Reply("Hi.", thinking="Hm."))
    redis.process.send_signal(signal.SIGCONT)

    def is_stored():
        agent.say("Are you back?")
        return any(each.session == agent.session for each in fragile.client.sessions().sessions)

    eventually(is_stored, interval=0.2)
    assert all(tool_names(each.body) == ALL_TOOLS for each in fragile.provider.received)
    assert fragile.provider.refusals == []
