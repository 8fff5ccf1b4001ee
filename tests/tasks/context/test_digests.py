"""What the service's digests hold after many compactions, and beside a model's summary."""

from tests.support.messages import OpenAI, assistant, user
from tests.tasks.context.chat import exchanges, prose

ASK = "Port the parser to the new API. Never edit lib/errors.py."


def work(chat, steps):
    for n in range(steps):
        edit = {"path": f"lib/part_{n % 9}.py", "old_string": prose(60, n), "new_string": "x"}
        chat.say(
            OpenAI.call(f"e{n}", tool="edit", arguments=edit), *OpenAI.results(**{f"e{n}": "Done."})
        )


def test_an_open_task_comes_before_its_work_and_the_ledger_stays_exact(chat):
    chat = chat(context_window=2000)
    chat.say(*exchanges(1), user(ASK))
    work(chat, 90)
    summary, context = chat.summary(), chat.context()
    assert len(chat.updates("compacted")) > 2
    assert summary.index(ASK) < summary.index("still open") < summary.index("lib/part_0.py")
    assert "Do not resume" not in summary
    counted = sum(
        int(line.split("(")[1].split()[0]) for line in summary.splitlines() if "changes)" in line
    )
    assert counted + sum(m["role"] == "tool" for m in context["messages"]) == 90


def test_the_persons_words_stay_whole_beyond_the_size_of_a_summary(chat):
    chat = chat(context_window=20_000, summary_tokens=200)
    asks = [f"Rule {n}: {prose(150, n)}." for n in range(12)]
    for ask in asks:
        chat.say(user(ask), assistant(prose(2500)))
    served = str(chat.context()["messages"])
    assert chat.updates("compacted")
    assert [ask for ask in asks if ask not in served] == []


def test_no_tool_is_named_that_the_model_lacks(chat):
    for retrieval in (True, False):
        talk = chat(context_window=3000, retrieval=retrieval)
        talk.say(*exchanges(40))
        assert ("fetch_original" in talk.summary()) == retrieval
        talk.configure(retrieval=False)
        assert "_original" not in talk.summary()
        assert "search_history" not in talk.summary()


def test_a_models_summary_carries_the_words_and_the_ledger(chat_with_model, models):
    models.respond = lambda _: "Nothing much happened."
    chat = chat_with_model()
    chat.say(user(ASK, name="ann"))
    work(chat, 20)
    chat.say(assistant("Ported."), *exchanges(1))
    assert chat.compact()["source"] == "llm"
    assert "user (ann)" in models.requests[-1]["messages"][0]["content"]
    assert all(each in chat.summary() for each in ("Nothing much", ASK, "lib/part_8.py"))


def test_an_errors_text_is_rejected_and_a_digest_serves(chat_with_model, models):
    models.respond = lambda _: "502 Bad Gateway"
    chat = chat_with_model()
    chat.say(user("I use a wheelchair, so no stairs."), assistant("Noted."), *exchanges(9))
    assert chat.compact()["source"] == "digest"
    assert chat.updates("failed")[0]["error"]["code"] == "summary_rejected"
    assert "wheelchair" in chat.summary()


def test_the_opening_ask_stands_once_and_is_noted_when_another_takes_its_place(chat):
    chat = chat(context_window=2000, recall=False)
    chat.say(user(ASK))
    work(chat, 30)
    assert str(chat.context()["messages"]).count(ASK) == 1
    chat.say(assistant("Ported."), user("Now the lexer."))
    work(chat, 30)
    assert chat.summary().splitlines()[1] == f"[m1] user: {ASK}"
