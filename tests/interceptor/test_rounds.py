"""The proxy answers its own tools: the caller gets one well-formed response without those calls."""

import asyncio
import json

import anthropic
import httpx2
import openai
import pytest

from offturn.interceptor import AsyncTransport, Transport, rounds
from tests.support.messages import user
from tests.support.provider import Reply, cache_marks
from tests.support.provider_sdks import (
    LOG,
    LOST_LINE,
    Agent,
    fetch,
    saw_our_tools,
    tool,
    tool_names,
)
from tests.support.proxied import Chat
from tests.support.waiting import eventually

SHELL = ("shell", {"command": "ls"})
JSON_OUTPUT = {
    "anthropic": {"output_config": {"format": {"type": "json_schema", "schema": {}}}},
    "openai": {"response_format": {"type": "json_object"}},
    "responses": {"text": {"format": {"type": "json_object"}}},
}
API_ERRORS = (anthropic.APIError, openai.APIError)


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def agent(request, rig, format):
    yield Agent(rig, format, stream=request.param).read_log()
    assert rig.provider.refusals == []


def sent(rig, back=1):
    return rig.provider.received[-back].raw.decode()


def stop_reason(agent):
    answer = agent.answer.get("choices", [agent.answer])[0]
    return answer.get("stop_reason") or answer.get("finish_reason") or answer["status"]


def streaming(rig, format, **fields):
    """Returns a streamed response to a session's first ask, unread."""
    chat = Chat(rig, format, tools=[tool(format, "shell")], stream=True, **fields)
    chat.headers["X-Offturn-Session"] = "live"
    return rig.http.send(chat.ask("Which trains go to Bergen?").request(), stream=True)


def test_a_fetch_is_answered_within_the_response(rig, agent):
    script = (
        fetch("Let me look.", thinking="Hm.", gzip=True),
        Reply("It took 3 ms.", thinking="So."),
    )
    assert agent.say("And order 317?", *script) == "Let me look.|It took 3 ms."
    assert LOST_LINE in sent(rig)
    assert "Hm." in sent(rig) or "sealed" in sent(rig)
    assert not saw_our_tools(agent)
    assert stop_reason(agent) in ("end_turn", "stop", "completed")
    usage = agent.answer["usage"]
    assert usage.get("input_tokens", usage.get("prompt_tokens")) == len(rig.last.raw) // 4


def test_the_answer_after_a_fetch_may_be_a_call_for_the_caller(rig, agent):
    search = Reply(calls=[("search_history", {"query": "shop"})])
    assert agent.say("And order 317?", fetch(), search, Reply(calls=[SHELL])) == ""
    assert [each["name"] for each in agent.calls] == ["shell"]
    assert "m1 user: Why is the shop slow?" in sent(rig)
    assert stop_reason(agent) in ("tool_use", "tool_calls", "completed")


@pytest.mark.parametrize("ours_first", [True, False])
def test_with_mixed_calls_the_model_gets_all_results_at_once(rig, agent, ours_first):
    (ours,), before = fetch().calls, len(rig.provider.received)
    made = [ours, SHELL] if ours_first else [SHELL, ours]
    agent.say("And order 317?", Reply("Both.", calls=made, thinking="Hm."))
    assert [each["name"] for each in agent.calls] == ["shell"]
    assert not saw_our_tools(agent)
    agent.answer_call("README.md", Reply("Done.", thinking="So."))
    assert LOST_LINE in sent(rig)
    assert "README.md" in sent(rig)
    assert "Hm." in sent(rig) or "sealed" in sent(rig)
    assert len(rig.provider.received) == before + 2
    assert rig.stored(agent.session).undone == []


def test_a_dead_ref_or_bad_arguments_get_an_error_result(rig, agent):
    wrong = fetch("", ("fetch_original", {"session": "another"}), ref="m999")
    assert agent.say("And order 317?", wrong, Reply("I cannot tell.")) == "I cannot tell."
    assert "This session has no such ref" in sent(rig)
    assert "must be a JSON object with only ref" in sent(rig)


