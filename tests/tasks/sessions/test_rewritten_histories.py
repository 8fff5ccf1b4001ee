"""Promise: however a caller rewrites its history, the session stores each message once."""

import random

import pytest

from tests.support.messages import assistant, user

STEPS = 30
CLAUDE_SUMMARY = "This session is being continued from a previous conversation. Summary: {}"
CODEX_SUMMARY = "Another language model started to solve this problem and produced a summary. {}"


class Caller:
    def __init__(self, worker, session="s"):
        self.worker, self.wire, self.session = worker, worker.wire, session

    def ok(self, type, **fields):
        token = self.wire.begin(self.session, type, **fields)
        self.worker.run_jobs()
        reply = self.wire.reply(token)
        assert reply["ok"], reply
        return reply

    def sync(self, history, **fields):
        """Checks that the model gets exactly this history."""
        reply = self.ok("sync", messages=history, want_context=True, **fields)
        assert reply["context"]["messages"] == history
        return reply

    def rows(self):
        stored = self.ok("export")
        return len(stored["messages"]) + len(stored["undone"])

    def finds(self, word):
        return [hit["text"] for hit in self.ok("search", query=word)["hits"]]

    def titles(self):
        return [each["title"] for each in self.wire.updates(self.session, "title")]


@pytest.fixture
def caller(manual):
    return Caller(manual())


def ask(n):
    return user(f"Tell me about topic{n}")


def chat(turns):
    """Returns a chat that ends in an ask."""
    return [each for n in range(turns) for each in (ask(n), assistant(f"Answer {n}"))][:-1]


