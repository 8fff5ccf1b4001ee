"""Text that changes every turn reaches the model without breaking the cache or its thinking."""

from tests.support.messages import Anthropic, assistant, user
from tests.tasks.context.chat import exchanges, prose, text_of, thinking_in


def test_it_follows_the_newest_message_and_stays_there(chat, shape):
    chat = chat()
    chat.say(user("What time is it?"))
    (first,) = chat.context(volatile="It is 09:00.")["messages"]
    assert first == user("What time is it?\n\n[From the application, not the user: It is 09:00.]")
    chat.say(shape.call("a"), *shape.results(a="Found."))
    assert "It is 09:01." in str(chat.context(volatile="It is 09:01.")["messages"][-1])
    assert chat.last["epoch"] == 1
    assert chat.ok("original", ref="m1")["content"] == "What time is it?"


def test_the_same_text_is_not_repeated_and_a_served_message_does_not_change(chat):
    chat = chat()
    chat.say(user("Good morning"))
    first = chat.context(volatile="Today is Monday.")["messages"]
    assert chat.context(volatile="Today is Tuesday.")["messages"] == first
    chat.say(assistant("Hello"), user("What day is it?"))
    assert text_of(chat.context(volatile="Today is Monday.")).count("Monday") == 1


def test_thinking_stays_valid(chat):
    chat = chat()
    chat.say(user("Look it up"))
    chat.context(volatile="It is 09:00.", format="anthropic")
    chat.say(chat.thinking(Anthropic.call("a")), *Anthropic.results(a="Found."))
    assert thinking_in(chat.context(volatile="It is 09:01.")) == ["hmm"]


def test_a_compaction_keeps_only_the_latest(chat):
    chat = chat(keep_last=6)
    chat.say(*exchanges(20))
    for minute in range(3):
        chat.say(user("And now?"))
        chat.context(volatile=f"It is 09:0{minute}.")
        chat.say(assistant("Later."))
    chat.compact()
    assert text_of(chat.context()).count("It is 09:") == text_of(chat.last).count("09:02") == 1


def test_it_gives_way_to_an_ask_that_fills_the_window(chat):
    chat = chat(context_window=1000)
    chat.say(user(prose(600)))
    assert chat.context(volatile=prose(500))["messages"] == chat.transcript


def test_it_never_touches_a_result_for_code_or_interrupts_a_providers_call(chat):
    chat, (call,) = chat(), Anthropic.call("a")["content"]
    running = {"type": "server_tool_use", "id": "srv", "name": "code_execution", "input": {}}
    caller = {"type": "code_execution_20260120", "tool_id": "srv"}
    for calls in ([running, {**call, "caller": caller}], [running, call]):
        chat.say(user("Add up the orders"), replace=True)
        chat.context(format="anthropic")
        chat.say(assistant(calls), *Anthropic.results(a="[1, 2]"))
        assert chat.context(volatile="It is 09:00.")["messages"] == chat.transcript


def test_volatile_text_is_not_lost_on_a_result_that_can_only_be_a_screenshot(chat):
    chat = chat()
    screenshot = {"type": "computer_screenshot", "file_id": "f"}
    chat.say(
        user("Open the calendar"),
        {"type": "computer_call", "id": "c", "call_id": "a", "action": {"type": "screenshot"}},
        {"type": "computer_call_output", "call_id": "a", "output": screenshot},
    )
    assert "It is noon" in text_of(chat.context(volatile="It is noon"))
