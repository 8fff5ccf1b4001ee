"""Only what a person said counts as an ask."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offturn.messages.asks import AskSettings, ask_of, is_from_person
from tests.messages.samples import (
    END,
    IMAGE,
    PRIOR,
    PRIOR_END,
    RESULT,
    SUMMARY,
    SWITCH,
    ask_first,
    summary_first,
)
from tests.support.messages import assistant, text, user

SETTINGS = AskSettings()
SKILL = '[IMPORTANT: The user has invoked the "deploy" skill. Follow it.]\n\n# Deploying\n\n'
INSTRUCTION = "The user has provided the following instruction alongside the skill invocation: "
BUNDLE = '[IMPORTANT: The user has invoked the "ship" skill bundle, loading 2 skills.]\n'
REQUEST = "## My request for Codex:"
WRAPPERS = [
    *("local-command-caveat", "local-command-stderr", "local-command-stdout"),
    *("task-notification", "system-reminder", "ide_opened_file", "ide_selection"),
]


@pytest.mark.parametrize(
    "content",
    [
        "Fix DNS",
        "\ufeff\r\n  Fix DNS\r\n",
        *(f"<{tag}>noise</{tag}>\nFix DNS" for tag in WRAPPERS),
        "<ide_selection>İİİİ</ide_selection>Fix DNS",
        '<SYSTEM-REMINDER level="2">a</System-Reminder> <ide_selection/>Fix DNS',
        "<system-reminder>a<system-reminder>b</system-reminder>c</system-reminder>Fix DNS",
        "<system-reminder>never write <system-reminder></system-reminder>Fix DNS",
        "<system-reminder>Fix DNS",
        "<command-name>/plan</command-name>Fix DNS",
        "<command-args>Fix DNS</command-args><local-command-stdout>ok</local-command-stdout>",
        "<command-message><command-args>Fix DNS</command-args></command-message>",
        "[System note: resumed]\n\nFix DNS",
        "[System note: resumed]\r\n\r\nFix DNS",
        f"{SWITCH}\n\n[Runtime note: 3 tools]\n\nFix DNS",
        "[IMPORTANT: Background process 7 ended:\n[1, 2]\n\nmore output]\n\nFix DNS",
        '[Replying to: "ok"]\n\nFix DNS',
        '[Replying to: "see a[0]\n\nand [this]\n\nok"]\n\nFix DNS',
        '[Replying to: "cut short at a["]\nFix DNS',
        '[Replying to: "1] first"]\nFix DNS',
        "[Replying to Ana] Fix DNS",
        "<@123> <@!456>, Fix <@&789> DNS",
        "@helper_bot Fix DNS",
        "@helper_bot\nFix DNS",
        '<@123> [Replying to: "ok"]\n\n@bot: Fix DNS',
        f"# Open tabs\n{REQUEST}\nan old one\n{REQUEST}\nFix DNS",
        summary_first("Fix DNS"),
        ask_first("<@123> Fix DNS"),
        [IMAGE, text("Fix DNS")],
        [RESULT, text("Fix DNS")],
        [text("[System note: x]"), text("Fix DNS"), text("<system-reminder>x</system-reminder>")],
    ],
)
def test_the_persons_words_are_found(content):
    assert ask_of(user(content), SETTINGS) == "Fix DNS"
    assert is_from_person(user(content), SETTINGS)


@pytest.mark.parametrize(
    "message",
    [
        *(user(f"<{tag}>Be terse</{tag}>") for tag in WRAPPERS),
        user("<system-reminder><command-name>/x</command-name></system-reminder>"),
        user("[CONTEXT COMPACTION — REFERENCE ONLY]\n\nThey chose port 8443."),
        user("[CONTEXT SUMMARY]: Goal\n\nFix DNS"),
        user([text("[CONTEXT SUMMARY]:"), text("Fix DNS")]),
        user(SUMMARY),
        user(summary_first(SWITCH)),
        user(ask_first("")),
        user("[Runtime note: 3 tools]"),
        user("[System note: never closed\n\nFix DNS"),
        user("[System note: resumed]\nby the scheduler"),
        user("[SYSTEM] Carry on.\n\nDo not stop."),
        user(SWITCH),
        user("[IMPORTANT: Background process 7 ended:\n[1, 2]\n\nmore output]"),
        *map(user, ("", " \n", "\ufeff\u200b", None, [], [text(" ")], [RESULT], [RESULT, IMAGE])),
        user([RESULT, text("<system-reminder>Go on</system-reminder>")]),
        assistant("Fix DNS"),
        {"role": "system", "content": "Fix DNS"},
        {"role": "tool", "tool_call_id": "t1", "content": "Fix DNS"},
    ],
)
def test_machine_text_is_no_ask_and_from_no_person(message):
    assert ask_of(message, SETTINGS) is None
    assert not is_from_person(message, SETTINGS)


@pytest.mark.parametrize(
    "content", [[IMAGE], [text(SWITCH), IMAGE], [text(SUMMARY), IMAGE], "<@123>", "@bot"]
)
def test_a_person_may_send_something_that_has_no_ask(content):
    assert ask_of(user(content), SETTINGS) is None
    assert is_from_person(user(content), SETTINGS)


@pytest.mark.parametrize(
    "words",
    [
        "[BUG] Login fails",
        "[System] what is it?",
        "<div>Centre this</div>",
        "What does <system-reminder>x</system-reminder> mean?",
        "@dataclass\nclass Point: ...",
        "@src/main.py explain this",
        "[Replying to nobody, and never closed",
    ],
)
def test_text_that_only_resembles_scaffolding_stays(words):
    assert ask_of(user(words), SETTINGS) == words


@pytest.mark.parametrize(
    ("content", "ask"),
    [
        (SKILL, "/deploy"),
        (f"{SKILL}{INSTRUCTION}quoted\n\n{INSTRUCTION}to staging", "/deploy — to staging"),
        (f"{SKILL}{INSTRUCTION}to staging\n\n[Runtime note: x]", "/deploy — to staging"),
        (BUNDLE, "/ship"),
        (
            f"{BUNDLE}\nUser instruction: v2\n\n[Loaded as part of the x]\nUser instruction: no",
            "/ship — v2",
        ),
        (
            "<command-message>review is running</command-message>\n"
            "<command-name>/review</command-name>\n<command-args>PR 12</command-args>",
            "/review PR 12",
        ),
    ],
)
def test_a_skill_or_a_command_reads_as_it_was_typed(content, ask):
    assert ask_of(user(content), SETTINGS) == ask


def test_a_gateway_adds_its_own_tags_and_prefixes():
    settings = AskSettings(wrapper_tags=["<env.v2>", ""], machine_prefixes=["CRON:", "[Job ", ""])
    assert ask_of(user("<ENV.V2>linux</env.v2>Fix DNS"), settings) == "Fix DNS"
    assert ask_of(user("[Job 7 done]\n\nFix DNS"), settings) == "Fix DNS"
    assert ask_of(user("CRON: nightly"), settings) is None
    assert ask_of(user("CRON: nightly"), SETTINGS) == "CRON: nightly"


@pytest.mark.parametrize(
    "unit",
    ["<system-reminder>", "<command-args>", "[System note: [a]\n\n", "[Replying to [", "<@1>"],
)
def test_a_flood_of_scaffolding_ends_without_a_fault(unit):
    ask = ask_of(user(unit * 100_000), SETTINGS)
    assert ask is None or ask.startswith("[Replying")


PIECES = [END, PRIOR, PRIOR_END, SUMMARY, SWITCH, SKILL, REQUEST, "<@1>", "\n\n", "]", "\0", "a"]
PIECES += ["<command-args>", "</command-args>", "[Replying to ", "@bot ", "\ud800", " "]


@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join).map(text), max_size=3))
def test_an_ask_is_never_blank_and_always_a_persons(blocks):
    ask = ask_of(user(blocks), SETTINGS)
    assert ask is None or (ask.strip() and is_from_person(user(blocks), SETTINGS))
