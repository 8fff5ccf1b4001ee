"""Every context fits its window, holds the latest ask, and loses nothing for good."""

import json

import pytest

from offturn.store.transaction import Transaction
from tests.support import messages as formats
from tests.support import validator
from tests.support.messages import Anthropic, OpenAI, assistant, user
from tests.tasks.context.chat import Chat, exchanges, prose, records, results_in, text_of

IMAGE = {
    "type": "image",
    "source": {"type": "base64", "media_type": "image/png", "data": "A" * 90_000},
}


def lines(count):
    return "\n".join(f"{prose(9, n)} {chr(97 + n % 26) * (n % 11 + 1)}" for n in range(count))


def test_a_result_larger_than_the_window_gives_way_without_breaking_the_cache(chat, shape):
    chat, output = chat(context_window=2000, format=shape.name, retrieval=True), prose(9000)
    chat.say(user("Read the report"), system="Be brief")
    chat.context()
    _, ref = chat.say(shape.call("a"), *shape.results(a=output))
    assert f"ref={ref}" in results_in(chat.context())[0]
    assert (chat.last["epoch"], chat.sources()) == (1, [])
    assert chat.ok("original", ref=ref)["content"] == output


def test_parallel_results_that_only_fit_apart_share_the_room(chat, shape):
    chat = chat(context_window=2000)
    outputs = {id: prose(700, n) for n, id in enumerate("abc")}
    chat.say(user("Read all three"), shape.call(*outputs), *shape.results(**outputs))
    assert [300 < len(text) < 3500 for text in results_in(chat.context())] == [True] * 3


def test_long_arguments_give_way_and_come_back_whole(chat, shape):
    chat, text = chat(context_window=2000), lines(600)
    call = shape.call("a", tool="write", arguments={"path": "notes.txt", "text": text})
    _, ref, _ = chat.say(user("Save it"), call, *shape.results(a="saved"))
    assert "notes.txt" in text_of(chat.context())
    assert results_in(chat.last) == ["saved\n[Set aside from the call: text]"]
    content = chat.ok("original", ref=ref)["content"]
    assert text in content if shape is OpenAI else content == call["content"]
    assert text.split("\n")[300] in chat.ok("original", ref=ref, lines=[300, 305])["content"]


def test_images_count_and_give_way_in_a_result(chat):
    chat = chat(context_window=3000, retrieval=True)
    chat.say(user([IMAGE]))
    assert 1000 < chat.context()["tokens"] < 2000
    ids = chat.say(Anthropic.call("a"), *Anthropic.results(a=[IMAGE, IMAGE]))
    assert f"ref={ids[1]}" in results_in(chat.context())[0][0]["text"]
    assert chat.ok("original", ref=ids[1])["content"] == [IMAGE, IMAGE]


def test_the_ask_stays_deep_in_a_tool_loop_even_behind_a_notice(chat, shape):
    chat = chat(context_window=2500)
    chat.say(user("Audit every order"), user("<system-reminder>Be careful.</system-reminder>"))
    for n in range(30):
        chat.say(shape.call(f"c{n}"), *shape.results(**{f"c{n}": prose(200, n)}))
        assert user("Audit every order") in chat.context()["messages"]
    assert 2 <= len(chat.sources()) == chat.last["epoch"] - 1 <= 6


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"system": prose(3000), "messages": [user("Hi")]}, "in the system prompt"),
        ({"system": "Be brief", "messages": [user(prose(3000))]}, "in the latest user message"),
    ],
)
def test_cannot_fit_names_what_is_too_large_and_calls_no_model(
    chat_with_model, models, fields, named
):
    chat = chat_with_model(context_window=2000)
    chat.say(*exchanges(3), *fields["messages"], system=fields["system"])
    chat.rig.run_jobs()
    for error in (chat.refused("context"), chat.waiting("compact", "summaries")["error"]):
        assert error["code"] == "cannot_fit"
        assert named in error["message"]
    assert models.requests == []
    chat.say(user("Shorter, then"), system="Be brief")
    chat.context()


