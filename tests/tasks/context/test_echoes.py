"""An echo never repeats an order that the person may have withdrawn."""

import pytest

from tests.support.messages import assistant, user
from tests.tasks.context.chat import prose, records, results_in, text_of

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
