"""Promise: `erase` leaves none of a message's text, and the session goes on."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import messages as formats
from tests.support import validator
from tests.support.messages import OpenAI, assistant, user
from tests.support.provider import Provider, prompt_of, titled
from tests.support.waiting import eventually
from tests.tasks.context.chat import exchanges, records
from tests.tenants.helpers import places_with

SECRET = "My vault code is zanzibar"
TOOLS = [{"name": "fetch_original", "input_schema": {"type": "object"}}]


def answered(run, session, type, **fields):
    token = run.wire.begin(session, type, **fields)
    run.run_jobs()
    reply = run.wire.reply(token)
    assert reply["ok"], reply
    return reply


def left(run):
    run.advance(0)  # The tick empties the outbox of what has been sent.
    return places_with(run, "zanzibar")


def contents(run, session):
    return [each["content"] for each in run.wire.ok(session, "get")["messages"]]


def test_nothing_that_was_made_from_a_message_keeps_its_text(manual, database_url, stack):
    def repeat(body):
        said = "Zanzibar vault" if "zanzibar" in prompt_of(body).lower() else "Harbour ledgers"
        return titled(said)

    model = stack.enter_context(Provider(repeat))
    run = manual(database_url, model=model, defaults={"context_window": 6000})
    wire, output = run.wire, records(80).replace("north", "zanzibar")
    history = [user(SECRET), assistant("Noted."), *exchanges(10), user("And the orders?")]
    history += [OpenAI.call("orders"), *OpenAI.results(orders=output), assistant("Shipped.")]
    history += [user("What was it?"), OpenAI.call("f", tool="fetch_original")]
    history += [*OpenAI.results(f=SECRET), assistant("I have it.")]
    ids = wire.ok("s", "turn", messages=history, tools=TOOLS, owner="o")["message_ids"]
    answered(run, "s", "context")
    answered(run, "s", "compact")
    answered(run, "s", "suggest_title")
    wire.ok("branch", "fork", source="s")
    wire.ok("twig", "fork", source="branch")
    wire.ok("s", "turn", messages=[user(SECRET)])
    wire.ok("s", "rewind")
    wire.send("s", "turn", messages=SECRET)
    wire.ok("s", "turn", messages=[user("Remind me of my vault code")])
    answered(run, "s", "context")
    assert len(answered(run, None, "search", owner="o", query="zanzibar")["hits"]) > 3
    assert {"compactions", "views", "updates", "receipts", "refusals"} <= set(left(run))

    assert wire.ok("s", "erase", message_ids=[ids[0], ids[24]])["erased"] == 2
    assert left(run) == []
    for session in ("s", "branch", "twig"):
        validator.check_accepted(answered(run, session, "context"))
        assert wire.ok(session, "get")["title"].startswith("Harbour ledgers")
    assert wire.ok("s", "get")["message_ids"][: len(ids)] == ids
    assert contents(run, "twig")[:3] == ["[erased]", "Noted.", history[2]["content"]]
    assert answered(run, None, "search", owner="o", query="orders")["hits"]
    assert left(run) == []


@pytest.mark.parametrize("format", ["openai", "anthropic", "responses"])
def test_any_message_of_a_tool_loop_can_go_and_leave_a_valid_context(manual, format):
    run = manual()
    calls = formats.calls(format, "a", "b", arguments={"path": "zanzibar"})
    history = [user("Read zanzibar"), *calls, *formats.results(format, a="zanzibar", b="zanzibar")]
    ids = run.wire.ok("s", "turn", messages=history)["message_ids"]
    for id in reversed(ids):
        run.wire.ok("s", "erase", message_ids=[id])
        validator.check_accepted(answered(run, "s", "context"))
    assert left(run) == []


def test_one_speaker_goes_with_their_name_and_earlier_versions(manual):
    run, zanzibar = manual(), {"author": "zanzibar", "id": "7"}
    others = [user("Yes", meta={"author": "ana"}), assistant("Good.")]
    run.wire.ok("s", "sync", messages=[*others, user("Zanzibar, tpyo", meta=zanzibar)])
    theirs = [user("Zanzibar, typo", meta=zanzibar), user("Yes", name="zanzibar")]
    run.wire.ok("s", "sync", messages=[*others, *theirs, user("Hi", meta={"author": "zanzibar"})])
    assert run.wire.ok("s", "erase", author="zanzibar")["erased"] == 4
    assert contents(run, "s") == ["Yes", "Good.", *["[erased]"] * 3]
    assert left(run) == []


def test_the_version_that_an_edit_replaced_goes_too(manual):
    run = manual()
    run.wire.ok("s", "turn", messages=[user("Zanzibar, tpyo"), assistant("Noted."), user("Undo")])
    run.wire.ok("s", "edit", message_id="m1", message=user("Zanzibar, typo"))
    run.wire.ok("s", "rewind")
    run.wire.ok("s", "erase", message_ids=["m1"])
    assert left(run) == []
    assert user("Undo") in [each["message"] for each in run.wire.ok("s", "export")["undone"]]


def test_a_later_sync_does_not_bring_the_text_back(manual, database_url):
    run = manual(database_url)
    history = [*exchanges(1), user(SECRET, meta={"id": "7"}), assistant("Noted."), *exchanges(2, 1)]
    run.wire.ok("s", "sync", messages=history)
    run.wire.ok("s", "erase", message_ids=["7"])
    later = [*history, user("Go on")]
    for sent in (later, later[2:], history[:2], [user("Another opening"), *later[1:]]):
        run.wire.ok("s", "sync", messages=sent)
        assert "zanzibar" not in json.dumps(answered(run, "s", "context"))
        assert left(run) == []


def test_a_summary_or_title_that_is_being_written_is_not_stored(manual, stack):
    model = stack.enter_context(Provider(lambda _: titled("Zanzibar vault")))
    run = manual(model=model)
    run.wire.ok("s", "turn", messages=[user(SECRET), assistant("Noted."), *exchanges(30)])
    waiting = run.wire.begin("s", "compact")
    run.take_in()
    with ThreadPoolExecutor() as pool, model.holding():
        for queue in ("titles", "summaries"):
            pool.submit(run.run_job, queue)
        eventually(lambda: model.in_flight == 2)
        run.wire.ok("s", "erase", message_ids=["m1"])
    model.respond = lambda _: titled("Harbour ledgers")
    run.run_jobs()
    run.wire.reply(waiting)
    assert left(run) == []


def test_only_titles_leave_the_updates_and_a_persons_title_stays(manual):
    wire = manual().wire
    wire.ok("s", "turn", messages=[user(SECRET), assistant("Noted."), user("Undo me")])
    wire.ok("s", "rewind")
    wire.ok("s", "rename", title="Mine")
    wire.ok("s", "erase", message_ids=["m1"])
    kinds = ["erased", "rewound", "erased", "messages.erased", "title"]
    assert [each["type"] for each in wire.updates("s")] == kinds
    assert [each["type"] for each in wire.stream()] == [x for x in kinds if x != "erased"]
    assert wire.stream()[-1]["title"] == "Mine"


def test_it_reaches_neither_the_source_nor_another_owner(manual):
    run = manual()
    run.wire.ok("source", "turn", messages=[user("Hello")], owner="ana")
    run.wire.ok("s", "fork", source="source")
    run.wire.ok("other", "turn", messages=[user("Hello")], owner="bob", parent="s")
    run.wire.ok("s", "erase", message_ids=["m1"])
    assert contents(run, "source") == contents(run, "other") == ["Hello"]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"message_ids": ["m1", "m9"]}, "not_found"),
        ({"message_ids": []}, "invalid"),
        ({"message_ids": ["m1"], "author": "ana"}, "invalid"),
        ({}, "invalid"),
    ],
)
def test_a_wrong_selection_erases_nothing(manual, fields, code):
    run = manual()
    run.wire.ok("s", "turn", messages=[user("Hello")])
    assert run.wire.refused("s", "erase", **fields)["code"] == code
    assert contents(run, "s") == ["Hello"]
