"""Whatever a compaction takes out, the model keeps its orders, its plan and the latest truth."""

import json

import pytest

from tests.support.messages import Anthropic, OpenAI, assistant, user
from tests.tasks.context.chat import exchanges, prose, results_in, text_of

RULES = "# Release\n\n" + "".join(f"{n}. Check  {prose(12, n)}.\n" for n in range(12))


def step(chat, tool, output, shape=OpenAI, **arguments):
    id = f"c{len(chat.transcript)}"
    chat.say(shape.call(id, tool=tool, arguments=arguments), *shape.results(**{id: output}))


def source(n):
    return "".join(f"def step_{n}_{line}(rows): return rows[{line}]\n" for line in range(30))


def work(chat, steps=20):
    """Reads files until the session has been compacted once more."""
    compactions = len(chat.sources())
    for n in range(len(chat.transcript), len(chat.transcript) + steps):
        step(chat, "read_file", source(n), path=f"src/part{n}.py")
    chat.context()
    assert len(chat.sources()) > compactions


def talk(chat, count):
    for start in range(0, count, 25):
        chat.say(*exchanges(25, len(chat.transcript) + start, words=30))
        chat.context()


def times(text, chat):
    return text_of(chat.context()).count(json.dumps(text, ensure_ascii=False)[1:-1])


def project_rules(text):
    return f"<system-reminder>\nContents of CLAUDE.md (instructions):\n{text}\n</system-reminder>"


@pytest.mark.parametrize("settings", [{}, {"trim": "max_tokens"}], ids=["digest", "trim"])
def test_instructions_stay_word_for_word_once_and_in_their_latest_version(chat, shape, settings):
    chat = chat(context_window=4000, recall=False, **settings)
    chat.say(user(f"{project_rules('Use tabs.')}\nShip version 2"))
    step(chat, "skill_view", RULES, shape, name="release")
    step(chat, "Read", "Indent by two.", shape, file_path="lib/AGENTS.md")
    work(chat)
    assert [times(each, chat) for each in ("Use tabs.", RULES, "Indent by two.")] == [1, 1, 1]
    chat.say(assistant("Shipped."), user("Now version 3"))
    work(chat)
    assert [times(each, chat) for each in ("Use tabs.", RULES, "Indent by two.")] == [1, 1, 1]
    chat.say(assistant("Shipped."), user(f"{project_rules('Use spaces.')}\nNow version 4"))
    step(chat, "Read", "Indent by four.", shape, file_path="lib/AGENTS.md")
    step(chat, "Read", "File unchanged since last read.", shape, file_path="lib/AGENTS.md")
    chat.say(assistant("Shipped."), user("Now version 5"))
    work(chat)
    assert [times(each, chat) for each in ("Use tabs.", "Indent by two.")] == [0, 0]
    assert [times(each, chat) for each in ("Use spaces.", RULES, "Indent by four.")] == [1, 1, 1]


def test_instructions_too_long_for_the_window_keep_their_orders_and_come_back_whole(chat):
    chat, rules = chat(context_window=4000), f"{prose(1100)}. Never ship on Fridays. {prose(1100)}."
    chat.say(user("Ship it"))
    step(chat, "skill", rules, name="release")
    work(chat)
    assert (times("Never ship on Fridays.", chat), times(rules, chat)) == (1, 0)
    chat.configure(context_window=9000)
    work(chat, 40)
    assert times(rules, chat) == 1


@pytest.mark.parametrize("settings", [{}, {"trim": "keep_last", "keep_last": 4}])
def test_a_pinned_message_stays_whole_in_any_role(chat, settings):
    chat, pin = chat(context_window=3000, recall=False, **settings), {"meta": {"pin": True}}
    table = json.dumps([{"room": n, "floor": n % 3} for n in range(12)], indent=1)
    chat.say(user("The door code is 7731", **pin), assistant("The lift is out.", **pin))
    chat.say(user("Rooms?"), Anthropic.call("a"), {**Anthropic.results(a=table)[0], **pin})
    talk(chat, 100)
    assert len(chat.sources()) > 1
    assert [times(each, chat) for each in ("code is 7731", "lift is out", table)] == [1, 1, 1]


def test_pins_that_cannot_fit_are_summarised_oldest_first(chat):
    chat = chat(context_window=2000, recall=False)
    for n in range(12):
        chat.say(user(f"Note {n}: {prose(200, n)}", meta={"pin": True}), assistant("Noted."))
    talk(chat, 25)
    assert times(f"Note 11: {prose(200, 11)}", chat) == 1


def test_the_open_items_of_the_latest_plan_stay(chat):
    chat = chat(context_window=3000)
    chat.say(user("Clean up the invoices"))
    for done in ("pending", "completed"):
        todos = [{"content": "Rename it", "status": done}, {"content": "Tell Bo", "status": "open"}]
        step(chat, "TodoWrite", "Saved.", todos=todos)
    work(chat, 60)
    assert "[open] Tell Bo" in chat.summary()
    assert "[pending]" not in chat.summary()


