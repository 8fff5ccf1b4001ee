"""The providers' rules hold through the service, across shrinking, usage and compactions."""

from tests.support import validator
from tests.support.messages import (
    assistant,
    calls,
    image,
    png,
    results,
    server_call,
    server_result,
    text,
    user,
)
from tests.tasks.context.chat import exchanges, prose, records, results_in


def test_a_server_tools_call_and_result_stay_together_across_compactions(chat):
    chat = chat(context_window=1200, keep_last=2, format="anthropic")
    for n in range(8):
        (mixed,) = calls("anthropic", f"t{n}")
        mixed["content"].insert(0, server_call(f"s{n}"))
        chat.say(user(f"Ask {n}"), mixed, *results("anthropic", **{f"t{n}": prose(100, n)}))
        assert chat.context()["messages"][-2] == mixed
        chat.say(assistant([server_result(f"s{n}"), text(prose(100, n))]))
        assert chat.context()["unconverted"] == []
    assert chat.sources()


def test_a_result_that_goes_to_running_code_stays_exact(chat):
    (asking,) = calls("anthropic", "a")
    asking["content"][0]["caller"] = {"type": "code_execution_20260120", "tool_id": "s"}
    asking["content"].insert(0, server_call("s", "code_execution"))
    chat = chat()
    chat.say(user("Add up all the late orders"), asking, *results("anthropic", a=records(90)))
    context = chat.context()
    assert results_in(context) == [records(90)]
    assert context["messages"] == chat.transcript
    assert context["tokens"] < 200


def test_usage_that_sums_several_passes_compacts_nothing(chat):
    chat = chat(context_window=20_000, format="anthropic")
    chat.say(*exchanges(20), user("Find a tool"))
    chat.context()
    search = assistant([server_call("s", "tool_search_tool_bm25"), server_result("s"), text("No")])
    chat.say(search, user("Well?"), usage={"input_tokens": 19_500})
    assert chat.context()["messages"] == chat.transcript


def test_a_system_message_keeps_its_place_if_the_turn_says_it_is_anthropics(chat):
    chat = chat()
    chat.say(user("Hi"), {"role": "system", "content": "Be kind."}, format="anthropic", system="Hm")
    context = chat.context()
    assert (context["system"], context["messages"]) == ("Hm", chat.transcript)


def test_roles_alternate_through_a_long_chat(chat):
    chat = chat(context_window=700, summariser="digest")
    for n in range(10):
        ask, answer = exchanges(1, start=n)
        chat.say(ask)
        validator.check_alternates(chat.context())
        chat.say(answer)
    assert chat.sources()


def test_a_turn_in_another_librarys_shape_is_refused_whole(chat):
    chat = chat()
    error = chat.refused("turn", messages=[user("Hi"), {"role": "user", "parts": [text("Oslo")]}])
    assert error["code"] == "invalid"
    assert "Vercel" in error["message"]
    assert chat.ok("get")["messages"] == []


def test_an_ask_that_conversion_makes_too_large_is_refused_cleanly(chat):
    chat = chat(context_window=4000)
    chat.say(user("Hi"), assistant("Hello"), user([image("openai", png(2500, 1500))]))
    assert chat.context(format="openai")["tokens"] < 3800
    assert chat.refused("context", format="anthropic")["code"] == "cannot_fit"


def test_our_own_reply_has_reasoning_where_every_other_one_does(chat):
    chat = chat(context_window=2000)
    history = [
        x | {"reasoning_content": "Hm."} if x["role"] == "assistant" else x for x in exchanges(20)
    ]
    chat.say(*history, user("Next?"))
    chat.configure(keep_last=1)
    chat.compact()
    replies = [each for each in chat.ok("context")["messages"] if each["role"] == "assistant"]
    assert [each["content"] for each in replies] == ["Understood."]
    assert replies[0]["reasoning_content"]


def test_of_the_reminders_that_a_compaction_covers_only_the_last_stays(chat):
    chat = chat(keep_last=1)
    for n in range(5):
        left = {
            "role": "system",
            "content": f"<system-reminder>{900 - n} tokens left</system-reminder>",
        }
        chat.say(*exchanges(1, n), left)
    chat.say(*exchanges(1), user("Next?"))
    chat.compact()
    served = chat.ok("context")["messages"]
    assert [each for each in served if each["role"] == "system"] == [left]
    chat.rig.service.histories.discard(chat.session)
    assert chat.ok("context")["messages"] == served
