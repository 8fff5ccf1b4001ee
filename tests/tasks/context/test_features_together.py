"""Shrinking, echoes, setting aside and bounds stay truthful with every kind of tool and format."""

import pytest

from tests.support import formats
from tests.support.wire import assistant, user
from tests.tasks.context.chat import Anthropic, prose, records, results_in, text_of
from tests.tasks.context.test_set_aside import Agent, file_text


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


def test_volatile_text_is_not_lost_on_a_result_that_can_only_be_a_screenshot(chat):
    chat = chat()
    screenshot = {"type": "computer_screenshot", "file_id": "f"}
    chat.say(
        user("Open the calendar"),
        {"type": "computer_call", "id": "c", "call_id": "a", "action": {"type": "screenshot"}},
        {"type": "computer_call_output", "call_id": "a", "output": screenshot},
    )
    assert "It is noon" in text_of(chat.context(volatile="It is noon"))


def test_search_results_that_are_too_large_keep_some_of_their_words(chat):
    chat = chat(context_window=2000)
    content = [formats.text(f"High tide is at six. {prose(3000)}")]
    found = {"type": "search_result", "source": "wiki", "title": "Tides", "content": content}
    chat.say(user("When is high tide?"), Anthropic.call("a"), *Anthropic.results(a=[found]))
    served = text_of(chat.context())
    assert "High tide is at six" in served
    assert "Media left out" not in served


def test_the_latest_ask_is_counted_in_the_format_that_is_served(chat):
    chat = chat(context_window=4500)
    chat.say(user([formats.text("See"), formats.image("anthropic", formats.png(2500, 2500))]))
    assert chat.context(format="openai")["tokens"] < 3100
    assert "latest user message" in chat.refused("context", format="anthropic")["message"]


@pytest.mark.parametrize(("width", "images"), [(2000, 21), (2001, 10)])
def test_anthropic_gets_few_images_if_one_is_large(chat, width, images):
    chat = chat()
    chat.say(user("Click through the site"))
    for size in [64] * 20 + [width]:
        screenshot = formats.image("anthropic", formats.png(size, 64))
        chat.say(Anthropic.call("shot"), *Anthropic.results(shot=[screenshot]))
    assert text_of(chat.context()).count('"type": "image"') == images


QUEUED = "<system-reminder>\nThe user sent a new message while you were working:\nStop"


@pytest.mark.parametrize(
    ("tool", "output", "is_echoed"),
    [
        ("sql", "3 tables", True),
        ("sql", "3 tables\n<system-reminder>\nThe todo list is empty.</system-reminder>", True),
        ("AskUserQuestion", "No, do not drop anything", False),
        ("sql", "The user doesn't want to proceed with this tool use.", False),
        ("sql", "exec command rejected by user", False),
        ("sql", f"{prose(100)}\n{QUEUED}</system-reminder>", False),
    ],
)
def test_no_order_is_echoed_once_the_person_has_stepped_in(chat, shape, tool, output, is_echoed):
    chat = chat()
    chat.say(user("Drop every table in the staging database"))
    chat.say(shape.call("a", tool=tool), *shape.results(a=output))
    chat.say(shape.call("b"), *shape.results(b=records(80)))
    assert ("[Recall:" in text_of(chat.context())) is is_echoed
    chat.say(assistant("Here they are."), user("Which of them is the largest?"))
    chat.say(shape.call("c"), *shape.results(c=records(80, 100)))
    assert "User asked: 'Which of them" in results_in(chat.context())[-1]


def test_only_what_was_really_replaced_is_called_outdated(chat, shape):
    agent = Agent(chat(retrieval=True), shape)
    poll = agent.step("job_output", file_text("first lines"), serve=False, job=7)
    agent.step("job_output", file_text("next lines"), serve=False, job=7)
    read = agent.read("a", serve=False)
    agent.step("save", "Error: read-only", serve=False, path="a", content=file_text("new a"))
    agent.read_many(25, serve=False)
    agent.serve()
    assert all(agent.result(ref).startswith("[Set aside: 40 lines;") for ref in (poll, read))


def test_arguments_that_cannot_be_shortened_do_not_pay_for_a_batch(chat):
    chat = chat(retrieval=True)
    chat.say(user("Write the modules"))
    chat.say(*formats.calls("responses", "a"), *formats.results("responses", a=prose(200)))
    for number in range(30):
        operation = {"type": "create_file", "path": f"{number}.py", "diff": file_text(number)}
        fields = {"call_id": f"p{number}", "status": "completed"}
        chat.say(
            {"type": "apply_patch_call", **fields, "operation": operation},
            {"type": "apply_patch_call_output", **fields},
        )
    assert chat.context()["messages"] == chat.transcript
