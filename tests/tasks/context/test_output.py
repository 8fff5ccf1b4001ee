"""Tool output is shrunk once, its echo stays where it was served, and its original comes back."""

from dataclasses import replace
from itertools import pairwise

import pytest

from offturn.context.shrink import Shrunk
from tests.support.messages import Anthropic, assistant, user
from tests.tasks.context.chat import Chat, exchanges, prose, records, results_in, text_of

ASK = "Which orders have shipped?"
ECHO = f"\n\n[Recall: User asked: '{ASK}']"


@pytest.mark.parametrize("wrap", [str, lambda text: [{"type": "text", "text": text}]])
def test_an_echo_stays_where_it_was_first_served(chat, shape, wrap):
    chat = chat()
    chat.say(user(ASK), assistant("Shall I look?"), user("Yes, please go ahead"))
    chat.say(shape.call("a"), *shape.results(a=wrap(records(90))))
    (update,) = chat.updates("shrunk")
    assert (update["ref"], update["echo"]) == ("m5", True)
    assert update["tokens_after"] < update["tokens_before"] / 2
    (first,) = results_in(chat.context())
    assert (first if wrap is str else first[0]["text"]).endswith(ECHO)
    chat.say(assistant("All of them"), user("Which were refunded?"))
    chat.say(shape.call("b"), *shape.results(b=records(90, start=500)))
    assert results_in(chat.context())[0] == first
    assert results_in(chat.last)[1].endswith("'Which were refunded?']")
    assert chat.last["epoch"] == 1


def test_echoes_keep_their_distance(chat, shape):
    chat = chat()
    chat.say(user(ASK))
    for n in range(12):
        chat.say(shape.call("a"), *shape.results(a=records(10, start=100 * n)))
    echoed = [text.endswith(ECHO) for text in results_in(chat.context())]
    assert 2 <= sum(echoed) <= 5
    assert not echoed[0]
    assert (True, True) not in pairwise(echoed)


def test_output_that_only_says_compressed_gets_no_echo(chat, shape):
    chat, output = chat(), f"[compressed] {prose(900)}"
    chat.say(user(ASK), shape.call("a"), *shape.results(a=output))
    assert results_in(chat.context()) == [output]


def test_an_ask_behind_the_cut_is_still_echoed(chat, shape):
    chat = chat(keep_last=1)
    chat.say(*exchanges(3), user(ASK), assistant(prose(100)), user("Yes please"))
    chat.compact()
    chat.say(shape.call("a"), *shape.results(a=records(90)))
    assert results_in(chat.context())[0].endswith(ECHO)


@pytest.mark.parametrize(
    ("settings", "tool"),
    [
        ({"shrink": False}, "lookup"),
        ({"exempt_tools": ["lookup"]}, "lookup"),
        ({}, "fetch_original"),
    ],
)
def test_exempt_output_stays_whole(chat, shape, settings, tool):
    chat = chat(**settings)
    chat.say(user(ASK), shape.call("a", tool=tool), *shape.results(a=records(90)))
    assert results_in(chat.context()) == [records(90)]


def test_only_a_setting_that_changes_the_messages_starts_an_epoch(chat, shape):
    chat = chat()
    chat.say(user(ASK), shape.call("a"), *shape.results(a=records(90)))
    chat.context()
    chat.configure(context_window=100_000, keep_last=3)
    assert (chat.context()["epoch"], len(chat.updates("shrunk"))) == (1, 1)
    chat.configure(echo=False)
    assert ECHO not in results_in(chat.context())[0]
    chat.configure(shrink=False)
    assert (results_in(chat.context()), chat.last["epoch"]) == ([records(90)], 3)


def test_a_pointer_is_redone_when_its_target_is_compacted_away(chat, shape):
    chat, output = chat(keep_last=3), prose(400)
    chat.say(user("Read it"), shape.call("a"), *shape.results(a=output), *exchanges(4))
    chat.say(user("Read it again"), shape.call("b"), *shape.results(b=output))
    pointer = results_in(chat.context())[1]
    assert pointer.startswith("[Identical to")
    assert len(pointer) < 300
    chat.compact()
    assert results_in(chat.context()) == [output]


def test_a_deployment_adds_shrinkers_and_one_that_raises_does_no_harm(manual, shape):
    def broken(text):
        raise RuntimeError

    chat = Chat(manual())
    own = (broken, lambda text: Shrunk("tiny", "own", lossless=True))
    chat.rig.service = replace(chat.rig.service, shrinkers=own)
    chat.say(user(ASK), shape.call("a"), *shape.results(a=prose(300)))
    assert results_in(chat.context()) == ["tiny"]


def test_each_of_several_results_has_its_own_ref(chat):
    chat = chat()
    (results,) = Anthropic.results(a=records(20), b=records(20, start=50) + "\n\0\ud800")
    chat.say(user(ASK), Anthropic.call("a", "b"), results)
    assert chat.updates("shrunk")[0]["ref"] == "m3.1"
    assert chat.ok("original", ref="m3.2")["content"] == results["content"][1]["content"]
    assert chat.ok("original", ref="m3")["content"] == results["content"]
    assert chat.ok("original", ref="[m3.1]", lines=[1, 2])["content"] == "[\n  {\n"
    found = chat.ok("original", ref="m3.1", search="ord00007")["content"]
    assert "ORD00007" in found
    assert "ORD00009" not in found


@pytest.mark.parametrize("ref", ["m9", "m1.1", "m0", "call_1", "m" + "9" * 40])
def test_an_unknown_ref_is_not_found(chat, ref):
    chat = chat()
    chat.say(user(ASK))
    assert chat.refused("original", ref=ref)["code"] == "not_found"


def test_inspect_marks_what_differs_and_counts_nothing_as_served(chat, shape):
    chat = chat(keep_last=3)
    chat.say(*exchanges(5), user(ASK), shape.call("a"), *shape.results(a=records(90)))
    chat.compact()
    served = chat.context()
    before = chat.ok("get")
    seen = chat.ok("inspect")
    assert text_of(seen) == text_of(served)
    marks = [(mark["kind"], mark["index"]) for mark in seen["marks"]]
    assert marks == [("summary", 0), ("shrunk", 4), ("echo", 4)]
    (serving,) = seen["served"]
    assert serving["raw_tokens"] - served["tokens"] > 1000
    assert (chat.ok("get"), chat.ok("inspect")) == (before, seen)


@pytest.mark.parametrize(
    "withdrawal", ["No, only list them.", "Stop!", "Nein, bitte nicht.", "Nie"]
)
@pytest.mark.parametrize("compacted", [False, True])
def test_a_withdrawn_order_is_never_echoed(chat, shape, withdrawal, compacted):
    chat = chat(keep_last=1)
    chat.say(*exchanges(3), user("Drop every table"), assistant(prose(100)), user(withdrawal))
    if compacted:
        chat.say(assistant(prose(100)), user("Yes"))
        chat.compact()
    chat.say(shape.call("a"), *shape.results(a=records(90)))
    assert "Drop" not in results_in(chat.context())[0]
