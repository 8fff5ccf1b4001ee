"""Promise: an ask that bears on compacted messages gets them back, once, within its budget."""

import pytest

from offturn.context.tokens.text import count_tokens
from tests.support.wire import assistant, user

PASSPORT = "My passport is in the walnut desk, under the tax letters."
ASK = "Remind me where the passport is"
MONDAY = 1_777_885_200


@pytest.fixture
def chat(manual):
    """Starts a session whose opening messages have been compacted, and returns its wire."""
    wire = manual(defaults={"titling": False, "context_window": 2000}).wire

    def start(*opening, **settings):
        wire.ok("s", "configure", settings={"trim": "keep_last", "keep_last": 4, **settings})
        wire.ok("s", "turn", messages=opening, at=MONDAY)
        for number in range(30):
            said = [user(f"Describe planet{number}"), assistant(f"It has rings{number}. " * 20)]
            wire.ok("s", "turn", messages=said)
        return wire

    return start


def ask(wire, content, **fields):
    wire.ok("s", "turn", messages=[user(content)])
    return wire.ok("s", "context", **fields)


def test_a_compacted_message_is_quoted_with_its_date_and_author(chat):
    wire = chat(user(PASSPORT, name="Ada"), assistant("Noted."))
    wire.ok("s", "turn", messages=[user(ASK)])
    seen = wire.ok("s", "inspect")
    text = seen["messages"][-1]["content"]
    assert f"\nMon 2026-05-04\nm1 user Ada: {PASSPORT}\nm2 assistant: Noted.\n" in text
    assert text.startswith("<earlier_messages>\n")
    assert text.endswith(f"</earlier_messages>\n\n{ASK}")
    marks = [(each["index"], each["ref"]) for each in seen["marks"] if each["kind"] == "recall"]
    assert marks[0] == (len(seen["messages"]) - 1, "m1")
    assert wire.ok("s", "context")["messages"] == seen["messages"]
    assert wire.ok("s", "get")["messages"][-1] == user(ASK)


def test_a_quotation_stays_where_it_was_served_and_is_not_repeated(chat):
    wire = chat(user(PASSPORT), assistant("Noted."), context_window=20_000, trigger_tokens=2500)
    first = ask(wire, ASK)
    assert PASSPORT in first["messages"][-1]["content"]
    wire.ok("s", "turn", messages=[assistant("At home."), user("Thanks"), assistant("Sure.")])
    second = ask(wire, "Which desk has the passport?")
    assert second["messages"][: len(first["messages"])] == first["messages"]
    assert second["epoch"] == first["epoch"]
    assert second["messages"][-1] == user("Which desk has the passport?")


@pytest.mark.parametrize("words", ["Thanks, great!", "Write a haiku on rain", "And rings29?"])
def test_nothing_is_quoted_for_small_talk_a_new_topic_or_the_current_one(chat, words):
    wire = chat(user("Thanks, that is great"), assistant("Noted."))
    assert ask(wire, words)["messages"][-1] == user(words)


def test_recall_can_be_turned_off(chat):
    wire = chat(user(PASSPORT), assistant("Noted."), recall=False)
    assert ask(wire, ASK)["messages"][-1] == user(ASK)


def test_a_quotation_keeps_to_its_budget(chat):
    said = [user(f"Passport number {number} is in drawer {number}.") for number in range(40)]
    quoted = ask(chat(*said, recall_tokens=150), ASK)["messages"][-1]["content"]
    assert 100 < count_tokens(quoted.removesuffix(ASK)) <= 150


@pytest.mark.parametrize(("format", "kind"), [("anthropic", "text"), ("responses", "input_text")])
def test_an_ask_made_of_blocks_gets_a_block_in_its_format(chat, format, kind):
    wire, asked = chat(user(PASSPORT), assistant("Noted.")), {"type": kind, "text": ASK}
    quoted, own = ask(wire, [asked], format=format)["messages"][-1]["content"]
    assert (quoted["type"], own) == (kind, asked)
    assert PASSPORT in quoted["text"]


def test_an_imported_history_is_recalled_from_in_its_first_context(manual):
    service = manual(defaults={"titling": False, "context_window": 4000})
    said = [role(f"Planet{n} has rings. " * 20) for n in range(400) for role in (user, assistant)]
    said[401] = assistant(PASSPORT)
    service.wire.ok("s", "turn", messages=[*said, user(ASK)])
    token = service.wire.begin("s", "context")
    service.run_jobs()
    assert f"m402 assistant: {PASSPORT}" in service.wire.reply(token)["messages"][-1]["content"]


def test_an_ask_in_chinese_recalls(chat):
    wire = chat(user("我的护照放在书房的抽屉里"), assistant("记住了"))
    assert "书房的抽屉" in ask(wire, "护照在哪里？")["messages"][-1]["content"]


def test_undone_text_is_not_recalled(chat):
    wire = chat(user("Hello"), assistant("Hi"), user(PASSPORT), assistant("Noted."))
    assert PASSPORT in ask(wire, ASK)["messages"][-1]["content"]
    wire.ok("s", "rewind", turn=1)
    assert ask(chat(), ASK)["messages"][-1] == user(ASK)
