"""Where the model can fetch originals, stale output gives way to a note when that pays."""

import json
from functools import partial
from itertools import pairwise

import pytest

from tests.support.messages import Anthropic, assistant, user
from tests.tasks.context.chat import prose, results_in, text_of

ASK = user("Tidy up the whole project, one file at a time.")


def file_text(name, words=800):
    return "\n".join(f"{name} {line}: {prose(20, line)}" for line in range(words // 20))


def calls_in(context):
    return [message for message in context["messages"] if message["role"] == "assistant"]


class Agent:
    """Takes a step every ten seconds, and asks for a context after each."""

    def __init__(self, chat, shape):
        self.chat, self.shape, self.now, self.contexts = chat, shape, 1_000_000, []
        chat.say(ASK)

    def step(self, tool, output, *, serve=True, **arguments):
        id = f"c{len(self.chat.transcript)}"
        call = self.shape.call(id, tool=tool, arguments=arguments)
        _, ref = self.chat.say(call, *self.shape.results(**{id: output}))
        if serve:
            self.serve(validate=len(self.contexts) % 10 == 0)
        return ref

    def serve(self, after=10, validate=True):
        self.now += after
        ask = self.chat.context if validate else partial(self.chat.ok, "context")
        self.chat.last = ask(at=self.now)
        self.contexts.append(self.chat.last)
        return self.chat.last

    def read(self, name, **options):
        return self.step("view_file", file_text(name), path=name, **options)

    def read_many(self, count, **options):
        return [self.read(f"file{len(self.chat.transcript)}.txt", **options) for _ in range(count)]

    def result(self, ref):
        return results_in(self.chat.last)[(int(ref[1:]) - 3) // 2]

    def bill(self):
        """Takes each new epoch to rewrite the whole context."""
        return sum(
            1.25 * after["tokens"] - 1.15 * before["tokens"] * (before["epoch"] == after["epoch"])
            for before, after in pairwise(self.contexts)
        )


@pytest.fixture
def agent(chat):
    return lambda shape=Anthropic, **settings: Agent(chat(**{"retrieval": True, **settings}), shape)


def test_a_long_run_costs_less_in_few_epochs_and_loses_nothing(agent):
    saving, plain = agent(), agent(set_aside=False)
    refs = saving.read_many(100)
    plain.read_many(100)
    assert saving.bill() < 0.9 * plain.bill()
    assert (plain.chat.last["epoch"], saving.chat.last["epoch_reason"]) == (1, "set_aside")
    assert saving.chat.last["epoch"] <= 4
    assert saving.result(refs[0]) == "[Set aside: 40 lines; fetch_original ref=m3]"
    assert saving.chat.ok("original", ref="m3")["content"] == file_text("file1.txt")
    assert not any("Set aside" in saving.result(ref) for ref in refs[-10:])


@pytest.mark.parametrize(
    ("settings", "idle", "is_set_aside"),
    [
        ({}, 10, False),
        ({}, 301, True),
        ({"cache_seconds": 3600}, 301, False),
        ({"cache_seconds": None}, 301, False),
        ({"retrieval": None}, 301, False),
        ({"retrieval": False}, 301, False),
        ({"set_aside": False}, 301, False),
        ({"exempt_tools": ["view_file"]}, 301, False),
    ],
)
def test_an_expired_cache_makes_it_free(agent, settings, idle, is_set_aside):
    agent = agent(**{"cache_seconds": 300, **settings})
    agent.serve()
    agent.read_many(11, serve=False)
    agent.serve()
    agent.read_many(6, serve=False)
    agent.serve()
    assert ("Set aside" in text_of(agent.serve(after=idle))) is is_set_aside


def test_a_cheaper_rewrite_comes_sooner(agent):
    usual, cheap = agent(), agent(cache_read_multiplier=0.5, cache_write_multiplier=1)
    usual.read_many(32)
    cheap.read_many(32)
    assert usual.chat.last["epoch"] == 1 < cheap.chat.last["epoch"]


def test_a_short_session_is_left_alone(agent):
    agent = agent()
    for number in range(30):
        agent.step("lookup", file_text(number, words=100), serve=False, order=number)
    assert "Set aside" not in text_of(agent.serve(after=9999))


def test_what_is_superseded_goes_first(agent):
    agent = agent()
    reread, rewritten, unchanged = (agent.read(name, serve=False) for name in "abc")
    old_run = agent.step("sh", file_text("run one"), serve=False, cmd="make check")
    agent.step("save", "Saved.", serve=False, path="b", content=file_text("new b"))
    latest = [agent.step("sh", file_text("a, changed"), serve=False, cmd="cat a")]
    latest += [agent.step("sh", file_text("run two"), serve=False, cmd="make check")]
    agent.step("view_file", "No such file.", serve=False, path="c")
    agent.step("view_file", file_text("large", words=12_000), serve=False, path="large")
    agent.read_many(2, serve=False)
    agent.serve()
    assert all("outdated" in agent.result(ref) for ref in (reread, rewritten, old_run))
    assert not any("Set aside" in agent.result(ref) for ref in (unchanged, *latest))


def test_what_the_agent_works_on_and_what_it_was_told_stay(agent):
    agent = agent()
    working, finished = agent.read("app.py", serve=False), agent.read("old.py", serve=False)
    rules = agent.read("docs/AGENTS.md", serve=False)
    answer = agent.step("ask_user", file_text("answer"), serve=False, question="Which one?")
    agent.read_many(25, serve=False)
    agent.step("edit", "Done.", path="app.py", old_text="a", new_text="b")
    assert "Set aside" in agent.result(finished)
    assert not any("Set aside" in agent.result(ref) for ref in (working, rules, answer))


def test_notes_keep_what_a_call_did_and_how_it_ended(agent, shape):
    agent = agent(shape)
    save = agent.step("save", "Saved.", serve=False, path="one.txt", content=file_text("one"))
    agent.step("sh", "", serve=False, cmd=f"git commit -F - <<EOF\n{file_text('message')}\nEOF")
    run = agent.step("sh", file_text("log") + "\n2 failed, 9 passed", serve=False, cmd="make test")
    agent.step("save", "Saved.", serve=False, path="two.txt", content=file_text("two", words=200))
    agent.read_many(25, serve=False)
    served = text_of(agent.serve())
    assert "one.txt" in served
    assert agent.result(save) == "Saved.\n[Set aside from the call: content; fetch_original ref=m2]"
    assert "[Set aside from the call: cmd, starting `git commit -F - <<EOF`; fetch" in served
    assert "Set aside" not in json.dumps(calls_in(agent.chat.last)), "models copy their calls"
    assert "2 failed, 9 passed; fetch_original" in agent.result(run)
    assert "two 9:" in served, "the latest call of a tool stays, as an example to follow"
    assert "one 39:" in json.dumps(agent.chat.ok("original", ref="m2")["content"])


def test_a_skill_a_persons_words_and_the_latest_plan_stay(agent):
    agent, reason = agent(), f"The user rejected this, and said: {prose(80)}"
    nested = "<system-reminder>\nContents of lib/CLAUDE.md:\nUse tabs.\n</system-reminder>"
    kept = [
        agent.step("use_skill", file_text("skill"), serve=False, name="release"),
        agent.step("clarify", file_text("answer"), serve=False, question=prose(70, 3)),
        agent.step("edit", reason, serve=False, path="a.py", old_text="a", new_text="b"),
    ]
    read = agent.step("view_file", f"{file_text('lib')}\n{nested}", serve=False, path="lib/a.py")
    for name in ("First", "Latest"):
        agent.step("update_plan", "Saved.", serve=False, plan=[f"{name} {prose(2500)}"])
    agent.read_many(25, serve=False)
    served = text_of(agent.serve())
    assert not any("Set aside" in agent.result(ref) for ref in kept)
    assert agent.result(read) == f"[Set aside: 44 lines; fetch_original ref={read}]\n{nested}"
    assert [each in served for each in (prose(70, 3), "First", "Latest")] == [True, False, True]


def test_an_edit_loses_its_old_and_new_text_together(agent):
    agent = agent()
    for name in "ab":
        agent.step("edit", "Done.", serve=False, path=name, old_str="x", new_str=prose(300))
    agent.read_many(25, serve=False)
    first, latest = (each["content"][0]["input"] for each in calls_in(agent.serve())[:2])
    assert (first, latest["new_str"]) == ({"path": "a"}, prose(300))


def test_a_clients_pointer_to_an_earlier_result_stays_true(agent):
    agent, stub = agent(), "File unchanged since last read. See the earlier result."
    gone, kept = agent.read("a.py", serve=False), agent.read("b.py", serve=False)
    agent.read_many(25, serve=False)
    assert agent.result(agent.step("view_file", stub, path="b.py")) == stub
    assert "Set aside" in agent.result(gone)
    assert agent.result(kept) == file_text("b.py")
    assert agent.result(agent.step("view_file", stub, path="a.py")).endswith(file_text("a.py"))


def test_output_stays_while_a_recent_pointer_needs_it(agent):
    agent = agent()
    first = agent.step("status", file_text("status"), serve=False, host="a")
    agent.read_many(25, serve=False)
    pointer = agent.step("status", file_text("status"), host="b")
    assert agent.result(pointer).startswith("[Identical to")
    assert agent.result(first) == file_text("status")
    agent.read_many(25, serve=False)
    agent.serve(after=9999)
    assert all("Set aside" in agent.result(ref) for ref in (first, pointer))


def test_it_waits_for_the_end_of_a_loop_that_has_thinking(agent):
    agent = agent()
    agent.serve()
    agent.chat.say(agent.chat.thinking(Anthropic.call("a")), *Anthropic.results(a="Found."))
    agent.read_many(30, serve=False)
    assert "Set aside" not in text_of(agent.serve(after=9999))
    agent.chat.say(assistant("All done."), user("Now the tests, please."))
    assert "Set aside" in text_of(agent.serve(after=9999))


def test_a_model_that_thinks_gets_more_set_aside_between_turns(agent):
    kept = []
    for thinks in (False, True):
        each = agent()
        each.serve()
        call = Anthropic.call("a")
        each.chat.say(each.chat.thinking(call) if thinks else call, *Anthropic.results(a="Found."))
        refs = each.read_many(30, serve=False)
        each.chat.say(assistant("All done."), user("Now the tests, please."))
        each.serve()
        kept.append(sum("Set aside" not in each.result(ref) for ref in refs))
    assert kept == [10, 5]


def test_the_note_on_a_long_file_lists_what_it_defines(agent):
    agent, body = agent(), file_text("#", words=1200)
    source = f"class Cart:\n{body}\n    def _sum(self):\nexport async function pay() {{\n{body}"
    ref = agent.step("view_file", source, serve=False, path="cart.py")
    agent.read_many(25, serve=False)
    agent.serve()
    assert (
        agent.result(ref) == f"[Set aside: 123 lines, defining Cart pay; fetch_original ref={ref}]"
    )


def test_it_takes_the_place_of_a_compaction_where_it_frees_enough(agent):
    agent = agent(context_window=45_000)
    agent.read_many(50)
    assert "Set aside" in text_of(agent.chat.last)
    assert agent.chat.sources() == []


def test_turning_it_off_brings_everything_back(agent):
    agent = agent()
    agent.read_many(25, serve=False)
    assert "Set aside" in text_of(agent.serve())
    agent.chat.configure(set_aside=False)
    assert "Set aside" not in text_of(agent.serve())