def test_an_ask_that_nearly_fills_the_window_is_still_served(chat, shape):
    chat = chat(context_window=1000, reserve_tokens=0)
    chat.say(user("x"))
    ask = prose(2000)
    while chat.say(user(ask), replace=True) and not chat.waiting("inspect")["ok"]:
        ask = ask[: len(ask) * 97 // 100]
    chat.say(*exchanges(3), user(ask), shape.call("a"), *shape.results(a=prose(500)), replace=True)
    assert user(ask) in chat.context()["messages"]


def test_a_long_history_imported_at_once_is_worked_on_by_a_job(manual, database_url):
    chat = Chat(manual(database_url), context_window=8000)
    chat.say(*exchanges(600), user("And now?"))
    token = chat.wire.begin(chat.session, "context")
    assert (chat.ok("get")["pending"], chat.sources()) == (1, [])
    chat.say(assistant("One moment"))
    chat.rig.run_jobs()
    assert "Question 0" in validator.summaries(chat.check(chat.wire.reply(token)))[0]
    assert (chat.ok("get")["pending"], chat.sources()) == (0, ["digest"])


def test_heavy_output_is_shrunk_by_a_job_with_no_context_asked_for(chat, shape):
    chat = chat()
    chat.say(user("List the orders"), shape.call("a"), *shape.results(a=records(3000)))
    assert chat.updates("shrunk") == []
    chat.rig.run_jobs()
    assert [each["ref"] for each in chat.updates("shrunk")] == ["m3"]


def test_a_session_that_never_asks_for_a_context_is_still_compacted(chat):
    chat = chat(context_window=2000)
    for n in range(40):
        chat.say(*exchanges(1, start=n))
    assert 2 <= len(chat.sources()) <= 8


def test_han_characters_count_as_about_a_token_each(chat):
    chat = chat(trigger_tokens=500)
    chat.say(user("汉字" * 500), assistant("好"), user("然后呢？"))
    assert chat.sources() == ["digest"]


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 10, "cache_read_input_tokens": 2000, "cache_creation_input_tokens": 990},
        {"prompt_tokens": 3000, "prompt_tokens_details": {"cached_tokens": 2000}},
    ],
)
def test_reported_usage_corrects_the_count_and_changes_no_message(chat, usage):
    chat = chat(context_window=10_000)
    chat.say(*exchanges(2))
    first = chat.context()
    chat.say(usage=usage)
    assert (chat.context()["tokens"], chat.last["messages"]) == (3000, first["messages"])


@pytest.mark.parametrize(
    "fields",
    [
        {"usage": {"input_tokens": "many", "prompt_tokens": -1}},
        {"usage": {"input_tokens": 9000, "server_tool_use": {"web_search_requests": 3}}},
        {"usage": {"input_tokens": 9000}, "context_id": "not-ours"},
    ],
)
def test_usage_that_does_not_measure_a_context_is_ignored(chat, fields):
    chat = chat()
    chat.say(*exchanges(2))
    tokens = chat.context()["tokens"]
    chat.say(**fields)
    assert chat.context()["tokens"] == tokens


def test_usage_belongs_to_the_context_that_it_names(chat):
    chat = chat()
    chat.say(*exchanges(1))
    first = chat.context()
    chat.say(*exchanges(3))
    second = chat.context()
    chat.say(usage={"input_tokens": first["tokens"] + 700}, context_id=first["context_id"])
    assert chat.context()["tokens"] == second["tokens"] + 700


def test_a_provider_that_counts_more_never_gets_too_much(chat):
    def counted(context):
        return 600 + len(json.dumps(context["messages"])) // 3

    chat = chat(context_window=6000)
    chat.say(user("Hello there"))
    for n in range(40):
        assert counted(chat.context()) <= 6000
        chat.say(*exchanges(1, start=n), usage={"input_tokens": counted(chat.last)})
    assert chat.sources()


