"""Output is called outdated, and counted as a saving, only when it really is."""

from tests.support import messages as formats
from tests.support.messages import user
from tests.tasks.context.chat import prose
from tests.tasks.context.test_set_aside import Agent, file_text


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
