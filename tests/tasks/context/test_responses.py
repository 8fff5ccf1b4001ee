"""The Responses format works from end to end, and a session may move between formats."""

import pytest
from openai.types.responses import Response

import offturn
from offturn.client.sdk import as_messages
from tests.support import messages as formats
from tests.support import sdk_shapes, validator
from tests.support.messages import (
    assistant,
    calls,
    output_message,
    reasoning_item,
    results,
    text,
    user,
)
from tests.tasks.context.chat import prose, records, text_of


def reply(chat, id, *items):
    """Items as a reasoning model would write them from the last context."""
    return [
        reasoning_item(id, validator.signature(chat.last["system"], chat.last["messages"])),
        *items,
    ]


def run_turn(chat, n, output):
    chat.say(user([text(f"Check shelf {n} for late orders", "responses")]))
    chat.context()
    call = calls("responses", f"call_{n}")[0] | {"id": f"fc_{n}"}
    chat.say(*reply(chat, f"rs_{n}", call), *results("responses", **{f"call_{n}": output}))
    validator.check_reasoning_kept_with_ids(chat.context(), chat.transcript)
    chat.say(*reply(chat, f"rs_{n}_end", output_message(f"msg_{n}", prose(60, n))))


def test_items_are_served_as_they_came_with_the_system_prompt_as_instructions(chat):
    chat = chat()
    chat.say(system="Be brief.", format="responses")
    run_turn(chat, 1, "none")
    context = chat.context()
    assert (context["format"], context["system"]) == ("responses", "Be brief.")
    assert (context["messages"], context["epoch"]) == (chat.transcript, 1)


def test_a_session_gets_its_title_and_its_turns_from_items(chat):
    chat = chat()
    chat.configure(titling=True)
    run_turn(chat, 1, "none")
    run_turn(chat, 2, "none")
    session = chat.ok("get")
    assert "shelf 1" in session["title"]
    assert session["turns"] == 2
    undone = chat.undo()
    assert (undone["text"], undone["messages_undone"]) == ("Check shelf 2 for late orders", 6)
    assert chat.context()["messages"] == chat.transcript


def test_output_is_shrunk_and_the_model_can_fetch_the_original(chat):
    chat = chat()
    run_turn(chat, 1, records(90))
    served = chat.context()["messages"]
    assert len(served[3]["output"]) < len(records(90)) * 2 / 3
    assert served[:3] + served[4:] == chat.transcript[:3] + chat.transcript[4:]
    assert chat.ok("original", ref="m4")["content"] == records(90)


def test_compactions_keep_replies_whole_and_drop_stale_reasoning(chat):
    chat = chat(context_window=1500, keep_last=4)
    for n in range(10):
        run_turn(chat, n, f"Shelf {n} holds SKU{n:04}. {prose(100, n)}")
    assert chat.sources()
    assert "Check shelf 0" in chat.summary()
    sdk_shapes.check_shapes(chat.last)


def test_usage_corrects_the_count_unless_a_hosted_tool_ran(chat):
    chat = chat(format="responses")
    chat.say(user("Hello"))
    chat.context()
    usage = {"input_tokens": 900, "input_tokens_details": {"cached_tokens": 800}}
    chat.say(output_message("m1", "Hi"), user("Tides?"), usage=usage)
    assert 900 < chat.context()["tokens"] < 950
    search = {"type": "web_search_call", "id": "ws", "status": "completed", "action": {}}
    chat.say(search, output_message("m2", "Six"), usage={"input_tokens": 90_000})
    assert chat.context()["tokens"] < 1000


def test_a_session_that_switches_provider_is_converted_and_can_switch_back(chat):
    chat = chat()
    run_turn(chat, 1, "none")
    chat.say(user("And now?"))
    switched = chat.context(format="anthropic")
    sdk_shapes.check_shapes(switched)
    assert switched["unconverted"] == ["In m2, m5, reasoning was left out."]
    chat.say(*calls("anthropic", "toolu_1"), *results("anthropic", toolu_1="two"), assistant("Two"))
    back = chat.context(format="responses")
    sdk_shapes.check_shapes(back)
    assert back["messages"][:7] == chat.transcript[:7]
    assert "toolu_1" in text_of(back)


def test_the_sdks_response_goes_in_and_its_arguments_come_out(chat):
    output = [reasoning_item("rs"), output_message("m", "Looking"), *calls("responses", "a")]
    response = Response.construct(object="response", output=output)
    assert as_messages(response) == as_messages(response.output) == output
    assert as_messages(response.model_dump(warnings=False))[0] == output[0]
    chat = chat()
    chat.say(user("Go"), *calls("openai", "a"), *results("openai", a="x"), system="Be brief.")
    expected = [user("Go"), *calls("responses", "a"), *results("responses", a="x")]
    asked = offturn.Context.model_validate(chat.context(format="responses"))
    assert asked.for_responses() == {"instructions": "Be brief.", "input": expected}
    in_chat = offturn.Context.model_validate(chat.context(format="openai"))
    assert in_chat.for_responses()["input"][1:] == expected
    assert in_chat.for_openai() == asked.for_openai()


def shell_exchange(*chunks):
    output = [{"stdout": text, "stderr": "", "outcome": outcome} for text, outcome in chunks]
    return [
        {"type": "shell_call", "call_id": "s", "action": {"commands": ["make", "ls"]}},
        {"type": "shell_call_output", "call_id": "s", "output": output},
    ]


def exited(code):
    return {"type": "exit", "exit_code": code}


def test_a_shell_tools_output_is_served_as_it_was_sent(chat):
    chat = chat()
    chat.say(user("Build it"), *shell_exchange(("no rule", exited(2)), ("a.c", exited(0))))
    assert chat.context()["messages"] == chat.transcript


@pytest.mark.parametrize("format", formats.FORMATS)
def test_how_each_command_ended_outlives_shrinking_and_conversion(chat, format):
    chat = chat()
    chunks = [("waiting for the lock\n" * 60, exited(3)), ("", {"type": "timeout"})]
    chat.say(user("Build it"), *shell_exchange(*chunks, ("a.c", exited(0))))
    served = text_of(chat.context(format=format))
    assert served.count("waiting for the lock") == 1
    assert "[Exit code 3]\\n[Timed out]\\na.c" in served
