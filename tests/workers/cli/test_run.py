"""`offturn run` puts one program behind the proxy, and is otherwise as if it were not there."""

import json
import os
import signal
import subprocess
import sys

import pytest

from offturn.discovery import Address
from offturn.workers.run.clients import launch_for
from offturn.workers.run.runner import _proxy_settings
from tests.support.provider import Provider
from tests.support.servers import clean_environment
from tests.support.waiting import eventually

PROXY = "http://127.0.0.1:1234"
CLIENT = """
import json, os, sys, urllib.request

for ask in sys.stdin:
    messages = [{"role": "user", "content": ask}]
    body = {"model": "claude-sonnet-5", "max_tokens": 9, "messages": messages}
    headers = {"x-api-key": "dummy", "content-type": "application/json"}
    headers["X-Offturn-Session"] = ask[:3]
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    answer = urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
    print(json.load(answer)["content"][0]["text"], flush=True)
sys.exit(3)
"""


@pytest.fixture
def start(stack, tmp_path):
    provider = stack.enter_context(Provider())
    environment = clean_environment() | {
        "XDG_STATE_HOME": str(tmp_path),
        "ANTHROPIC_BASE_URL": provider.url,
        "ANTHROPIC_API_KEY": "dummy",
        "OFFTURN_PROXY_DEADLINE_SECONDS": "30",
    }

    def run(*command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-m", "offturn", "run", *command]
        process = subprocess.Popen(command, env=environment, cwd=tmp_path, text=True, **pipes)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    run.provider = provider
    return run


def ask(process, text):
    print(text, file=process.stdin, flush=True)
    return process.stdout.readline()


def test_runs_share_a_service_that_outlasts_the_first_and_each_gets_its_receipt(start, tmp_path):
    first, second = start("--", sys.executable, "-c", CLIENT), start(sys.executable, "-c", CLIENT)
    assert ask(first, "One question").startswith("Réponse")
    assert ask(second, "Two questions").startswith("Réponse")
    _, receipt = first.communicate()
    assert first.returncode == 3
    assert receipt.startswith("offturn: 1 call, ")
    assert "offturn: cost $0.000" in receipt

    assert ask(second, "Three questions").startswith("Réponse")
    second.send_signal(signal.SIGTERM)
    assert second.wait() == 128 + signal.SIGTERM
    assert second.stderr.read().startswith("offturn: 2 calls, ")
    eventually(lambda: not (tmp_path / "offturn/serve.json").exists(), timeout=60)
    assert len(start.provider.received) == 3  # The client's key paid for no title.
    assert os.listdir(tmp_path) == ["offturn"]


def test_a_missing_program_is_named(start):
    process = start("no-such-client")
    assert process.communicate() == ("", "no-such-client: command not found.\n")
    assert process.returncode == 127


@pytest.mark.parametrize(
    ("config", "login", "setting", "upstream"),
    [
        ("", {"OPENAI_API_KEY": "dummy"}, "openai_base_url", None),
        ("", {"tokens": {"a": 1}}, "openai_base_url", "https://chatgpt.com/backend-api/codex"),
        (
            'model_provider = "own"\n[model_providers.own]\nbase_url = "https://own.example/v1"',
            {"tokens": {"a": 1}},
            "model_providers.own.base_url",
            "https://own.example/v1",
        ),
    ],
)
def test_codex_still_reaches_the_provider_that_it_was_set_to(
    tmp_path, monkeypatch, config, login, setting, upstream
):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text(config)
    (tmp_path / "auth.json").write_text(json.dumps(login))
    launch = launch_for(["/bin/codex", "exec", "Hi"], PROXY, tmp_path)
    assert launch.command == ["/bin/codex", "-c", f'{setting}="{PROXY}/v1"', "exec", "Hi"]
    assert launch.openai_url == upstream


def test_pi_and_opencode_still_reach_their_gateways(tmp_path, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path))
    gateway = "https://gateway.example"
    models = {"providers": {"anthropic": {"baseUrl": gateway}}}
    (tmp_path / "models.json").write_text(json.dumps(models))
    pi = launch_for(["pi", "-p", "Hi"], PROXY, tmp_path)
    assert (pi.anthropic_url, pi.openai_url, pi.command[-2]) == (gateway, None, "--extension")

    config = {"provider": {"anthropic": {"options": {"baseURL": f"{gateway}/v1"}}}}
    (tmp_path / "opencode").write_text(f"#!/bin/sh\necho '{json.dumps(config)}'")
    (tmp_path / "opencode").chmod(0o700)
    opencode = launch_for([str(tmp_path / "opencode")], PROXY, tmp_path)
    added = json.loads(opencode.variables["OPENCODE_CONFIG_CONTENT"])["provider"]["anthropic"]
    assert (opencode.anthropic_url, added) == (gateway, {"options": {"baseURL": f"{PROXY}/v1"}})


def test_a_client_that_is_set_to_the_proxy_of_serve_is_not_proxied_twice(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://localhost:7381")
    served = {"url": "http://127.0.0.1:7381", "anthropic_url": "https://gateway.example"}
    settings = _proxy_settings(launch_for(["any"], PROXY, tmp_path), Address("", proxy=served))
    assert settings.proxy_anthropic_url == "https://gateway.example"
