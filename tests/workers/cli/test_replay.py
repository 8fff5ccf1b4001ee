"""`offturn replay` plays conversations through the real pipeline."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from offturn.workers.replay import run
from tests.support.model_server import ModelServer
from tests.support.servers import clean_environment
from tests.support.service import new_prefix
from tests.support.wire import assistant, user

DEMO = Path(__file__).parents[3] / "examples/demo.jsonl"
DEMO_WINDOW = 1500


@pytest.fixture(autouse=True)
def logging_is_left_alone(monkeypatch):
    monkeypatch.setattr(run, "configure_logging", lambda level: None)


@pytest.fixture
def chat(tmp_path):
    path = tmp_path / "chat.json"
    messages = [assistant("Hello."), user("Fix DNS"), assistant("Done."), user("Thanks")]
    path.write_text(json.dumps({"system": "Be brief.", "messages": messages}))
    return path


@pytest.fixture
def use(monkeypatch):
    def use(url, prefix):
        monkeypatch.setenv("OFFTURN_REDIS_URL", url)
        monkeypatch.setenv("OFFTURN_PREFIX", prefix)

    return use


def test_the_demo_shows_titles_a_compaction_and_an_echo(tmp_path):
    command = [sys.executable, "-m", "offturn", "replay", DEMO, "--window", str(DEMO_WINDOW)]
    # A deployment's database is not for a temporary service to work on.
    environment = clean_environment() | {"OFFTURN_DATABASE_URL": f"sqlite:///{tmp_path}/real.db"}
    ran = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "No model is configured" in ran.stderr
    assert re.search(r"bread +Why is my sourdough loaf so dense\? +derived", ran.stdout)
    assert re.search(r"after, [1-9] compactions?, [1-9] echo", ran.stdout)
    assert not list(tmp_path.iterdir())


def test_running_workers_are_used_and_their_jobs_awaited(offturn, running, stack, use, chat):
    service = running(real_redis=True, model=stack.enter_context(ModelServer(delay=0.1)))
    use(service.url, service.prefix)
    ran = offturn("replay", chat, chat, "--json")
    assert (ran.code, "No model" in ran.err, "through 1 worker" in ran.err) == (0, False, True)
    updates = list(map(json.loads, ran.out.splitlines()))
    sources = [each["source"] for each in updates if each["type"] == "title"]
    assert sources == ["derived", "llm"] * 2

    session = updates[0]["session"]
    stored = service.wire.ok(session, "get")
    assert {name: stored[name] for name in ("system", "messages")} == json.loads(chat.read_text())
    assert len(service.wire.ok(session, "inspect")["served"]) >= 2
    assert session not in offturn("replay", chat, "--json").out


def test_a_conversation_that_fails_is_named_and_the_rest_are_played(offturn, running, use, chat):
    service = running(real_redis=True, max_event_bytes=20_000)
    use(service.url, service.prefix)
    others = chat.with_name("others.jsonl")
    records = [
        {"id": "too-large", "messages": [user("word " * 5000)]},
        {"id": "too-long", "messages": [user("Proofread my essay on ferns\n" + "word " * 3000)]},
        {"id": "empty", "messages": []},
    ]
    others.write_text("\n".join(map(json.dumps, records)))
    ran = offturn("replay", others, chat, "--window", 1000)
    assert ran.code == 1
    assert re.findall(r"(?m)^([\w-]+): ", ran.err) == ["too-large", "too-long"]
    assert re.search(r"too-long +Proofread my essay", ran.out)
    assert re.search(r"chat +Fix DNS +derived +\d+ +\d+ +0 +0", ran.out)


def test_it_says_when_no_worker_answers(offturn, redis_server, use, chat, monkeypatch):
    monkeypatch.setattr(run, "_ANSWER_SECONDS", 0.05)
    use(redis_server.url, new_prefix())
    ran = offturn("replay", chat)
    assert (ran.code, ran.out) == (1, "")
    assert ran.err.startswith("No worker answered at OFFTURN_REDIS_URL")


def test_a_missing_file_stops_it_before_anything_is_played(offturn, chat):
    ran = offturn("replay", chat, "nowhere.json")
    assert (ran.code, ran.out, ran.err) == (1, "", "nowhere.json: No such file or directory.\n")
