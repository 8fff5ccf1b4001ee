"""`inspect` rebuilds the context that an earlier answer was written from."""

from offturn.messages.message import HIDDEN_ID
from tests.support.messages import OpenAI, assistant, user
from tests.tasks.context.chat import exchanges, prose, records


def test_each_answer_has_its_context_after_later_ones_were_cleared_and_compacted(chat):
    chat, served = chat(context_window=90_000, retrieval=True, cache_seconds=0), {}
    chat.say(user("Read it all"))
    for n in range(24):
        if n == 21:
            chat.compact()
        before = chat.context()
        output = records(30, n * 30) if n % 4 == 0 else f"Part {n}: {prose(1800, n)}"
        call = OpenAI.call(f"c{n}", arguments={"part": n})
        answer, _ = chat.say(call, *OpenAI.results(**{f"c{n}": output}))
        served[answer] = before
    assert {"set_aside", "compaction"} <= {each["epoch_reason"] for each in served.values()}
    for answer, then in served.items():
        rebuilt = chat.ok("inspect", message_id=answer)
        assert (rebuilt["context_id"], rebuilt["exact"]) == (then["context_id"], True)
        assert rebuilt["messages"] == then["messages"]


def test_hidden_fetches_follow_the_context_and_a_new_prompt_makes_it_inexact(chat):
    chat = chat()
    chat.say(user("What was the code?"))
    chat.context()
    rounds = [OpenAI.call("f", tool="fetch_original"), *OpenAI.results(f="1234"), assistant("1234")]
    *_, answer = chat.say(*(each | {"meta": {"id": HIDDEN_ID}} for each in rounds))
    rebuilt = chat.ok("inspect", message_id=answer)
    assert (rebuilt["messages"][1:], rebuilt["exact"]) == (rounds[:2], True)
    chat.say(system="Be brief.")
    assert not chat.ok("inspect", message_id=answer)["exact"]


def test_an_answer_that_had_no_context_of_ours_is_not_given_anothers(chat):
    chat = chat()
    ask, imported, _ = chat.say(*exchanges(1), user("Go on"))
    chat.context()
    answered, _, unserved = chat.say(assistant("Yes."), *exchanges(1))
    assert chat.ok("inspect", message_id=answered)["exact"]
    for id in (ask, imported, unserved, "m99"):
        assert chat.refused("inspect", message_id=id)["code"] == "not_found"
