"""The proxy as a server: its routes, its guard, and its commands."""

import http.client
import json
import subprocess
import sys

import httpx2
import pytest

from offturn.errors import Invalid
from offturn.workers.api.settings import ApiSettings
from offturn.workers.proxy.routing import upstream_for
from offturn.workers.proxy.server import listen
from offturn.workers.proxy.settings import ProxySettings
from offturn.workers.settings import load
from tests.support.provider import Provider
from tests.support.proxied import Chat, Proxied
from tests.support.servers import clean_environment
from tests.support.service import new_prefix


@pytest.fixture
def rig(stack, redis_server):
    """A proxy with no worker behind it."""
    return stack.enter_context(Proxied(redis_server.url, new_prefix(), proxy_deadline_seconds=0.01))


def raw_get(url, target, **headers):
    """Sends a request line that a well-behaved client would tidy up."""
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    connection.request("GET", target, headers=headers)
    with connection.getresponse() as response:
        return response.status


@pytest.mark.parametrize(
    ("method", "path", "headers", "arrives_as"),
    [
        (
            "POST",
            "/v1/messages/count_tokens?beta=true",
            {},
            "/a/v1/messages/count_tokens?beta=true",
        ),
        ("GET", "/v1/models", {"anthropic-version": "2023-06-01"}, "/a/v1/models"),
        ("GET", "/v1/models", {}, "/o/v2/models"),
        ("POST", "/v1/embeddings", {}, "/o/v2/embeddings"),
        ("DELETE", "/v1/files/a%2Fb", {}, "/o/v2/files/a%2Fb"),
        ("POST", "/v1/responses/compact", {}, "/o/v2/responses/compact"),
    ],
)
def test_other_routes_pass_to_their_provider(rig, method, path, headers, arrives_as):
    base = rig.provider.url
    url = rig.start_proxy(proxy_anthropic_url=f"{base}/a/", proxy_openai_url=f"{base}/o/v2")
    body = b"\xff" * 200_000 if method == "POST" else b""
    response = rig.http.request(method, url + path, headers=headers, content=body)
    assert response.json() == {"method": method, "path": arrives_as, "bytes": len(body)}
    assert rig.last.headers["host"] == base.removeprefix("http://")


@pytest.mark.parametrize(
    ("path", "query", "headers"),
    [
        ("/v1beta/models/gemini-3:generateContent", "", {"x-goog-api-key": "k"}),
        ("/v1/models/gemini-3:streamGenerateContent", "alt=sse&key=k", {}),
        ("/v1/models", "key=k", {}),
        ("/model/claude/invoke", "", {"authorization": "Bearer k"}),
        (
            "/v1/projects/p/publishers/anthropic/models/m:rawPredict",
            "",
            {"authorization": "Bearer k"},
        ),
        ("/api/chat", "", {"authorization": "Bearer k"}),
        ("/v1/search", "", {"x-api-key": "k"}),
        ("/v1/embeddings", "", {"api-key": "k"}),
        ("/v1/chat/completions", "", {"authorization": "Bearer sk-ant-k"}),
    ],
)
def test_no_vendor_is_sent_anothers_key(path, query, headers):
    assert upstream_for(path, query, headers, ProxySettings()) is None


def test_a_server_of_ones_own_gets_its_own_routes_but_no_other_vendors(rig):
    assert rig.http.post(f"{rig.url}/v1/rerank").json()["path"] == "/v1/rerank"
    foreign = rig.http.post(f"{rig.url}/v1beta/models/m:generateContent?key=k")
    assert (foreign.status_code, len(rig.provider.received)) == (404, 1)


