"""Instructions, a person's words and plans are known however an agent delivers them."""

import json

import pytest

from offturn.messages import kinds, parse
from offturn.messages.kinds import Kind
from offturn.messages.outcomes import change_failed

RULES = "# Shop\nNever publish on a Friday."


def exchange(tool, output="Done.", **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    made = [{"id": "a", "type": "function", "function": function}]
    return [
        parse({"role": "assistant", "content": None, "tool_calls": made}),
        parse({"role": "tool", "tool_call_id": "a", "content": output}),
    ]


def in_result(tool, output, **arguments):
    call, result = exchange(tool, output, **arguments)
    return kinds.result_passages(call.calls[0], result.results[0])


def user(text, **fields):
    return parse({"role": "user", "content": text, **fields})


def reminder(text):
    return f"<system-reminder>\n{text}\n</system-reminder>"


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: reminder(f"Obey these instructions.\n\nContents of /srv/CLAUDE.md:\n\n{text}"),
        lambda text: reminder(f"Context:\r\n# claudeMd\r\nContents of C:\\a\\CLAUDE.md:\r\n{text}"),
        lambda text: reminder(f"# Environment\n{text}"),
        "# AGENTS.md instructions for /srv\n\n<INSTRUCTIONS>\n{}\n</INSTRUCTIONS>".format,
        "<environment_context>\n{}\n</environment_context>".format,
        "<user_rules>{}</user_rules>".format,
        "<skill>\n<name>release</name>\n{}\n</skill>".format,
        "Base directory for this skill: /skills/release\n\n{}".format,
        "--- Context from: GEMINI.md ---\n{}".format,
        "Instructions from: /srv/AGENTS.md\n{}".format,
    ],
)
def test_instructions_in_a_user_message_are_found_and_a_new_version_has_their_subject(wrap):
    (first,), (second,) = (kinds.own_passages(user(wrap(each))) for each in (RULES, "Ship daily."))
    assert (first.kind, first.text) == (Kind.INSTRUCTIONS, wrap(RULES))
    assert first.subject == second.subject


def test_instructions_are_told_apart_from_the_ask_and_from_each_other():
    blocks = [f'<skill name="{name}">\nStep one.\n</skill>' for name in ("a", "b")]
    found = kinds.own_passages(user("\n".join([blocks[0], "Fix it.", blocks[1]])))
    assert [each.text for each in found] == blocks
    assert found[0].subject != found[1].subject


@pytest.mark.parametrize(
    "text",
    [
        "CLAUDE.md is out of date.\nPlease mend it.",
        "Why does <user_rules>x</user_rules> not parse?",
        "<instructions>\nSort this list.\n</instructions>",
        reminder("Your todo list is empty."),
        reminder("Result of calling the Read tool: 1→# rules of the game"),
    ],
)
def test_an_ask_or_a_passing_notice_is_no_instruction(text):
    assert kinds.own_passages(user(text)) == []


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        *((name, {"name": "release"}) for name in ("Skill", "skill_view", "use_skill")),
        *((name, {"name": "release"}) for name in ("activate_skill", "mcp__kb__loadSkill")),
        ("Read", {"file_path": "/srv/AGENTS.md"}),
        ("read_file", {"path": ".github/copilot-instructions.md"}),
        ("read", {"path": ".cursor/rules/style.mdc"}),
        ("bash", {"command": "cat skills/release/SKILL.md"}),
        ("exec", {"input": 'text(await tools.exec_command({"cmd": "cat AGENTS.md"}))'}),
    ],
)
def test_a_call_loads_instructions_unless_it_fails_or_only_points_back(tool, arguments):
    assert [each.kind for each in in_result(tool, RULES, **arguments)] == [Kind.INSTRUCTIONS]
    assert in_result(tool, "Error: not found", **arguments) == []
    assert in_result(tool, "File unchanged since last read.", **arguments) == []


def test_only_a_file_brings_its_folders_instructions_with_it():
    appended = reminder(f"Contents of lib/CLAUDE.md:\n{RULES}")
    (found,) = in_result("Read", f"x = 1\n{appended}\n", file_path="lib/a.py")
    assert found.text == appended
    assert in_result("Read", f"{appended}\nx = 1", file_path="lib/a.py") == []
    assert in_result("web_fetch", f"A page\n{appended}", url="https://example.com") == []


