"""After a clean install, every process starts and does its job. Add each new command here."""

import json
from pathlib import Path

import httpx2
import pytest

from tests.support.discord_server import DiscordServer
from tests.support.messages import user
from tests.support.provider import Provider
from tests.support.service import new_prefix
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import eventually

DEMO = Path(__file__).parents[2] / "examples/demo.jsonl"
KEY = {"Authorization": "Bearer dummy"}
MCP_SEARCH = """
import asyncio, os, sys
from mcp import Client, StdioServerParameters

async def search():
    arguments = ["-m", "offturn", "mcp", "--session", sys.argv[1]]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with Client(server) as client:
        print((await client.call_tool("search_history", {"query": "PX991"})).content[0].text)

asyncio.run(search())
"""
TOP_LEVEL = """
from importlib.metadata import files
import store.mail, tasks.mail, workers.mail
print(*sorted({path.parts[0] for path in files("offturn")} - {".."}))
"""


@pytest.fixture
def installed(installation):
    installation.pip("install", "--no-compile", ".")
    return installation


@pytest.fixture
def start(installed, stack):
    def until_ready(*arguments, **variables):
        """Starts an `offturn` command, and returns the line in which it says that it is ready."""
        path = installed.gateway / f"{'-'.join(arguments)}.log"
        log = stack.enter_context(path.open("w"))
        process = installed.start("offturn", *arguments, variables=variables, stderr=log)
        stack.enter_context(process)
        stack.callback(process.kill)

        def ready():
            assert process.poll() is None, path.read_text()
            return next((x for x in path.read_text().splitlines() if 'ready"' in x), None)

        return json.loads(eventually(ready, timeout=120, interval=0.1))

    return until_ready


def post(api, type, **fields):
    answer = httpx2.post(f"{api}/v1/events/{type}", json=fields, headers=KEY, timeout=60)
    return answer.raise_for_status().json()


@pytest.mark.timeout(900)
def test_every_process_does_its_job(installed, start, stack, redis_server, postgres_server):
    top_level = installed.run("python", "-c", TOP_LEVEL).split()
    assert [name for name in top_level if not name.endswith(".dist-info")] == ["offturn"]

    embedded = start("serve", "--port", "0", "--redis-port", "0", OFFTURN_API_TOKEN="dummy")[
        "console"
    ]
    post(embedded, "turn", session="trip", messages=[user("Plan a weekend in Oslo")])
    assert "Plan a weekend in Oslo" in installed.run("offturn", "sessions")
    assert "<title>" in httpx2.get(embedded).text

    models = stack.enter_context(Provider())
    installed.environment |= {
        "OFFTURN_REDIS_URL": redis_server.url,
        "OFFTURN_DATABASE_URL": postgres_server.new_database(),
        "OFFTURN_PREFIX": new_prefix(),
    }
    start("worker", ANTHROPIC_API_KEY="dummy", ANTHROPIC_BASE_URL=models.url)
    api = start("api", "--port", "0", OFFTURN_API_TOKEN="dummy")["console"]
    for platform, server in (("discord", DiscordServer()), ("telegram", TelegramServer())):
        thread, name = stack.enter_context(server).add_thread(), f"OFFTURN_{platform.upper()}"
        start("bot", platform, **{f"{name}_TOKEN": server.token, f"{name}_API_URL": server.url})
        ask = user("Book a night train to Graz")
        post(api, "turn", session=platform, messages=[ask], route=server.route(thread))
        eventually(lambda s=server, t=thread: s.name(t).startswith("Model title"), timeout=60)

    provider = stack.enter_context(Provider())
    proxy = start("proxy", "--port", "0", OFFTURN_PROXY_OPENAI_URL=f"{provider.url}/v1")["proxy"]
    body = {"model": "gpt-5", "messages": [user("Where is parcel PX991?")]}
    answer = httpx2.post(f"{proxy}/v1/chat/completions", json=body, headers=KEY, timeout=60)
    session = answer.raise_for_status().headers["X-Offturn-Session"]
    assert "PX991" in installed.run("offturn", "search", "PX991", "--session", session)
    assert "only the proxy" in installed.run("python", "-c", MCP_SEARCH, session)
    post(api, "turn", session="held", messages=body["messages"])
    assert "Where is parcel" in installed.run("python", "-c", MCP_SEARCH, "held")

    assert installed.run("offturn", "run", "python3", "-c", "print('ran')") == "ran\n"
    assert installed.run("offturn", "tenants", "add", "acme").startswith("offturn_tenant_")
    assert installed.run("offturn", "token").strip()
    assert "Model title" in installed.run("offturn", "replay", DEMO, "--window", "1500")
    assert json.loads(installed.run("offturn", "status", "--json"))["healthy"]


@pytest.mark.timeout(600)
def test_the_steps_of_the_image_install_all_that_is_needed(installation):
    installation.pip("install", "--no-compile", "-r", "requirements.txt")
    installation.pip("install", "--no-compile", "--no-deps", ".")
    installation.pip("check")
    assert "compaction" in installation.run("offturn", "replay", DEMO, "--window", "2700")