def test_no_request_chooses_the_upstream(rig, stack):
    other = stack.enter_context(Provider())
    place = other.url.removeprefix("http://")
    for target in (f"{other.url}/v1/models", f"//{place}/v1/models", f"/@{place}/v1/models"):
        raw_get(rig.url, target, **{"X-Forwarded-Host": place})
    assert other.received == []
    assert raw_get(rig.url, "/v1/../admin") == raw_get(rig.url, "/v1/%2e%2e/admin") == 400


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "https://a.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_web_pages_and_foreign_host_names_are_refused(rig, headers):
    response = Chat(rig, headers=headers).ask("Hi").post()
    assert (response.status_code, response.json()["error"]["type"]) == (403, "permission_error")
    assert rig.provider.received == []


@pytest.mark.parametrize("setting", [{"proxy_token": "t0"}, {"api": ApiSettings(api_token="t0")}])
def test_the_token_has_its_own_header_and_stays_with_the_proxy(rig, setting):
    chat = Chat(rig, "openai", key="t0").ask("Hi")
    chat.url = rig.start_proxy(proxy_deadline_seconds=0.01, **setting)
    assert chat.post().status_code == 401
    assert rig.http.get(f"{chat.url}/healthz").status_code == 200
    chat.headers = {"X-Offturn-Token": "t0", "Authorization": "Bearer theirs"}
    assert chat.post().status_code == 200
    assert rig.last.headers["authorization"] == "Bearer theirs"
    assert "t0" not in rig.last.headers.values()


def test_an_address_off_loopback_needs_a_token():
    with pytest.raises(Invalid, match="set OFFTURN_PROXY_TOKEN"):
        listen(ProxySettings(proxy_host="0.0.0.0"), ApiSettings(), 0)


def test_a_body_past_the_limit_is_refused(rig):
    url = rig.start_proxy(proxy_body_bytes=1000) + "/v1/messages"
    for content in (b" " * 1001, iter([b" " * 600] * 2)):
        assert rig.http.post(url, content=content).status_code == 413
    assert rig.provider.received == []


def test_a_provider_that_is_down_is_a_502(rig):
    rig.provider.__exit__()
    response = Chat(rig).ask("Hi").post()
    assert (response.status_code, response.json()["error"]["type"]) == (502, "api_error")


def test_settings_ignore_kubernetes_and_name_a_bad_url(monkeypatch):
    monkeypatch.setenv("OFFTURN_PROXY_PORT", "tcp://127.0.0.1:7381")
    assert load(ProxySettings).proxy_port is None
    monkeypatch.setenv("OFFTURN_PROXY_OPENAI_URL", "localhost:8000/v1")
    with pytest.raises(Invalid, match="OFFTURN_PROXY_OPENAI_URL: must be an http"):
        load(ProxySettings)


def test_serve_and_proxy_share_sessions_and_keep_the_key_out_of_logs_and_store(rig, tmp_path):
    environment = clean_environment() | {
        "XDG_STATE_HOME": str(tmp_path),
        "OFFTURN_PROXY_ANTHROPIC_URL": rig.provider.url,
        "OFFTURN_PROXY_OPENAI_URL": rig.provider.url,
        "OFFTURN_PROXY_DEADLINE_SECONDS": "20",
        "OFFTURN_LOG_LEVEL": "debug",
    }
    chat, processes = Chat(rig, key="sk-secret"), []
    for arguments in ("serve --port 0 --redis-port 0 --proxy-port 0", "proxy --port 0"):
        command = [sys.executable, "-m", "offturn", *arguments.split()]
        process = subprocess.Popen(command, env=environment, cwd=tmp_path, stderr=subprocess.PIPE)
        processes.append(rig.enter_context(process))
        rig.callback(process.kill)
        ready = next(json.loads(line) for line in process.stderr if b'"ready"' in line)
        chat.url = ready["proxy"]
        chat.say("Private words about my garden")
    assert chat.sessions[0] == chat.sessions[1] is not None
    for process in reversed(processes):
        process.terminate()
        log = process.stderr.read()
        assert process.wait() == 0
        assert not any(word in log for word in (b"sk-secret", b"Private", b"Traceback")), log
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Private words" in stored
    assert b"sk-secret" not in stored
    with pytest.raises(httpx2.ConnectError):
        chat.post()