@pytest.mark.parametrize(
    ("tool", "output"),
    [
        *((name, "Leeds") for name in ("question", "clarify", "AskUserQuestion", "ask_human")),
        *((name, "Leeds") for name in ("request_user_input", "ask_followup_question")),
        ("form", "User has answered your questions: Leeds"),
        ("Edit", "The user doesn’t want to proceed. They said:\nLeave it."),
        ("edit", "The user rejected permission to use this tool, with feedback: no"),
        ("edit", "User declined this, and said: leave it"),
        ("exec", "patch rejected by user"),
        ("edit", "Der Benutzer hat den Aufruf abgelehnt."),
        ("edit", "Вызов отклонён пользователем"),
        ("edit", "用户拒绝了此操作"),
        ("Bash", "ok\n" + reminder("The user sent a new message while you were working:\nStop")),
    ],
)
def test_a_person_speaks_through_a_tool(tool, output):
    assert [each.kind for each in in_result(tool, output)] == [Kind.WORDS]


@pytest.mark.parametrize("tool", ["search_questions", "list_skills", "get_user", "task"])
@pytest.mark.parametrize(
    "output",
    [
        *("Rows\nThe user rejected this call.", "User cancelled the order", "用户取消了订单"),
        '{"order": 7, "status": "cancelled by user"}',
    ],
)
def test_other_results_are_output(tool, output):
    assert in_result(tool, output) == []


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("The file src/error.py has been updated.\n1→ raise Failed('not found')", False),
        ('{"success": true, "error": null}', False),
        ('{"success": true, "diff": "+ raise error"}', False),
        ("String to replace not found in file.", True),
        ("Blocked by a hook.", True),
        ("编辑失败", True),
    ],
)
def test_an_edit_that_did_not_happen_says_so_in_its_first_line(output, failed):
    assert change_failed(exchange("edit", output)[1].results[0]) is failed


@pytest.mark.parametrize(
    ("tool", "arguments", "text"),
    [
        ("todowrite", {"todos": [{"content": "Tell Bo", "status": "open"}]}, "- [open] Tell Bo"),
        ("update_plan", {"plan": [{"step": "Test", "status": "done"}]}, "- [done] Test"),
        ("update_todo_list", {"todos": "[ ] Test"}, "[ ] Test"),
        ("ExitPlanMode", {"plan": "Rename it."}, "Rename it."),
        ("todo_write", {"merge": True, "todos": [{"id": 1, "status": "done"}]}, None),
        ("change_plan", {"plan": "premium"}, None),
        ("add_todo", {"title": "Milk"}, None),
    ],
)
def test_a_plan_is_a_whole_list_or_document(tool, arguments, text):
    plan = kinds.plan_in(exchange(tool, **arguments)[0].calls[0])
    assert (plan and plan.text) == text


def test_a_trim_keeps_pins_and_the_latest_instructions_with_their_calls():
    messages = [
        parse({"role": "system", "content": "Be brief."}),
        *exchange("Read", "Old rules", file_path="AGENTS.md"),
        user("Our code is 7731", meta={"pin": True}),
        user("Hello", meta={"pin": False}),
        *exchange("Read", RULES, file_path="AGENTS.md"),
        *exchange("Read", "x = 1", file_path="app.py"),
    ]
    assert kinds.must_stay(messages) == {0, 3, 5, 6}


def test_only_a_reminder_of_a_figure_has_a_later_version():
    def subject(text):
        return kinds.notice_subject(parse({"role": "system", "content": text}))

    assert subject(reminder("900 tokens left")) == subject(reminder("80 tokens left")) is not None
    assert subject("Order 12 has shipped.") is None


@pytest.mark.parametrize(
    "output",
    [
        "[replace_in_file for 'a.py'] Result:\nThe user denied this operation.",
        '{\n  "approved": false\n}',
        "Plan mode is active: edits are disabled.",
    ],
)
def test_a_refusal_is_found_below_a_heading_and_in_other_words(output):
    assert change_failed(exchange("edit", output)[1].results[0])
