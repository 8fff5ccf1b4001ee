"""Both providers give a finished answer or a ModelError that says what to do next."""

import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from offturn.errors import OffturnError
from offturn.prompt import Prompt
from offturn.tasks.providers.anthropic import AnthropicModel
from offturn.tasks.providers.base import Completion, ModelError
from offturn.tasks.providers.openai import OpenAICompatibleModel
from tests.support.provider import Provider, Reply, in_turn, prompt_of, wants_title
from tests.support.servers import free_port
from tests.support.waiting import eventually

SCHEMA = {
    "type": "object",
    "properties": {"title": {"type": "string"}},
    "required": ["title"],
    "additionalProperties": False,
}
PROMPT = Prompt(system="Label it.", user="private words", max_tokens=64, schema=SCHEMA)
KEY = "dummy-key"


@pytest.fixture
def server():
    with Provider() as server:
        yield server


@pytest.fixture(params=[AnthropicModel, OpenAICompatibleModel])
def provider(request):
    return request.param


@pytest.fixture
def client(provider, server):
    return provider(base_url=server.url, api_key=KEY)


def call(client, prompt=PROMPT, *, model="small", thinking="disabled", timeout=60):
    return client.complete(prompt, model=model, thinking=thinking, timeout=timeout)


def failure(client, **options):
    with pytest.raises(ModelError) as raised:
        call(client, **options)
    return raised.value


def test_the_text_and_its_cost_come_back_without_the_thinking(client, server):
    server.respond = in_turn(Reply("Fine", thinking="hm", input_tokens=31, output_tokens=4))
    assert call(client) == Completion("Fine", 31, 4)
    assert wants_title(server.requests[0])


@pytest.mark.parametrize(
    ("status", "error_code", "code", "passing", "outage"),
    [
        (429, None, "rate_limited", True, True),
        (529, None, "overloaded", True, True),
        (500, None, "overloaded", True, True),
        (408, None, "timeout", True, False),
        (429, "enforced_spend_limit_reached", "budget_spent", False, True),
        (400, "contract_spend_limit_reached", "budget_spent", False, True),
        (429, "insufficient_quota", "budget_spent", False, True),
        (402, None, "budget_spent", False, True),
        (401, None, "unauthorized", False, False),
        (400, "private words", "bad_request", False, False),
        (404, None, "bad_request", False, False),
        (413, None, "bad_request", False, False),
    ],
)
def test_an_error_is_classified_after_one_request_and_quotes_nothing(
    client, server, status, error_code, code, passing, outage
):
    server.respond = in_turn(Reply(f"{PROMPT.user} {KEY}", status=status, error_code=error_code))
    error = failure(client)
    assert (error.code, error.passing, error.outage) == (code, passing, outage)
    assert len(server.requests) == 1
    logged = "".join(traceback.format_exception(error))
    assert PROMPT.user not in logged
    assert KEY not in logged


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("0.5", 0.5), ("inf", 3600), ("nan", None), ("soon", None)]
)
def test_retry_after_is_passed_on(client, server, header, seconds):
    server.respond = in_turn(Reply(status=429, headers={"retry-after": header}))
    assert failure(client).retry_after == seconds


def test_retry_after_may_be_a_date(client, server):
    headers = {"retry-after": formatdate(time.time() + 600, usegmt=True)}
    server.respond = in_turn(Reply(status=503, headers=headers))
    assert 400 < failure(client).retry_after <= 600


@pytest.mark.parametrize(
    ("text", "stop_reason", "code"),
    [
        ('{"title": "Tune Red', "max_tokens", "cut_off"),
        ("No.", "refusal", "refused"),
        (" \n", "end_turn", "empty"),
        ("", "end_turn", "empty"),
    ],
)
def test_an_unfinished_answer_is_an_error_that_keeps_its_cost(
    client, server, text, stop_reason, code
):
    server.respond = in_turn(Reply(text, stop_reason=stop_reason, input_tokens=9, output_tokens=5))
    error = failure(client)
    assert (error.code, error.passing) == (code, False)
    assert (error.input_tokens, error.output_tokens) == (9, 5)


@pytest.mark.parametrize("raw", [b"<html>Sign in</html>", b"{}", b"[]", b'{"choices": []}'])
def test_a_page_that_is_no_completion_is_an_error(client, server, raw):
    server.respond = in_turn(Reply(raw=raw))
    assert failure(client).code == "bad_response"


def test_a_silent_server_times_out_and_is_no_outage(client, server):
    with server.holding():
        error = failure(client, timeout=1)
    assert (error.code, error.passing, error.outage) == ("timeout", True, False)


def test_a_server_that_trickles_bytes_times_out_too(client, server):
    server.respond = in_turn(Reply(trickle=True))
    assert failure(client, timeout=1).code == "timeout"


def test_a_closed_port_is_an_outage(provider):
    error = failure(provider(base_url=f"http://127.0.0.1:{free_port()}", api_key=KEY))
    assert (error.code, error.passing, error.outage) == ("unreachable", True, True)


def test_nul_and_lone_surrogates_do_not_break_a_call(client, server):
    call(client, Prompt(system="\udfff", user="a\0b\ud800c 😀", max_tokens=9))
    assert prompt_of(server.requests[0]) == "a b?c 😀"


def test_thinking_gets_room_beside_the_answer(client, server):
    call(client)
    call(client, thinking="adaptive")
    assert [request["max_tokens"] for request in server.requests] == [64, 8256]


def test_two_hundred_calls_run_at_once(client, server):
    with ThreadPoolExecutor(200) as pool, server.holding():
        calls = [pool.submit(call, client) for _ in range(200)]
        eventually(lambda: server.in_flight == 200, timeout=60)
    assert all(done.result().text for done in calls)


def test_anthropic_gets_the_thinking_type_unless_it_is_default(server):
    client = AnthropicModel(api_key=KEY, base_url=server.url)
    call(client, model="claude-sonnet-5-5", thinking="between_tools")
    call(client, model="claude-sonnet-5-5", thinking="default")
    assert [body.get("thinking") for body in server.requests] == [{"type": "between_tools"}, None]


def test_no_credential_comes_from_the_environment(provider, server, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "foreign")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Authorization: foreign\nX-Api-Key: foreign")
    call(provider(api_key=f"{KEY}\n", base_url=server.url))
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert "foreign" not in str(server.headers)


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/"])
def test_a_local_server_needs_no_key_and_takes_its_url_with_or_without_v1(server, path):
    server.respond = in_turn("<think>hm</think>\nFine")
    assert call(OpenAICompatibleModel(base_url=server.url + path)).text == "Fine"
    assert "authorization" not in server.headers[0]


@pytest.mark.parametrize(
    ("model", "limit", "refusals"),
    [("gpt-5-mini", "max_completion_tokens", 2), ("gpt-4o-mini", "max_tokens", 3)],
)
def test_fields_that_a_model_refuses_are_learnt_once(server, model, limit, refusals):
    client = OpenAICompatibleModel(base_url=server.url, api_key=KEY)
    call(client, model=model)
    call(client, model=model)
    assert len(server.refusals) == refusals
    assert [body[limit] for body in server.requests] == [64, 64]
    assert all(map(wants_title, server.requests))


def test_importing_the_provider_loads_no_sdk():
    code = "import sys, offturn.tasks.providers.anthropic; sys.exit('anthropic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_model_error_does_not_capture_other_wire_codes():
    assert type(OffturnError.from_wire({"code": "internal", "message": "x"})) is OffturnError
