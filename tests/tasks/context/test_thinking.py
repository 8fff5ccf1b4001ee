"""Thinking stays exactly as long as everything before it is what its model saw."""

from tests.support import validator
from tests.support.messages import Anthropic, assistant, user
from tests.tasks.context.chat import exchanges, prose, records, thinking_in


def step(chat, thought, output="ok"):
    """One round of a tool loop."""
    chat.say(
        chat.thinking(Anthropic.call(thought), thought), *Anthropic.results(**{thought: output})
    )
    return chat.context()


def begin(chat, history=0):
    chat.say(*exchanges(history), user("Look into the orders"), system="Be brief")
    chat.context()
    return chat


def test_thinking_outlasts_shrinking_and_echoes(chat):
    chat = begin(chat(format="anthropic"))
    step(chat, "one", records(90))
    assert thinking_in(step(chat, "two", records(90, start=200))) == ["one", "two"]
    assert not chat.last["thinking_dropped"]


def test_a_new_system_prompt_drops_earlier_thinking_but_not_later(chat):
    chat = begin(chat(format="anthropic"))
    step(chat, "one")
    chat.say(system="Be thorough")
    assert chat.context()["thinking_dropped"]
    assert thinking_in(step(chat, "two")) == ["two"]


def test_a_compaction_waits_for_the_end_of_a_turn_that_has_thinking(chat):
    chat = begin(chat(format="anthropic", trigger_tokens=1500), history=6)
    assert thinking_in(step(chat, "one", prose(600))) == ["one"]
    assert chat.sources() == []
    chat.say(chat.thinking(assistant("Done")), user("Now the refunds"))
    assert (thinking_in(chat.context()), chat.sources()) == ([], ["digest"])
    assert not chat.last["thinking_dropped"]


def test_a_compaction_that_the_window_forces_inside_a_loop_says_that_thinking_went(chat):
    chat = begin(chat(format="anthropic", context_window=2000), history=8)
    context = step(chat, "one", prose(600))
    assert (thinking_in(context), context["thinking_dropped"]) == ([], True)


def test_a_summary_that_commits_while_the_model_answers_spares_the_open_turn(chat_with_model):
    chat = begin(chat_with_model(format="anthropic", trigger_tokens=1000), history=9)
    chat.rig.run_jobs()
    assert chat.sources() == ["llm"]
    context = step(chat, "one")
    assert (thinking_in(context), context["epoch"]) == (["one"], 1)
    chat.say(chat.thinking(assistant("Done")), user("Now the refunds"))
    assert "Model answer" in chat.summary()


def test_thinking_from_a_context_that_has_since_been_compacted_is_dropped(chat):
    chat = begin(chat(format="anthropic"), history=6)
    answer, context_id = chat.thinking(Anthropic.call("a")), chat.last["context_id"]
    chat.compact()
    chat.context()
    chat.say(answer, *Anthropic.results(a="ok"), context_id=context_id)
    assert chat.context()["thinking_dropped"]


def test_thinking_that_saw_output_before_we_shrank_it_is_dropped(chat):
    chat, sent = chat(format="anthropic"), [user("Look into the orders")]
    for thought, output in (("one", "ok"), ("two", records(90)), ("three", "ok")):
        call = Anthropic.call(thought)
        block = {
            "type": "thinking",
            "thinking": thought,
            "signature": validator.signature(None, sent),
        }
        sent += [assistant([block, *call["content"]]), *Anthropic.results(**{thought: output})]
    chat.say(*sent)
    assert thinking_in(chat.context()) == ["one", "two"]


def test_an_undo_keeps_the_prefix_and_its_thinking(chat):
    chat = begin(chat(format="anthropic"))
    before = step(chat, "one", records(90))
    chat.say(chat.thinking(assistant("Done"), "two"), user("Now the refunds"))
    chat.context()
    step(chat, "three")
    chat.undo()
    chat.say(user("Now the invoices"))
    assert validator.begins_with(chat.context(), before)
    assert thinking_in(chat.last) == ["one", "two"]


def test_thinking_is_dropped_if_a_message_slipped_in_while_the_model_answered(chat):
    chat = begin(chat(format="anthropic"))
    answer = chat.thinking(assistant("Done"))
    chat.say(user("One more thing"))
    chat.say(answer, context_id=chat.last["context_id"])
    assert thinking_in(chat.context()) == []


def test_thinking_that_the_provider_refused_is_never_served_again(chat):
    chat = chat(format="anthropic")
    chat.say(user("Hello"))
    chat.context()
    chat.say(chat.thinking(assistant("Hi.")), user("Go on"))
    assert thinking_in(chat.context()) == ["hmm"]
    chat.say(thinking_refused=True)
    assert thinking_in(chat.context()) == []