def step(n, result=None):
    call = {"id": f"c{n}", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    answer = {"role": "tool", "tool_call_id": f"c{n}", "content": result or f"Found output{n}"}
    return [assistant(None, tool_calls=[call]), answer]


def with_changing_opening(n):
    return [user(f"It is minute{n}"), *chat(n)]


def sliding(n):
    return chat(n)[-7:]


def sliding_after_a_head(n):
    return [{"role": "system", "content": "Be brief."}, ask(0), *chat(n)[1:][-6:]]


def sliding_over_equal_replies(n):
    return [each if each["role"] == "user" else assistant("OK") for each in chat(n)][-6:]


def with_a_rolling_summary(n):
    summary = [user(f"Notes up to {n}"), assistant("Understood")] if n > 4 else []
    return [*summary, *chat(n)[-7:]]


def with_pruned_results(n):
    return [ask(0), *(x for k in range(n) for x in step(k, "[pruned]" if k < n - 4 else None))]


def without_old_calls(n):
    turns = [[ask(k), *(step(k) if k >= n - 4 else []), assistant(f"Done {k}")] for k in range(n)]
    return [each for turn in turns for each in turn]


@pytest.mark.parametrize(
    ("history_at", "rows_a_step", "kept", "undone"),
    [
        (with_changing_opening, 3, "topic1", "minute2"),
        (sliding, 2, "topic1", None),
        (sliding_after_a_head, 2, "topic1", None),
        (sliding_over_equal_replies, 2, "topic9", None),
        (with_a_rolling_summary, 3, "topic1", None),
        (with_pruned_results, 3, f"output{STEPS - 1}", "output3"),
        (without_old_calls, 4, "topic1", "output3"),
    ],
)
def test_storage_grows_with_what_is_said(
    manual, database_url, history_at, rows_a_step, kept, undone
):
    caller = Caller(manual(database_url))
    for n in range(1, STEPS + 1):
        caller.sync(history_at(n))
        if n == 3 and undone:
            assert caller.finds("minute3") or caller.finds("output2")  # This builds the index.
    assert caller.rows() <= rows_a_step * STEPS + 8
    assert len(caller.titles()) == 1
    assert len(caller.finds(kept)) == 1
    assert not (undone and caller.finds(undone))


@pytest.mark.parametrize("kept_reply", [False, True])
def test_a_clients_own_compaction_keeps_the_title_and_the_search(caller, kept_reply):
    history = [*chat(5), assistant("Last reply")]
    for number in (1, 2):
        caller.sync(history)
        summary = user(CLAUDE_SUMMARY.format(number))
        history = [summary, *history[-1:][:kept_reply], ask(10 * number)]
        caller.sync(history)
        history += [assistant(f"Reply {number}")]
    assert caller.titles() == ["Tell me about topic0"]
    assert [len(caller.finds(word)) for word in ("topic0", "topic4", "topic10")] == [1, 1, 1]
    assert len(caller.ok("export")["undone"]) <= 2


def test_a_compaction_may_keep_the_asks_in_another_order(caller):
    rules = [{"role": "system", "content": f"Rule {n}"} for n in range(2)]
    first = [*rules, ask(0), user(CODEX_SUMMARY.format(1))]
    caller.sync([*rules, ask(0), *step(0)])
    caller.sync(first)
    caller.sync([*first, *step(1), assistant("Done"), ask(1), *step(2)])
    caller.ok("sync", messages=[rules[0], ask(0), rules[1], ask(1), user(CODEX_SUMMARY.format(2))])
    said = str(caller.ok("context")["messages"])
    assert (said.count("topic0"), said.count("Another language"), "output" in said) == (1, 1, False)
    assert all(caller.finds(f"output{n}") for n in range(3))
    assert (caller.ok("export")["undone"], len(caller.titles())) == ([], 1)


def test_an_unknown_summary_undoes_the_chat_unless_the_caller_says_so(manual):
    worker = manual()
    for compacted in (False, True):
        caller = Caller(worker, f"s-{compacted}")
        caller.sync(chat(4))
        caller.sync([user("So far: four topics")], compacted=compacted)
        assert bool(caller.finds("topic1")) is compacted


@pytest.mark.parametrize(
    "edited",
    [
        [*chat(1), assistant("Answer 0"), ask(3)],
        [*chat(4)[:2], *chat(4)[4:]],
        [*chat(4)[:2], user("Something else"), *chat(4)[3:]],
    ],
    ids=["retyped as a later ask", "deleted from the middle", "replaced in the middle"],
)
def test_text_that_was_taken_back_cannot_be_found_or_fetched(caller, edited):
    caller.sync(chat(4))
    assert caller.finds("topic1")
    caller.sync(edited)
    assert not caller.finds("topic1")
    assert "topic1" not in str(caller.wire.ask("s", "original", ref="m3"))
    assert ask(1) in [each["message"] for each in caller.ok("export")["undone"]]
    asks = [each for each in edited if each["role"] == "user"]
    assert caller.ok("get")["turns"] == len(asks)
    assert caller.ok("rewind", turn=1)["text"] == asks[1]["content"]


def test_an_ask_that_is_edited_beside_a_summary_is_undone(caller):
    def opening(text):
        return user([{"type": "text", "text": x} for x in (CLAUDE_SUMMARY.format(1), text)])

    caller.sync([opening("My pin is zanzibar"), assistant("Noted")])
    caller.sync([opening("Never mind")])
    assert not caller.finds("zanzibar")


def test_a_summary_goes_with_replaced_words_but_not_with_a_pruned_result(caller):
    history = [user("It is minute1"), ask(0), *step(0), assistant("Done"), *chat(40)[2:]]
    history[7] = user("My pin is zanzibar")
    caller.ok("sync", messages=history)
    history[0] = user("It is minute2")
    caller.ok("sync", messages=history)
    caller.ok("configure", settings={"context_window": 3000})
    caller.ok("compact")
    assert "zanzibar" in str(caller.ok("context")["messages"])

    history[0], history[2:4] = user("It is minute3"), step(0, "[pruned]")
    caller.ok("sync", messages=history)
    assert [each["active"] for each in caller.ok("export")["compactions"]] == [True]
    history[7] = user("Never mind")
    context = caller.ok("sync", messages=history, want_context=True)["context"]
    assert "zanzibar" not in str(context)


def test_a_window_that_widens_again_stores_nothing_twice(caller):
    for window in (chat(6), chat(7)[-5:], chat(8)[-9:]):
        caller.sync(window)
    assert caller.rows() == len(chat(8))


def test_a_branch_never_gets_what_its_caller_did_not_send(manual):
    source = Caller(manual())
    source.sync(chat(4))
    source.sync(chat(5)[-5:])
    branch = Caller(source.worker, "branch")
    branch.sync(chat(5)[-5:], fork_from="s")
    assert branch.rows() == 5


@pytest.mark.parametrize("seed", range(3))
def test_any_rewrite_is_served_as_it_was_sent(caller, seed):
    chance, history = random.Random(seed), []

    def fresh(role):
        return {"role": role, "content": chance.choice(["OK", f"Word {chance.random()}"])}

    for _ in range(40):
        at = chance.randrange(len(history) + 1)
        match chance.choice(["keep", "slide", "replace", "remove", "insert", "cut", "summarise"]):
            case "slide":
                del history[: at // 2]
            case "replace":
                history[at : at + 1] = [fresh(each["role"]) for each in history[at : at + 1]]
            case "remove":
                del history[at : at + 2]
            case "insert":
                history.insert(at, fresh("user"))
            case "cut":
                del history[at:]
            case "summarise":
                history[:at] = [user(CLAUDE_SUMMARY.format(chance.random()))]
        history += [fresh("user"), fresh("assistant"), fresh("user")]
        caller.sync(history)
        again = caller.sync(history)
        assert (again["undone"], again["added"]) == (0, 0)


def test_an_edit_changes_one_message_and_keeps_its_id(caller):
    history = [user("Plan Olso trip", meta={"id": 7, "author": "anna"}), *chat(4)[1:]]
    caller.ok("turn", messages=history)
    assert caller.finds("Olso")
    caller.ok("context")
    assert caller.ok("edit", message_id=7, message=user("Plan Oslo trip"))["message_ids"] == ["m1"]
    stored = caller.ok("export")
    assert stored["messages"] == [history[0] | {"content": "Plan Oslo trip"}, *history[1:]]
    assert [each["message"] for each in stored["undone"]] == history[:1]
    assert caller.ok("context")["messages"] == [user("Plan Oslo trip"), *history[1:]]
    assert (stored["title"], stored["turns"], caller.finds("Olso")) == ("Plan Oslo trip", 4, [])
    assert caller.wire.refused("s", "edit", message_id=8, message=ask(9))["code"] == "not_found"
    assert caller.wire.refused("s", "edit", message_id="m2", message=ask(9))["code"] == "invalid"


def test_an_edit_keeps_the_speakers_name(caller):
    caller.ok("turn", messages=[user("Helo", name="Anna")])
    caller.ok("edit", message_id="m1", message=user("Hello"))
    assert caller.ok("get")["messages"] == [user("Hello", name="Anna")]
    assert caller.ok("erase", author="Anna")["erased"] == 2


def test_a_call_that_comes_back_with_defaults_is_the_same_reply(caller):
    def reply(**arguments):
        thinking = {"type": "thinking", "thinking": "Edit it.", "signature": "c2lnbmVk"}
        use = {"type": "tool_use", "id": "t1", "name": "Edit", "input": {"path": "a", **arguments}}
        return assistant([thinking, use])

    result = user([{"type": "tool_result", "tool_use_id": "t1", "content": "Done"}])
    served = caller.sync([ask(0)], format="anthropic")["context"]
    caller.ok("turn", messages=[reply()], context_id=served["context_id"])
    synced = caller.sync([ask(0), reply(all=False), result], format="anthropic", context_lost=True)
    assert (synced["kept"], synced["undone"], synced["added"], caller.rows()) == (2, 0, 1, 3)
    assert synced["context"]["epoch"] == served["epoch"]
    assert not caller.wire.updates("s", "rewound")
