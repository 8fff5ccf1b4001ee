"""A database that a release wrote opens whole, and its sessions and jobs carry on."""

import gzip
import json
from pathlib import Path

import psycopg
import pytest

from tests.support.messages import assistant, user
from tests.support.provider import Provider
from tests.support.proxied import Chat, Proxied

RELEASES = ["264e4ca", "62d8301"]
WITH_A_PROXY = pytest.mark.parametrize("release", RELEASES[1:], indirect=True)


@pytest.fixture(params=RELEASES)
def release(request):
    """Returns a function that reads one of the files that were recorded of a release."""
    folder = Path(__file__).with_name(request.param)
    return lambda name: gzip.decompress((folder / f"{name}.gz").read_bytes())


@pytest.fixture
def restored(release, empty_database_url):
    """Restores the release's database, and returns what the release answered about it."""
    kind, _, place = empty_database_url.partition(
        ":///" if empty_database_url.startswith("sqlite") else ":"
    )
    if kind == "sqlite":
        Path(place).write_bytes(release("sqlite.db"))
    else:
        with psycopg.connect(empty_database_url) as connection:
            connection.execute(release("postgresql.sql"))
    return json.loads(release(f"{kind}.json"))


@pytest.fixture
def opened(manual, stack, empty_database_url, restored):
    """Today's service on the release's database, and what the release answered about it."""
    return manual(empty_database_url, model=stack.enter_context(Provider())), restored


def known_part(now, then):
    """`now` without the fields that have been added since `then`."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: known_part(now[name], then[name]) for name in then if name in now}
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return list(map(known_part, now, then))
    return now


def without_estimates(answer):
    """Leaves out what is not the session's data: the deployment's defaults, and the saving."""
    if not isinstance(answer, dict):
        return answer
    left_out = ("defaults", "tokens_saved")
    return {name: without_estimates(each) for name, each in answer.items() if name not in left_out}


def test_every_session_reads_as_it_did(opened):
    rig, then = opened
    for session, answers in then["sessions"].items():
        for type in ("export", "updates"):
            before = without_estimates(answers[type])
            assert known_part(rig.wire.ok(session, type), before) == before
    assert rig.wire.refused("deleted", "get")["code"] == "not_found"


def test_an_upgrade_does_not_break_the_prompt_cache(opened):
    rig, then = opened
    for session, answers in then["sessions"].items():
        now, before = rig.wire.ok(session, "context"), answers["context"]
        if session != "fetching" and "fetch_original" in json.dumps(before):
            # These releases named the tool to a model that may not have it, which must end.
            assert "fetch_original" not in json.dumps(now), session
            continue
        for field in ("messages", "system", "format", "epoch"):
            assert now[field] == before[field], session


def test_a_repeated_event_gets_its_first_reply_and_changes_nothing(opened):
    rig, then = opened
    for each in then["events"]:
        assert known_part(rig.wire.ok(**each["event"]), each["reply"]) == each["reply"]
    for session, answers in then["sessions"].items():
        assert rig.wire.ok(session, "get")["revision"] == answers["export"]["revision"]


def test_pending_jobs_finish_and_answer_those_who_waited(opened):
    rig, _ = opened
    rig.run_jobs()
    assert rig.wire.reply("compact")["source"] == "llm"
    assert rig.wire.reply("suggest_title")["title"].startswith("Model title")
    assert len(rig.wire.reply("context")["messages"][2]["content"]) < 1000
    for session in ("pending", "heavy"):
        got = rig.wire.ok(session, "get")
        assert (got["title_source"], got["pending"]) == ("llm", 0)


def test_sessions_carry_on(opened):
    rig, then = opened
    wire, ask = rig.wire, user("And the day after?")
    for session, answers in then["sessions"].items():
        wire.ok(session, "turn", messages=[assistant("Noted."), ask])
        assert wire.ok(session, "context")["messages"][-1]["content"].endswith(ask["content"])
        assert wire.ok(session, "rewind")["text"] == ask["content"]
        first = answers["export"]["messages"][0]["content"]
        assert wire.ok(session, "original", ref="m1")["content"] == first


def test_a_new_digest_builds_on_one_of_the_release(opened):
    wire = opened[0].wire
    for day in range(30):
        wire.ok("digested", "turn", messages=[user(f"Day {day}?"), assistant("Rest. " * 60)])
    assert "Never cancel order ORD0007." in wire.ok("digested", "context")["messages"][0]["content"]


def test_a_rewind_crosses_a_compaction_of_the_release(opened):
    rig, then = opened
    rig.wire.ok("summarised", "rewind", turn=2)
    kept = then["sessions"]["summarised"]["export"]["messages"][:4]
    assert rig.wire.ok("summarised", "context")["messages"] == kept


@WITH_A_PROXY
def test_searches_and_the_bill_give_what_they_did(opened):
    rig, then = opened
    for session, hits in then["searches"].items():
        found = rig.wire.ok(session, "search", query="PX991")["hits"]
        assert sorted(each["ref"] for each in found) == sorted(each["ref"] for each in hits) != []
    costs = rig.wire.ok(None, "costs")
    for name in ("calls", "input_tokens", "output_tokens", "tokens_saved", "own_input_tokens"):
        assert costs[name] == then["costs"][name], name


@WITH_A_PROXY
def test_proxied_chats_go_on_in_their_sessions(running, stack, empty_database_url, restored):
    service = running(real_redis=True, database_url=empty_database_url)
    proxy = stack.enter_context(Proxied(service.url, service.prefix))
    for before in restored["proxied"]:
        chat = Chat(proxy, before["format"])
        chat.history, chat.headers = before["history"], before["headers"]
        chat.say("And what else?")
        assert chat.session == before["session"]
        assert proxy.said(chat.session) == chat.texts


def test_a_title_of_the_release_is_still_taken(opened):
    rig, then = opened
    title = then["sessions"]["shrunk"]["export"]["title"]
    assert rig.wire.refused("new", "rename", owner="ann", title=title)["code"] == "title_taken"
