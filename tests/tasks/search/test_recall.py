"""Promise: an ask that bears on compacted messages gets them back, once, within its budget."""

import pytest

from offturn.context.tokens.text import count_tokens
from tests.support.messages import assistant, user

PASSPORT = "My passport is in the walnut desk, under the tax letters."
ASK = "Remind me where the passport is"
MONDAY = 1_777_885_200


@pytest.fixture
def chat(manual):
    """Starts a session whose opening messages have been compacted, and returns its wire."""
    wire = manual(defaults={"titling": False, "context_window": 2000}).wire

    def start(*opening, later=(), **settings):
        wire.ok("s", "configure", settings={"trim": "keep_last", "keep_last": 4, **settings})
        wire.ok("s", "turn", messages=opening, at=MONDAY)
        for number in range(30):
            said = [user(f"Describe planet{number}"), assistant(f"It has rings{number}. " * 20)]
            if number % 5 == 4 and (news := later[number // 5 : number // 5 + 1]):
                said += [user(*news), assistant("Noted.")]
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


def quoted(wire, words):
    """Returns the lines that are quoted in front of an ask."""
    return ask(wire, words)["messages"][-1]["content"].removesuffix(words)


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("Where do I live?", ["I live in Berlin.", "I moved, now Lisbon."]),
        (
            "When is my dentist appointment?",
            [
                "My dentist appointment is on Tuesday at 9.",
                "Tuesday is off, make it Friday.",
                "Friday won't work, Monday instead.",
            ],
        ),
        ("Which room is the review in?", ["The review is in room Orion.", "Not Orion. Vega."]),
        ("Wo wohne ich?", ["Ich wohne in Berlin.", "Ich bin umgezogen, jetzt Lissabon."]),
        ("Когда у меня стоматолог?", ["Стоматолог во вторник.", "Не вторник, а пятница."]),
        (
            "Where do I live?",
            ["I live in Berlin.", *[f"Now draw moon{n}." for n in range(3)], "We moved to Porto."],
        ),
    ],
)
def test_a_statement_comes_with_what_later_changed_it(chat, question, said):
    text = quoted(chat(user(said[0]), assistant("Noted."), later=said[1:]), question)
    assert 0 < text.index(said[0]) < text.index(said[-1])
    assert text.index("Mon 2026-05-04") < text.index(said[0]) < text.rindex(" 20")


@pytest.mark.parametrize(
    "said",
    [
        ["I live in Berlin.", "I moved, now Lisbon."],
        ["The dentist is on Tuesday.", "Tuesday is off, make it Friday."],
    ],
)
def test_so_does_a_statement_that_is_quoted_only_as_a_neighbour(chat, said):
    wire = chat(user(said[0]), user(PASSPORT), later=said[1:], recall_tokens=500)
    text = quoted(wire, "Where is my passport?")
    assert 0 < text.index(said[0]) < text.index(said[1])


def test_a_statement_is_not_quoted_if_its_change_does_not_fit(chat):
    later = ["Actually, Tuesday is off, since the whole practice is closed. Let us make it Friday."]
    wire = chat(user("The dentist is on Tuesday."), later=later, recall_tokens=80)
    assert "Tuesday" not in quoted(wire, "When is the dentist?")


def test_the_neighbours_of_a_match_that_is_shown_are_not_quoted(chat):
    wire = chat(user(PASSPORT), assistant("Noted."), trim=None, keep_last=None)
    context = ask(wire, "Where is my passport?")["messages"]
    assert PASSPORT in str(context[:-1])
    assert context[-1] == user("Where is my passport?")


def test_a_question_recalls_although_its_subject_has_just_come_up(chat):
    wire = chat(user(PASSPORT), assistant("Noted."))
    said = [user("I put my bags out. I need my passport."), assistant("Have a good trip.")]
    wire.ok("s", "turn", messages=said)
    assert PASSPORT in quoted(wire, "Where did I put my passport?")


def test_a_question_gets_more_than_a_remark(chat):
    said = [user(f"My tulip number {n} is in the bed by the old wall.") for n in range(25)]
    said += [user(f"Moon{n} is small.") for n in range(400)]
    wire = chat(*said, context_window=6000, trigger_tokens=4000, recall_tokens=1000)
    remark = quoted(wire, "I love my tulips by the wall.").count("tulip")
    wire.ok("s", "rewind")
    assert 0 < remark < quoted(wire, "Which tulips are by the wall?").count("tulip") == 25


def test_a_short_fact_in_a_long_reply_is_recalled(chat):
    reply = "All is in order. " * 30 + "The locker code is 7391. " + "That is all. " * 30
    wire = chat(user("Go on"), assistant(reply), recall_tokens=500)
    assert "7391" in quoted(wire, "What was the locker code?")