@pytest.mark.parametrize(
    "refusal",
    ["Rejected by the user, who said: finance owns it.", "用户拒绝了: finance owns it."],
)
def test_a_refused_edit_changed_nothing_and_its_reason_stays(chat, refusal):
    chat = chat(context_window=3000)
    chat.say(user("Fix the rounding"))
    step(chat, "editor", refusal, path="pricing.py", old_text="a", new_text="b")
    step(chat, "editor", "No match for the old text.", path="tax.py", old_text="a", new_text="b")
    work(chat)
    assert "Files changed" not in chat.summary()
    assert "editor(path=pricing.py) was refused by the user" in chat.summary()
    assert "finance owns it." in chat.summary()


@pytest.mark.parametrize(
    "decision",
    [
        "I am keeping the old parser because the new one drops comments.",
        "Vanha jäsennin saa jäädä, sillä uusi hävittää kaikki kommentit tiedostoista.",
    ],
)
def test_a_decision_outlasts_any_number_of_names(chat, decision):
    chat = chat(context_window=8000)
    chat.say(user("Port the parser"))
    for n in range(120):
        read = OpenAI.call("a", tool="read", arguments={"path": f"lib/part{n}.py"})
        remark = decision if n == 3 else f"Reading part {n}."
        chat.say({**read, "content": remark}, *OpenAI.results(a=source(n)))
        step(chat, "edit", "Done.", path=f"lib/part{n}.py", old_string="a", new_string="b")
    assert decision in chat.summary()


@pytest.mark.parametrize(
    "said",
    [
        ["Always answer in metric.", "I am allergic to peanuts."],
        ["Antworte immer auf Deutsch.", "У меня аллергия на орехи.", "以后请叫我小王。"],
    ],
)
def test_standing_orders_and_lasting_facts_outlast_hundreds_of_exchanges(chat, said):
    chat = chat(context_window=2000, recall=False)
    talk(chat, 25)
    for sentence in said:
        chat.say(user(f"{prose(300)}. {sentence} {prose(300, 4)}?"), assistant("Noted."))
    talk(chat, 300)
    assert [each for each in said if each not in chat.summary()] == []


def test_a_statement_that_was_only_acknowledged_stays_whatever_its_words(chat):
    chat, said = chat(context_window=3000, recall=False), ["Address me as Doctor.", "Пиши короче."]
    talk(chat, 25)
    for sentence in said:
        chat.say(user(sentence), assistant("Noted."))
    talk(chat, 300)
    assert [each for each in said if each not in chat.summary()] == []


def test_they_stay_beside_a_summary_that_forgets_them(chat_with_model, models):
    models.respond = lambda _: "They chatted."
    chat = chat_with_model(context_window=3000, recall=False)
    chat.say(*exchanges(3), user("I am allergic to peanuts."), assistant("Noted."))
    step(chat, "skill", RULES, name="release")
    for _ in range(4):
        talk(chat, 25)
        assert chat.compact()["source"] == "llm"
    assert all(each in chat.summary() for each in ("They chatted.", "allergic to peanuts", RULES))


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("I live in Berlin.", "I moved, now Lisbon."),
        ("Always answer in metric.", "Switch to imperial."),
        ("I am allergic to peanuts.", "Turns out that peanuts are fine."),
        ("The launch is on Tuesday.", "The launch has moved to Friday."),
    ],
)
def test_a_statement_stays_only_with_what_later_changed_it(chat, first, later):
    chat = chat(context_window=2000, recall=False)
    for sentence in (first, later):
        chat.say(user(sentence), assistant("Noted."))
        talk(chat, 100)
    assert chat.summary().index(first) < chat.summary().index(later)


@pytest.mark.parametrize("retrieval", [False, True])
@pytest.mark.parametrize("compacted_first", [False, True])
def test_a_result_that_points_to_a_compacted_one_says_so(chat, retrieval, compacted_first):
    chat, stub = chat(retrieval=retrieval, keep_last=2), "File unchanged since last read."
    chat.say(user("Review the loader"))
    step(chat, "Read", source(1), file_path="loader.py")
    step(chat, "Read", source(2), file_path="other.py")
    step(chat, "Read", source(3), file_path="third.py")
    if compacted_first:
        chat.compact()
    step(chat, "Read", stub, file_path="loader.py")
    if not compacted_first:
        assert results_in(chat.context())[-1] == stub
        chat.compact()
    served = results_in(chat.context())[-1]
    assert served.startswith(f"{stub}\n[That earlier result is no longer in this conversation")
    assert ("fetch_original ref=m3]" in served) is retrieval
