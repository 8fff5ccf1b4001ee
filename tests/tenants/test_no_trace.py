"""Promise: whichever way text came in, erasing it leaves none in SQL, in Redis or in any log."""

import json
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from types import SimpleNamespace

import httpx2
import pytest

from offturn import Client
from offturn.store.database import Database
from tests.support.messages import OpenAI, assistant, user
from tests.support.provider import Provider, Reply, prompt_of, titled
from tests.support.proxied import Chat
from tests.support.servers import clean_environment, free_port
from tests.support.waiting import eventually
from tests.support.wire import Wire
from tests.tasks.context.chat import exchanges, records
from tests.tenants.helpers import add_tenant, places_with

USAGE = {"input_tokens": 900, "output_tokens": 9}
MARKS = {"erase": "quokka", "delete": "wombat", "delete_all": "numbat", "tenant_remove": "dugong"}
"""Each way out has its own mark, which the search index stores as it is written."""
TOOL = {"name": "lookup", "input_schema": {"type": "object"}}


def repeat_marks(body):
    return titled(" ".join(["About", *(x for x in MARKS.values() if x in prompt_of(body))]))


class Served(ExitStack):
    """`offturn serve` with its fullest log, and stand-ins for both kinds of model."""

    def __init__(self, folder, **environment):
        super().__init__()
        self.folder, port, proxy_port = folder, free_port(), free_port()
        model = self.enter_context(Provider(repeat_marks))
        self.provider, self.model = self.enter_context(Provider()), model
        environment |= {
            "XDG_STATE_HOME": str(folder),
            "OFFTURN_LOG_LEVEL": "debug",
            "OFFTURN_PROXY_ANTHROPIC_URL": self.provider.url,
            "OFFTURN_PROXY_OPENAI_URL": f"{self.provider.url}/v1",
            "OFFTURN_PROXY_DEADLINE_SECONDS": "20",
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": model.url,
        }
        log = self.enter_context((folder / "serve.log").open("wb"))
        ports = "--port", port, "--proxy-port", proxy_port, "--redis-port", free_port()
        command = [sys.executable, "-m", "offturn", "serve", *map(str, ports)]
        process = subprocess.Popen(
            command, cwd=folder, env=clean_environment() | environment, stdout=log, stderr=log
        )
        self.callback(process.wait)
        self.callback(process.kill)
        announcement = folder / "offturn/serve.json"
        eventually(announcement.exists, timeout=120)
        address = json.loads(announcement.read_text())
        self.wire = Wire(address["redis_url"], address["prefix"])
        self.callback(self.wire.redis.close)
        database = self.enter_context(closing(Database(address["database_url"])))
        self.service = SimpleNamespace(database=database)
        self.http = self.enter_context(httpx2.Client(trust_env=False, timeout=60))
        self.api, self.url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{proxy_port}"


def plant(run, tenant, token, mark, owner):
    """Says the mark by every way in, and returns the sessions that hold it."""
    wire, whose = run.wire, {"tenant": tenant, "owner": owner}
    said = user(f"Plan the {mark} census", meta={"id": "marked"})
    output = records(80).replace("north", mark)
    call = OpenAI.call("c", arguments={"query": mark})
    history = [said, assistant(mark), *exchanges(8), user("Look"), call, *OpenAI.results(c=output)]

    wire.ok("wire", "turn", messages=history, usage=USAGE, tools=[TOOL], **whose)
    for kind in ("context", "compact", "suggest_title"):
        wire.ok("wire", kind, **whose)
    wire.ok("fork", "fork", source="wire", **whose)
    wire.ok("wire", "turn", messages=[user(f"Undo the {mark}")], **whose)
    wire.ok("wire", "rewind", **whose)
    wire.send("wire", "turn", messages=mark, **whose)

    with Client(wire.url, prefix=wire.prefix, tenant=tenant) as client:
        client.sync("client", [said, assistant("Yes"), user(f"A {mark} typo")], owner=owner)
        client.sync("client", [said, assistant("Yes"), user("Mended")], owner=owner)

    def post(kind, **fields):
        headers = {"Authorization": f"Bearer {token}"}
        return run.http.post(f"{run.api}/v1/events/{kind}", json=fields, headers=headers)

    assert post("turn", session="http", messages=[said], owner=owner).is_success
    assert post("turn", session="http", messages=mark).is_client_error
    assert len(post("search", query=mark, owner=owner).json()["hits"]) > 3

    headers = {"X-Offturn-Token": token, "X-Offturn-Owner": owner, "X-Offturn-Session": "proxied"}
    chat = Chat(run, headers=headers, tools=[TOOL])
    chat.say(f"Plan the {mark} census")
    run.provider.script = [Reply(calls=[("fetch_original", {"ref": "m1"})]), Reply("I have it.")]
    chat.say("What was it?")
    assert mark in json.dumps(run.provider.received[-1].history[-1])

    del headers["X-Offturn-Session"]
    unnamed = Chat(run, headers=headers)
    unnamed.say(f"Count every {mark} on the island")

    sessions = ["wire", "fork", "client", "http", chat.session, unnamed.session]
    for session in sessions:
        eventually(lambda id=session: not wire.ok(id, "get", **whose)["pending"])
    return sessions, chat


