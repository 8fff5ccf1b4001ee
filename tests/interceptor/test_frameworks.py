"""The real SDKs and agent frameworks, with no glue but the base URL or the transport."""

import asyncio
import inspect
from dataclasses import dataclass

import anthropic
import httpx2
import openai
import pytest

from offturn.interceptor import AsyncTransport, Transport
from tests.support.provider import Reply

ASK, ANSWER, FORECAST = "What is the weather in Tromsø?", "It snows.", "Snow, -4 °C"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}

streaming = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def weather(city: str) -> str:
    """Tells the weather in a city."""
    assert city == "Tromsø"
    return FORECAST


@dataclass
class Way:
    """One way in: the proxy's base URL, or the provider's own with a transport."""

    rig: object
    by_transport: bool

    def base_url(self, format):
        url = self.rig.provider.url if self.by_transport else self.rig.url
        return url if format == "anthropic" else f"{url}/v1"

    def http_client(self, *, blocking):
        address = self.rig.address
        options = {"url": address.redis_url, "prefix": address.prefix, "deadline": 20}
        if not self.by_transport:
            return None
        if blocking:
            return self.rig.enter_context(httpx2.Client(transport=Transport(**options)))
        return httpx2.AsyncClient(transport=AsyncTransport(**options))

    def sdk(self, format, *, blocking=False):
        kinds = (openai.AsyncOpenAI, openai.OpenAI)
        if format == "anthropic":
            kinds = (anthropic.AsyncAnthropic, anthropic.Anthropic)
        http = self.http_client(blocking=blocking)
        return kinds[blocking](
            base_url=self.base_url(format), api_key="dummy", http_client=http, max_retries=0
        )


