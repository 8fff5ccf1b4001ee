"""`offturn replay` plays conversations through the real pipeline."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from offturn.context.tokens.sizes import message_tokens
from offturn.workers.replay import player, run
from tests.support.messages import assistant, user
from tests.support.provider import Provider
from tests.support.servers import clean_environment
from tests.support.service import new_prefix
from tests.support.validator import check_accepted

DEMO = Path(__file__).parents[3] / "examples/demo.jsonl"
DEMO_WINDOW = 2700
SAMPLES = Path(__file__).parent / "samples"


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
    service = running(real_redis=True, model=stack.enter_context(Provider(delay=0.1)))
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


def test_other_programs_files_are_played_and_no_usage_is_reported(offturn, running, use):
    service = running(real_redis=True)
    use(service.url, service.prefix)
    ran = offturn("replay", *sorted(SAMPLES.iterdir()), "--json")
    assert (ran.code, "lines of subagents (1)" in ran.err) == (0, True)
    sessions = {json.loads(line)["session"] for line in ran.out.splitlines()}
    assert len(sessions) == 9
    for session in sessions:
        check_accepted(service.wire.ok(session, "context"))
        assert service.wire.ok(session, "costs")["calls"] == 0


def bill(ran, name):
    """Returns a row's calls, its bills without and with offturn, and the percentage saved."""
    row = re.search(rf"(?m)^{name} +(\d+) +([\d,]+) +([\d,]+) +(-?\d+)%", ran.out)
    return [int(cell.replace(",", "")) for cell in row.groups()]


def test_the_bill_follows_the_cache_which_recorded_times_let_expire(
    offturn, running, use, tmp_path, monkeypatch
):
    monkeypatch.setattr(player, "_CALLS_BETWEEN_INSPECTIONS", 1)
    service = running(real_redis=True)
    use(service.url, service.prefix)
    messages = [user("word " * 2000), assistant("Yes."), user("Sure?"), assistant("Yes.")]
    path = tmp_path / "chats.json"
    pauses = {"warm": 60, "cold": 600}
    chats = [
        {
            "id": name,
            "model": "claude-sonnet-4-5",
            "messages": messages,
            "at": [1e9, 1e9, 1e9 + pause, 1e9 + pause],
        }
        for name, pause in pauses.items()
    ]
    path.write_text(json.dumps(chats))
    ran = offturn("replay", path)
    size = message_tokens(messages[0])
    for name, price in (("warm", 1.25 + 0.1), ("cold", 1.25 + 1.25)):
        calls, without, with_us, saved = bill(ran, name)
        assert (calls, without, saved) == (2, with_us, 0)
        assert with_us == pytest.approx(size * price, rel=0.02)


def test_retrieval_sets_old_output_aside_by_default_and_fetches_are_charged(
    offturn, running, use, tmp_path
):
    service = running(real_redis=True)
    use(service.url, service.prefix)
    messages = [user("Review these files.")]
    for number in range(30):
        call = {"type": "function_call", "call_id": f"c{number}", "name": "read"}
        output = {"type": "function_call_output", "call_id": f"c{number}"}
        messages.append(call | {"arguments": json.dumps({"path": f"{number}.txt"})})
        messages.append(output | {"output": " ".join(f"part{number}x{n}" for n in range(400))})
    path, times = tmp_path / "agent.json", [1e9 + 600 * n for n in range(61)]
    path.write_text(json.dumps({"model": "claude-sonnet-4-5", "messages": messages, "at": times}))
    assert bill(offturn("replay", path, "--no-retrieval"), "agent")[3] == 0
    calls, _, with_us, saved = bill(offturn("replay", path), "agent")
    assert (calls, saved > 10) == (30, True)

    messages[-2]["arguments"] = json.dumps({"path": "part0x7.txt"})
    path.write_text(json.dumps({"model": "claude-sonnet-4-5", "messages": messages, "at": times}))
    ran = offturn("replay", path)
    assert (bill(ran, "agent")[0], bill(ran, "agent")[2] > with_us) == (31, True)
    assert "includes them and 1 fetch" in " ".join(ran.out.split())

    session = offturn("sessions", "--json").json["sessions"][0]["session"]
    shown = offturn("context", session).out
    assert re.search(r"\ntool \[\w+ m3 \d+ -> \d+ tokens\]\n  \[Set aside", shown)
    assert '  [calls read] {"path": "0.txt"}\n' in offturn("show", session).out


def test_a_chat_that_outgrows_the_window_is_shown_as_saved_from_refusal(offturn, running, use):
    service = running(real_redis=True)
    use(service.url, service.prefix)
    printed = offturn("replay", DEMO, "--window", DEMO_WINDOW).out
    billed, _, outgrown = printed.partition("Estimated bill")[2].partition("outgrow the window")
    assert "database-move" not in billed
    assert re.search(r"database-move +20 +[1-9] +0", outgrown)


def test_it_says_when_no_worker_answers(offturn, redis_server, use, chat, monkeypatch):
    monkeypatch.setattr(run, "_ANSWER_SECONDS", 0.05)
    use(redis_server.url, new_prefix())
    ran = offturn("replay", chat)
    assert (ran.code, ran.out) == (1, "")
    assert ran.err.startswith("No worker answered at OFFTURN_REDIS_URL")


def test_a_missing_file_stops_it_before_anything_is_played(offturn, chat):
    ran = offturn("replay", chat, "nowhere.json")
    assert (ran.code, ran.out, ran.err) == (1, "", "nowhere.json: No such file or directory.\n")