def plant_what_only_a_delete_takes(run, tenant, mark, owner):
    """The mark goes into all else that a session can be given, and into a first event refused."""
    wire, whose = run.wire, {"tenant": tenant, "owner": owner}
    route = {"platform": "discord", "thread_id": "1", "initial_name": mark, "member": mark}
    tool = {**TOOL, "description": mark}
    said = user("Hello", name=mark, meta={"author": mark})
    wire.ok("wire", "turn", messages=[said], system=mark, tools=[tool], route=route, **whose)
    wire.ok("wire", "context", volatile=mark, **whose)
    wire.ok("wire", "compact", focus=mark, **whose)
    wire.ok("wire", "rename", title=mark, **whose)
    wire.send("never-begun", "turn", messages=mark, **whose)
    wire.refused("never-begun", "get", **whose)


def erase_marked(run, tenant, session, mark):
    stored = run.wire.ok(session, "export", tenant=tenant)
    rows = [*zip(stored["message_ids"], stored["messages"], strict=True)]
    rows += [(each["id"], each["message"]) for each in stored["undone"]]
    # What the model fetched is not named: erasing its source must take it.
    ids = [id for id, each in rows if mark in json.dumps(each) and "hidden" not in json.dumps(each)]
    run.wire.ok(session, "erase", message_ids=ids, tenant=tenant)


@pytest.mark.timeout(300)
@pytest.mark.parametrize("servers", ["embedded", "postgres"])
def test_a_mark_planted_by_every_way_in_is_gone_everywhere(servers, request, stack, tmp_path):
    environment, logs = {}, []
    if servers == "postgres":
        redis, postgres = map(request.getfixturevalue, ("redis_server", "postgres_server"))
        logs = [redis.folder / "log", postgres.folder / "log"]
        environment = {
            "OFFTURN_REDIS_URL": redis.url,
            "OFFTURN_DATABASE_URL": postgres.new_database(),
            "OFFTURN_PREFIX": "no-trace",
        }
    run = stack.enter_context(Served(tmp_path, **environment))
    wire = run.wire

    def traces(mark):
        files = [*logs, *(each for each in tmp_path.rglob("*") if each.is_file())]
        # SQLite may leave stray bytes in a page's unused part, so the database is read as rows.
        files = [each for each in files if each.name != "offturn.db"]
        in_files = [each.name for each in files if mark.encode() in each.read_bytes().lower()]
        return [*places_with(run, mark), *in_files]

    for number, (how, mark) in enumerate(MARKS.items()):
        tenant = f"customer-{number}"
        own = {"provider": "anthropic", "base_url": run.model.url, "key": "dummy-tenants-key"}
        token = add_tenant(wire, tenant, settings={"context_window": 6000}, **own)
        # After `erase` and `delete`, the owner rightly stays in the bills.
        owner = "ana" if how in ("erase", "delete") else f"{mark}@example.com"
        sessions, chat = plant(run, tenant, token, mark, owner)
        if how != "erase":
            plant_what_only_a_delete_takes(run, tenant, mark, owner)
        assert {"messages", "compactions", "sessions", "updates"} <= set(traces(mark))
        billed = wire.ok(None, "costs")

        if how == "erase":
            for session in set(sessions) - {"fork"}:
                erase_marked(run, tenant, session, mark)
            chat.say("And now?")
            assert mark.encode() not in run.provider.received[-1].raw
        elif how == "delete":
            for session in (*sessions, "never-begun"):
                wire.ok(session, "delete", tenant=tenant)
        elif how == "delete_all":
            wire.ok(None, "delete_all", owner=owner, tenant=tenant)
        else:
            wire.ok(None, "tenant_remove", name=tenant)
        wire.send(
            "http", "turn", messages=[assistant(f"Late {mark}" * (how != "erase"))], tenant=tenant
        )

        with suppress(AssertionError):  # The assertion after it says where the mark is.
            eventually(lambda mark=mark: not traces(mark), interval=0.2)
        assert traces(mark) == [], how
        assert wire.ok(None, "costs")["input_tokens"] >= billed["input_tokens"] > 0
        assert traces(token.lower()) == traces("dummy-tenants-key") == []
    assert places_with(run, tenant) == []