def test_tool_definitions_that_leave_no_room_are_named_until_usage_says_otherwise(chat):
    chat = chat(context_window=2000)
    chat.say(user("Hello there"))
    chat.context()
    chat.say(usage={"input_tokens": 2500})
    assert "in the tool definitions" in chat.refused("context")["message"]
    chat.say(usage={"input_tokens": 500})
    assert chat.context()["tokens"] == 500


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"context_window": 0}, "context_window"),
        ({"context_window": 1000, "reserve_tokens": 1000}, "must be less than context_window"),
        ({"threshold_fraction": 1.5}, "threshold_fraction"),
        ({"keep_last": -1}, "keep_last"),
        ({"trim": "random"}, "trim"),
        ({"trim": "max_tokens", "trim_tokens": 190_000}, "would free nothing"),
    ],
)
def test_nonsense_settings_are_refused_with_the_cause(chat, settings, cause):
    error = chat().refused("configure", settings=settings)
    assert error["code"] == "invalid"
    assert cause in error["message"]


def test_a_very_low_trigger_still_leaves_a_digest_that_says_something(chat):
    chat = chat(trigger_tokens=20)
    chat.say(user("Serve the shop on port 8443"), *exchanges(3))
    assert "port 8443" in chat.summary()


def test_a_plain_turn_reads_nothing_for_its_context(chat, monkeypatch):
    chat = chat()
    chat.say(*exchanges(5))
    chat.compact()
    usage = {"usage": {"input_tokens": 900}, "context_id": chat.context()["context_id"]}
    tables, execute, fetch = [], Transaction.execute, Transaction.fetch

    def watched(tx, statement, *touching, **values):
        tables.extend(table.name for table in touching)
        return execute(tx, statement, *touching, **values)

    def watched_fetch(tx, *lookups):
        tables.extend(table.name for table, keys in lookups if keys)
        return fetch(tx, *lookups)

    monkeypatch.setattr(Transaction, "execute", watched)
    monkeypatch.setattr(Transaction, "fetch", watched_fetch)
    chat.say(user("Go"), OpenAI.call("a"), *OpenAI.results(a="ok"), **usage)
    assert not {"messages", "compactions", "servings", "prompts"} & set(tables)
    chat.context()
    assert "sessions" in tables
    assert "messages" not in tables


def test_the_ask_that_opened_a_run_stays_in_front_of_its_summary(chat, shape):
    chat, ask = chat(context_window=3000), user(f"Please sort the archive. {prose(300)}")
    chat.say(ask)
    for step in range(20):
        chat.say(shape.call("a", arguments={"box": step}), *shape.results(a=prose(300, step)))
        assert chat.context()["messages"][0] == ask
    assert len(chat.sources()) > 1
    assert chat.last["messages"][2]["content"].startswith("[CONTEXT SUMMARY]")
    chat.say(assistant("Sorted."), *exchanges(12), user("Thank you"))
    assert chat.context()["messages"][0]["content"].startswith("[CONTEXT SUMMARY]")


def test_search_results_that_are_too_large_keep_some_of_their_words(chat):
    chat = chat(context_window=2000)
    content = [formats.text(f"High tide is at six. {prose(3000)}")]
    found = {"type": "search_result", "source": "wiki", "title": "Tides", "content": content}
    chat.say(user("When is high tide?"), Anthropic.call("a"), *Anthropic.results(a=[found]))
    served = text_of(chat.context())
    assert "High tide is at six" in served
    assert "Media left out" not in served


def test_the_latest_ask_is_counted_in_the_format_that_is_served(chat):
    chat = chat(context_window=4500)
    chat.say(user([formats.text("See"), formats.image("anthropic", formats.png(2500, 2500))]))
    assert chat.context(format="openai")["tokens"] < 3100
    assert "latest user message" in chat.refused("context", format="anthropic")["message"]