def test_the_last_round_may_not_call_a_tool(rig, agent):
    before = len(rig.provider.received)
    rig.provider.respond = lambda body: "Enough." if "tool_choice" in body else fetch()
    assert agent.say("And order 317?") == "Enough."
    assert len(rig.provider.received) - before == rounds.FETCHING_ROUNDS + 2
    assert rig.last.body["tool_choice"] in ("none", {"type": "none"})
    assert tool_names(rig.last.body) == ["shell", "fetch_original", "search_history"]
    assert sent(rig).count(LOST_LINE) == rounds.FETCHING_ROUNDS


def test_a_model_that_never_stops_fetching_still_ends_its_turn(rig, agent):
    rig.provider.respond = lambda body: fetch(thinking="Again.")
    assert agent.say("And order 317?") == rounds.GAVE_UP
    assert not saw_our_tools(agent)
    assert stop_reason(agent) in ("end_turn", "stop", "completed")
    assert agent.say("Never mind.", Reply("Fine.")) == "Fine."
    assert rig.stored(agent.session).undone == []


def test_a_caller_that_demands_a_call_gets_one_of_its_own(rig, format):
    agent = Agent(rig, format).read_log()
    agent.fields["tool_choice"] = forced = {"type": "any"} if format == "anthropic" else "required"
    rig.provider.respond = lambda x: fetch() if x["tool_choice"] == forced else Reply(calls=[SHELL])
    agent.say("And order 317?")
    assert [each["name"] for each in agent.calls] == ["shell"]
    assert "shell" in json.dumps(rig.last.body["tool_choice"])


def test_a_caller_that_always_forces_one_tool_gets_no_tools_and_loses_nothing(rig):
    agent = Agent(rig, "anthropic", tool_choice={"type": "tool", "name": "shell"})
    agent.say("Why is the shop slow?", Reply(calls=[SHELL]))
    agent.answer_call(LOG, Reply(calls=[SHELL]))
    assert tool_names(rig.last.body) == ["shell"]
    assert LOST_LINE in sent(rig)


def test_our_mcp_servers_tools_are_answered_too_and_forced_only_once(rig):
    agent, name = Agent(rig, "anthropic"), "mcp__offturn__fetch_original"
    agent.fields["tools"].append(tool("anthropic", name))
    agent.read_log().fields["tool_choice"] = {"type": "tool", "name": name}
    script = Reply(calls=[(name, {"ref": "m3"})]), Reply("It took 3 ms.")
    assert agent.say("And order 317?", *script) == "It took 3 ms."
    assert LOST_LINE in sent(rig)
    assert rig.last.body["tool_choice"] == {"type": "auto"}


@pytest.mark.parametrize("draft", ["Let me look.", '{"ms": null}'])
def test_structured_output_is_the_last_rounds_text_alone(rig, agent, draft):
    agent.fields |= JSON_OUTPUT[agent.format]
    assert agent.say("And order 317?", fetch(draft), Reply('{"ms": 3}')) == '{"ms": 3}'
    assert agent.say("Thanks.", Reply("{}")) == "{}"
    assert LOST_LINE in sent(rig)


def test_a_fetch_that_overflows_the_window_is_refused_to_the_model(rig, format):
    agent = Agent(rig, format, stream=True).read_log()
    rig.provider.window = len(rig.last.raw) // 4 + 1000
    script = Reply(calls=[("fetch_original", {"ref": "m3"})]), Reply("I will take less.")
    assert agent.say("And order 317?", *script) == "I will take less."
    assert rounds.TOO_LARGE in sent(rig)


def test_an_error_in_a_later_round_reaches_the_caller_as_an_error(rig, agent):
    with pytest.raises(API_ERRORS, match="Overloaded"):
        agent.say("And order 317?", fetch("Let me look."), Reply("Overloaded", status=529))
    assert agent.call(Reply("It took 3 ms.")) == "It took 3 ms."
    assert LOST_LINE not in sent(rig)