@pytest.fixture(params=["proxy", "transport"])
def way(request, rig, monkeypatch):
    """Scripts two turns with a tool call, and checks afterwards that one session holds them."""
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("LANGCHAIN_TRACING_V2", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    call = Reply("Let me look.", calls=[("weather", {"city": "Tromsø"})], thinking="A tool helps.")
    rig.provider.script = [call, Reply(ANSWER), Reply("You are welcome.")]
    return Way(rig, request.param == "transport")


def check_one_whole_session(rig):
    assert (len(rig.provider.received), rig.provider.refusals) == (3, [])
    (session,) = rig.client.sessions().sessions
    said = [text for text in rig.said(session.session) if text and text != FORECAST]
    assert said == [ASK, "Let me look.", ANSWER, "Thanks", "You are welcome."]
    assert "Snow" in str(rig.stored(session.session).messages)


async def settled(value):
    return await value if inspect.isawaitable(value) else value


async def final(manager, method):
    """Reads an SDK's stream helper to its end."""
    if hasattr(manager, "__aenter__"):
        async with manager as stream:
            return await getattr(stream, method)()
    with manager as stream:
        return getattr(stream, method)()


async def messages_turn(sdk, history, stream):
    tools = [{"name": "weather", "input_schema": SCHEMA}]
    fields = {"model": "claude-haiku-5-5", "max_tokens": 99, "messages": history, "tools": tools}
    if stream:
        reply = await final(sdk.messages.stream(**fields), "get_final_message")
    else:
        reply = await settled(sdk.messages.create(**fields))
    history.append({"role": "assistant", "content": reply.content})
    results = [
        {"type": "tool_result", "tool_use_id": each.id, "content": weather(**each.input)}
        for each in reply.content
        if each.type == "tool_use"
    ]
    history += [{"role": "user", "content": results}] if results else []


async def chat_turn(sdk, history, stream):
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    fields = {"model": "gpt-5.6", "messages": history, "tools": tools}
    if stream:
        reply = await final(sdk.chat.completions.stream(**fields), "get_final_completion")
    else:
        reply = await settled(sdk.chat.completions.create(**fields))
    history.append(message := reply.choices[0].message)
    for call in message.tool_calls or ():
        history.append({"role": "tool", "tool_call_id": call.id, "content": FORECAST})


async def responses_turn(sdk, history, stream):
    tools = [{"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}]
    fields = {"model": "gpt-5.6", "input": history, "tools": tools, "store": False}
    if stream:
        reply = await final(sdk.responses.stream(**fields), "get_final_response")
    else:
        reply = await settled(sdk.responses.create(**fields))
    history += reply.output
    for call in (each for each in reply.output if each.type == "function_call"):
        history.append(
            {"type": "function_call_output", "call_id": call.call_id, "output": FORECAST}
        )


@streaming
@pytest.mark.parametrize("blocking", [True, False], ids=["sync", "async"])
def test_the_sdks(way, format, stream, blocking):
    turn = {"anthropic": messages_turn, "openai": chat_turn, "responses": responses_turn}[format]

    async def talk():
        sdk, history = way.sdk(format, blocking=blocking), [{"role": "user", "content": ASK}]
        await turn(sdk, history, stream)
        await turn(sdk, history, stream)
        await turn(sdk, [*history, {"role": "user", "content": "Thanks"}], stream)
        await settled(sdk.close())

    asyncio.run(talk())
    check_one_whole_session(way.rig)


@streaming
def test_langchains_create_agent(way, format, stream):
    from langchain.agents import create_agent
    from langchain_anthropic import ChatAnthropic
    from langchain_openai import ChatOpenAI

    options = {"base_url": way.base_url(format), "api_key": "dummy", "streaming": stream}
    options["http_client"] = way.http_client(blocking=True)
    if format == "anthropic":
        model = ChatAnthropic(model="claude-haiku-5-5", max_tokens=99, **options)
    else:
        model = ChatOpenAI(model="gpt-5.6", use_responses_api=format == "responses", **options)
    agent = create_agent(model, [weather], system_prompt="Be brief.")
    history = agent.invoke({"messages": [("user", ASK)]})["messages"]
    assert history[-1].text == ANSWER
    agent.invoke({"messages": [*history, ("user", "Thanks")]})
    assert bool(way.rig.last.body.get("stream")) == stream
    check_one_whole_session(way.rig)


@streaming
@pytest.mark.parametrize("format", ["openai", "responses"])
def test_the_agents_sdk(way, format, stream):
    import agents

    agents.set_tracing_disabled(True)

    async def run(agent, history):
        if not stream:
            return await agents.Runner.run(agent, history)
        result = agents.Runner.run_streamed(agent, history)
        async for _ in result.stream_events():
            pass
        return result

    async def talk():
        kinds = {
            "openai": agents.OpenAIChatCompletionsModel,
            "responses": agents.OpenAIResponsesModel,
        }
        async with way.sdk(format) as sdk:
            model, tools = kinds[format]("gpt-5.6", sdk), [agents.function_tool(weather)]
            agent = agents.Agent("Forecaster", instructions="Be brief.", model=model, tools=tools)
            first = await run(agent, ASK)
            assert first.final_output == ANSWER
            await run(agent, [*first.to_input_list(), {"role": "user", "content": "Thanks"}])

    asyncio.run(talk())
    check_one_whole_session(way.rig)


@streaming
def test_pydantic_ai(way, format, stream):
    from pydantic_ai import Agent
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    Agent.instrument_all(False)

    async def drain(_, events):
        async for _ in events:
            pass

    async def talk():
        http = way.http_client(blocking=False)
        options = {"base_url": way.base_url(format), "api_key": "dummy", "http_client": http}
        if format == "anthropic":
            model = AnthropicModel("claude-haiku-5-5", provider=AnthropicProvider(**options))
        else:
            kind = OpenAIChatModel if format == "openai" else OpenAIResponsesModel
            model = kind("gpt-5.2", provider=OpenAIProvider(**options))
        settings, handler = {"max_tokens": 99}, drain if stream else None
        agent = Agent(model, instructions="Be brief.", tools=[weather], model_settings=settings)
        first = await agent.run(ASK, event_stream_handler=handler)
        assert first.output == ANSWER
        await agent.run(
            "Thanks", message_history=first.all_messages(), event_stream_handler=handler
        )
        await model.client.close()

    asyncio.run(talk())
    assert bool(way.rig.last.body.get("stream")) == stream
    check_one_whole_session(way.rig)
