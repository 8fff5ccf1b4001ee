"""An undo reaches across compactions, and undone text reaches no model again."""

import pytest

from tests.support import validator
from tests.support.messages import assistant, user
from tests.support.provider import in_turn, prompt_of
from tests.tasks.context.chat import Chat, exchanges, prose, records, text_of


@pytest.mark.parametrize("service", ["chat", "chat_with_model"])
def test_undoing_a_summarised_turn_brings_the_originals_back(request, service):
    chat = request.getfixturevalue(service)()
    chat.say(*exchanges(5))
    chat.compact()
    chat.context()
    chat.undo(2)
    assert chat.context()["messages"] == exchanges(3)


def test_the_summariser_never_sees_undone_text(chat_with_model, models):
    chat = chat_with_model()
    chat.say(*exchanges(1), user("use blue"), assistant("blue it is"))
    chat.undo()
    chat.say(*exchanges(5, start=1))
    chat.compact()
    assert "blue" not in prompt_of(models.requests[0]) + text_of(chat.context())


def test_a_summary_in_flight_is_discarded(chat_with_model, models):
    chat = chat_with_model(trigger_tokens=1000)
    models.respond = lambda body: chat.undo(8) and "They want blue."
    chat.say(*exchanges(1), user("use blue"), assistant("Fine"), *exchanges(7))
    chat.rig.run_jobs()
    assert (len(models.requests), chat.sources()) == (1, [])
    assert chat.context()["messages"] == exchanges(1)


def test_an_undone_ask_is_never_echoed(chat, shape):
    chat = chat()
    chat.say(user("Which orders are late?"), assistant("Look?"), user("Paint the shed blue"))
    chat.undo()
    chat.say(user("Yes"), shape.call("a"), *shape.results(a=records(90)))
    assert "User asked: 'Which orders are late?'" in text_of(chat.context())


def test_a_retry_right_after_the_cut_keeps_the_summary_and_the_cache(chat):
    chat = chat(keep_last=1)
    chat.say(*exchanges(5), user("Try this"))
    chat.compact()
    before = chat.context()
    chat.say(assistant("A poor answer"))
    chat.say(user(chat.undo(retry=True)["text"]))
    assert (chat.context()["messages"], chat.last["epoch"]) == (before["messages"], 1)


def test_an_ask_that_an_undo_makes_the_latest_returns_and_stays(chat):
    chat = chat(keep_last=2, recall=False)
    chat.say(*exchanges(5))
    chat.compact()
    chat.undo()
    assert chat.context()["messages"][2:] == [chat.transcript[-2]]
    chat.say(user("Something else"))
    assert chat.context()["epoch"] == 1


def test_replacing_the_history_retires_its_summaries(chat):
    chat = chat()
    chat.say(*exchanges(5))
    chat.compact()
    chat.say(user("Afresh"), replace=True)
    assert chat.context()["messages"] == [user("Afresh")]
    assert [each["active"] for each in chat.ok("export")["compactions"]] == [False]


def test_a_chat_is_compacted_twice_undone_across_both_and_continued(
    manual, models, database_url, shape
):
    models.respond = in_turn("First summary.", "Second summary.", "Third summary.")
    chat = Chat(manual(database_url, model=models), format=shape.name, keep_last=4)

    def talk(*numbers):
        for n in numbers:
            chat.say(user(f"Step {n}, please"), system="Be brief")
            chat.context()
            chat.say(shape.call("c"), *shape.results(c=records(12, start=100 * n)))
            chat.context()
            chat.say(assistant(f"Did step {n}: {prose(60, n)}"))

    talk(1, 2, 3, 4)
    chat.compact()
    talk(5, 6, 7, 8)
    chat.compact()
    assert "Second summary." in chat.summary()
    chat.undo(3)
    assert "First summary." in chat.summary()
    assert "Did step 5" in text_of(chat.last)
    chat.undo(3)
    assert validator.summaries(chat.context()) == []
    assert "Did step 1" in text_of(chat.last)
    talk(9, 10)
    chat.compact()
    assert "Third summary." in chat.summary()
    prompt = prompt_of(models.requests[2])
    assert not any(gone in prompt for gone in ("First summary", "Step 3", "Step 6"))


def test_an_export_pages_through_compactions_as_through_messages(chat):
    chat = chat(keep_last=1)
    chat.say(*exchanges(3))
    for number in range(3):
        chat.say(*exchanges(3, start=3 + 3 * number))
        chat.compact()
    whole = chat.ok("export")
    assert [each["id"] for each in whole["compactions"]] == ["c1", "c2", "c3"]
    assert len(chat.ok("export", limit=3)["compactions"]) == 3
    pages = [chat.ok("export", limit=1)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(chat.ok("export", limit=1, cursor=cursor))
    for name in ("messages", "compactions"):
        assert max(len(page[name]) for page in pages) == 1
        assert [each for page in pages for each in page[name]] == whole[name]
    assert chat.refused("export", cursor="m1.cx")["code"] == "invalid"
