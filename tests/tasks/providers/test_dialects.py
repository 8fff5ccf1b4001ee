"""Default settings work on models that always reason, on OpenRouter and on Azure."""

import json

import pytest

from offturn.prompt import Prompt
from offturn.tasks.providers.anthropic import AnthropicModel
from offturn.tasks.providers.base import Completion, ModelError
from offturn.tasks.providers.openai import OpenAICompatibleModel
from tests.support.provider import Provider, Reply, in_turn


@pytest.fixture
def server():
    with Provider(in_turn("Fine")) as server:
        yield server


def caller(server, provider=OpenAICompatibleModel, *, model="small", path=""):
    client = provider(base_url=server.url + path, api_key="dummy")
    prompt = Prompt(system="Label it.", user="Some words", max_tokens=64)
    return lambda: client.complete(prompt, model=model, thinking="disabled", timeout=60)


def failure(call):
    with pytest.raises(ModelError) as raised:
        call()
    return raised.value.code, raised.value.passing, raised.value.outage


def test_a_claude_model_that_must_think_is_asked_without_the_switch_from_then_on(server):
    call = caller(server, AnthropicModel, model="claude-sonnet-5-5")
    assert [call().text, call().text] == ["Fine", "Fine"]
    assert len(server.refusals) == 1
    assert all("thinking" not in body and body["max_tokens"] > 8000 for body in server.requests)


def test_a_refusal_that_names_no_field_leads_to_the_lowest_effort(server):
    refusal = Reply("Reasoning is mandatory for this endpoint and cannot be disabled.", status=400)
    server.respond = lambda body: refusal if body["reasoning_effort"] == "none" else "Fine"
    call = caller(server)
    assert [call().text, call().text] == ["Fine", "Fine"]
    assert [body["reasoning_effort"] for body in server.requests] == ["none", "low", "low"]
    assert server.requests[-1]["max_tokens"] > 8000


@pytest.mark.parametrize(
    ("said", "is_left_out"),
    [
        ("1 validation error: {'loc': ('body', 'response_format', 'type')}", True),
        ("Out of memory while applying response_format", False),
    ],
)
def test_a_500_drops_a_field_only_if_it_says_that_the_field_is_invalid(server, said, is_left_out):
    server.respond = lambda body: Reply(said, status=500) if "response_format" in body else "Fine"
    client = OpenAICompatibleModel(base_url=server.url)
    schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    prompt = Prompt(system="Label it.", user="Words", max_tokens=64, schema=schema)

    def call():
        return client.complete(prompt, model="local", thinking="disabled", timeout=60)

    assert call().text == "Fine" if is_left_out else failure(call) == ("overloaded", True, True)


@pytest.mark.parametrize("start", [{"thinking": "Let me"}, {"text": "<think>Let me"}, {}])
def test_a_model_that_ignores_the_switch_gets_room_and_both_calls_are_counted(server, start):
    cost = {"input_tokens": 10, "output_tokens": 64}
    cut_off, whole = Reply(stop_reason="max_tokens", **start, **cost), Reply("Fine", **cost)
    server.respond = lambda body: cut_off if body["max_tokens"] < 1000 else whole
    call = caller(server)
    assert [call(), call()] == [Completion("Fine", 20, 128), Completion("Fine", 10, 64)]


def test_thinking_in_chunks_or_brackets_is_no_part_of_the_answer(server):
    chunks = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Fine"}]
    choice = {"message": {"content": chunks}, "finish_reason": "stop"}
    server.respond = in_turn(
        Reply(raw=json.dumps({"choices": [choice]}).encode()), "[THINK]Hm.[/THINK]\nFine"
    )
    call = caller(server)
    assert [call().text, call().text] == ["Fine", "Fine"]


def test_azure_gets_the_key_in_its_own_header(server):
    assert caller(server, path="/v1/chat/completions?api-version=2025-04-01")().text == "Fine"
    assert server.headers[0]["api-key"] == "dummy"
    assert "authorization" not in server.headers[0]


def test_a_content_filter_is_a_refusal(server):
    server.respond = in_turn(Reply(status=400, error_code="content_filter"))
    assert failure(caller(server)) == ("refused", False, False)


@pytest.mark.parametrize(
    ("provider", "reason"),
    [(OpenAICompatibleModel, "error"), (AnthropicModel, "schema_enforcement_failed")],
)
def test_a_fault_in_the_middle_of_an_answer_may_be_retried(server, provider, reason):
    server.respond = in_turn(Reply("Half", stop_reason=reason))
    assert failure(caller(server, provider)) == ("bad_response", True, False)


def test_an_error_sent_with_status_200_is_judged_by_its_own_code(server):
    server.respond = in_turn(Reply(raw=b'{"error": {"code": 429, "message": "Slow down"}}'))
    assert failure(caller(server)) == ("rate_limited", True, True)


@pytest.mark.parametrize("provider", [AnthropicModel, OpenAICompatibleModel])
@pytest.mark.parametrize(
    "said",
    [
        "Your credit balance is too low to access the Anthropic API.",
        "You have reached your specified workspace API usage limits.",
    ],
)
def test_a_spent_budget_that_comes_as_a_plain_400_backs_off(server, provider, said):
    server.respond = in_turn(Reply(said, status=400))
    assert failure(caller(server, provider)) == ("budget_spent", False, True)