def test_a_call_of_ours_that_is_cut_off_stays_hidden(rig, format):
    for stream in (False, True):
        rig.provider.script = [fetch("Let me look.", cut_off=True)]
        chat = Chat(rig, format, tools=[tool(format, "shell")], stream=stream)
        answer = chat.ask("Which trains go to Bergen?").post().text
        assert "fetch_original" not in answer
        assert any(reason in answer for reason in ("max_tokens", '"length"', '"incomplete"'))


@pytest.mark.parametrize("fields", [{}, JSON_OUTPUT["anthropic"]], ids=["text", "json"])
def test_a_stream_without_a_fetch_comes_live_and_unchanged(rig, fields):
    rig.provider.script = [Reply('{"trains": 2}', calls=[SHELL])]
    with rig.provider.holding():
        chunks = streaming(rig, "anthropic", **fields).iter_raw()
        first = next(chunks)
    assert b"message_start" in first
    assert first + b"".join(chunks) == rig.last.sent


def test_text_comes_before_the_fetch_and_pings_come_while_it_waits(rig, format, monkeypatch):
    monkeypatch.setattr(rounds, "PING_SECONDS", 0.01)
    rig.provider.script = [fetch("Let me look.")]
    rig.provider.respond = lambda body: rig.provider.hold() or "Two."
    chunks, got = streaming(rig, format).iter_raw(), b""
    while len(rig.provider.received) < 2 or got.count(b"ping\n") < 5:
        got += next(chunks)
    assert b"look." in got
    rig.provider.release()
    assert b'"o."' in b"".join(chunks)


def test_a_hang_up_ends_the_later_round_and_the_first_is_still_billed(rig):
    rig.provider.script = [fetch("Let me look.")]
    rig.provider.respond = lambda body: rig.provider.hold() or "Two."
    response = streaming(rig, "anthropic")
    eventually(lambda: len(rig.provider.received) == 2 and not rig.provider.flowing.is_set())
    response.close()
    eventually(lambda: rig.last.hung_up)
    eventually(lambda: rig.client.costs("live").calls >= 1)
    assert rig.said("live") == ["Which trains go to Bergen?"]


def test_every_round_is_billed(rig, agent):
    agent.say("And order 317?", fetch(), fetch(), Reply("It took 3 ms."))
    report = rig.client.costs(agent.session)
    assert report.calls == len(rig.provider.received) == 5
    assert report.output_tokens == 5 * 7


def test_a_later_round_is_marked_for_the_cache_within_the_limit(rig):
    mark = {"type": "ephemeral", "ttl": "1h"}
    marked = [{"type": "text", "text": f"Rule {n}.", "cache_control": mark} for n in range(3)]
    agent = Agent(rig, "anthropic", system=marked)
    agent.say([marked[0] | {"text": "Hello there."}], fetch(), Reply("Hi."))
    assert rig.provider.refusals == []
    assert cache_marks(rig.last.history) == cache_marks(rig.last.history[-1]) == [mark]


def test_a_blocking_transport_answers_too(rig, agent, stack):
    url, prefix = rig.address.redis_url, rig.address.prefix
    agent.transport = stack.enter_context(Transport(url, prefix=prefix, deadline=20))
    assert agent.say("And order 317?", fetch("Hm."), Reply("It took 3 ms.")) == "Hm.|It took 3 ms."
    assert LOST_LINE in sent(rig)


def test_an_async_transport_answers_too(rig):
    async def answer():
        transport = AsyncTransport(rig.address.redis_url, prefix=rig.address.prefix, deadline=20)
        fields = {"model": "m", "max_tokens": 99, "tools": [tool("anthropic", "shell")]}
        async with httpx2.AsyncClient(transport=transport) as http:
            sdk = anthropic.AsyncAnthropic(api_key="k", base_url=rig.provider.url, http_client=http)
            async with sdk.messages.stream(messages=[user("Say Bergen.")], **fields) as stream:
                return await stream.get_final_text()

    rig.provider.script = [Reply(calls=[("fetch_original", {"ref": "m1"})]), Reply("Twice.")]
    assert asyncio.run(answer()) == "Twice."
    assert sent(rig).count("Say Bergen.") == 2
