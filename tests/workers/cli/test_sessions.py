"""The commands for sessions, against a service that they find with no flags."""

import json
import signal
import subprocess
import sys
import uuid

import pytest

from offturn.discovery import announce
from offturn.workers.replay.transcripts import read
from tests.support.messages import assistant, user
from tests.support.service import Running, new_prefix

CHAT = [user("Plan Oslo trip"), assistant("When?"), user("In May"), assistant("Booked.")]
STYLED = "[bold]a[/nothing] :smile:"


@pytest.fixture(scope="module")
def service(redis_server):
    with Running(redis_url=redis_server.url, prefix=new_prefix(), page_size=3) as running:
        yield running


@pytest.fixture
def session(service):
    name = uuid.uuid4().hex
    service.wire.ok(name, "turn", messages=CHAT, system="Be brief.", owner=name)
    with announce(service.address):
        yield name


def test_sessions_are_listed_searched_and_paged(offturn, service, session):
    service.wire.ok(f"{session}-2", "turn", messages=[user("Fix DNS")], owner=session)
    first = offturn("sessions", "--owner", session, "--limit", 1)
    assert first.out.splitlines()[2].split()[:4] == [f"{session}-2", "Fix", "DNS", "derived"]
    rest = offturn("sessions", "--owner", session, first.err.split()[-1], "--json").json
    assert [each["session"] for each in rest["sessions"]] == [session]
    assert offturn("sessions", "--owner", session, "--search", "zzz").out == "No sessions.\n"


def test_show_prints_every_page(offturn, session):
    assert offturn("show", session, "--json").json["messages"] == CHAT
    shown = offturn("show", session).out
    assert shown.startswith("Plan Oslo trip (derived)\n2 turns")
    assert shown.endswith("assistant (m4)\n  Booked.\n")


def test_looking_at_a_context_does_not_serve_it(offturn, session):
    assert "user\n  In May\n" in offturn("context", session).out
    seen = offturn("context", session, "--format", "Anthropic", "--json").json
    assert (seen["system"], seen["messages"], seen["served"]) == ("Be brief.", CHAT, [])


def test_tool_traffic_is_readable_in_both_shapes(offturn, service, session):
    call = {"id": "a", "type": "function", "function": {"name": "ls", "arguments": '{"in": "/"}'}}
    use = {"type": "tool_use", "id": "b", "name": "cat", "input": {"file": "æ"}}
    result = {"type": "tool_result", "tool_use_id": "b", "content": [{"type": "image"}]}
    messages = [assistant(None, tool_calls=[call]), assistant([use]), user([result])]
    service.wire.ok(session, "turn", messages=messages)
    shown = offturn("show", session).out
    for line in ('[calls ls] {"in": "/"}', '[calls cat] {"file": "æ"}', "[tool result]", "[image]"):
        assert f"  {line}\n" in shown


def test_a_context_marks_the_summary_and_recalled_messages(offturn, service, session):
    chat = [user("What is my locker's code?"), assistant(f"{'Let me see. ' * 30}It is PX991.")]
    for number in range(40):
        chat += [user(f"Tell me of day {number}. " * 20), assistant("It was sunny. " * 20)]
    service.wire.ok(session, "configure", settings={"context_window": 4000})
    service.wire.ok(session, "turn", messages=[*chat, user("Which locker has PX991?")])
    shown = offturn("context", session).out
    assert "\nuser [summary]\n" in shown
    assert "[recall m6]" in shown
    assert "Let me see. It is PX991.\n" in shown


def test_costs_come_from_the_usage_that_turns_report(offturn, service, session):
    assert "No saving can be estimated" in offturn("costs", session).out
    service.wire.ok(session, "context")
    usage = {"input_tokens": 10, "cache_read_input_tokens": 1000, "output_tokens": 5}
    service.wire.ok(session, "turn", messages=[assistant("Enjoy.")], usage=usage)
    shown = offturn("costs", "--owner", session).out
    assert shown.startswith("Chat model: 1 call, 1,010 tokens in (1,000 read from the cache")
    assert shown.endswith("Estimated saving: 0.0% of the input bill\n")
    assert offturn("costs", session, "--json").json["output_tokens"] == 5


def test_rename_sets_and_clears(offturn, session):
    assert offturn("rename", session, "Norway").out == "Renamed to: Norway\n"
    assert offturn("rename", session, "", "--json").json["title"] is None


def test_an_export_holds_undone_messages_and_replay_reads_it(offturn, session, tmp_path):
    assert offturn("undo", session).out == "Undid 1 turn (2 messages), from:\nIn May\n"
    exported = offturn("export", session)
    assert [each["message"] for each in exported.json["undone"]] == CHAT[2:]
    assert exported.json["compactions"] == []
    path = tmp_path / "export.json"
    path.write_text(exported.out + offturn("export", session, "--json").out)
    found = [(each.name, each.system, each.messages) for each in read(path).conversations]
    assert found == [(session, "Be brief.", CHAT[:2])] * 2


def test_undo_takes_a_count_or_a_message(offturn, session):
    assert offturn("undo", session, 1, "--message", "m1").code == 1
    assert offturn("undo", session, "--message", "m4", "--json").json["text"] == "In May"
    assert offturn("undo", session, 5, "--json").json["turns_undone"] == 1
    refused = offturn("undo", session)
    assert (refused.code, refused.err) == (1, "The session has no user turn.\n")


def test_delete_removes_the_session(offturn, service, session):
    assert offturn("delete", session, "--json").json == {"session": session, "deleted": True}
    assert service.wire.refused(session, "get")["code"] == "not_found"


@pytest.mark.parametrize("command", ["show", "context", "rename", "undo", "export", "delete"])
def test_an_unknown_session_is_one_sentence_and_stays_unknown(offturn, service, session, command):
    ran = offturn(command, "mistyped", *["Title"] * (command == "rename"))
    assert (ran.code, ran.out, ran.err.count("\n")) == (1, "", 1)
    assert service.wire.refused("mistyped", "get")["code"] == "not_found"


def test_with_no_service_it_says_how_to_start_one(offturn):
    assert "offturn serve" in offturn("sessions").err


def test_text_is_neither_markup_nor_escape_codes(offturn, service, session):
    name, codes = f"{STYLED}\x1b[2J", "\x1b]0;x\x07 \x9b1m \r \u202e \ud800"
    service.wire.ok(name, "turn", messages=[user(f"{STYLED} {codes}")], owner=session)
    for arguments in (["sessions"], ["show", name], ["context", name], ["undo", name]):
        out = offturn(*arguments).out
        assert STYLED in out
        assert "\\x1b" in out
        assert out.replace("\n", "").isprintable()
    assert offturn("export", name).out.isascii()


def test_watch_prints_updates_until_interrupted(offturn, service, session):
    assert "llm" in offturn("watch", "--source", "model").err
    command = [sys.executable, "-m", "offturn", "watch", "--json", "--source", "user"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=service.environment, **pipes) as watching:
        try:
            assert watching.stderr.readline().startswith("Watching")
            service.wire.ok(session, "rewind")
            service.wire.ok(session, "rename", title="Seen")
            assert json.loads(watching.stdout.readline())["title"] == "Seen"
            watching.send_signal(signal.SIGINT)
            assert "Traceback" not in watching.communicate(timeout=30)[1]
        finally:
            watching.kill()
