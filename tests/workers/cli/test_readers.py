"""Other programs' files are read as their models saw them. We wrote the samples ourselves."""

import json
import zipfile
from pathlib import Path

import pytest

from offturn.errors import Invalid
from offturn.messages import parse
from offturn.workers.replay.transcripts import read
from tests.support.messages import assistant, user
from tests.support.validator import check_accepted

SAMPLES = Path(__file__).parent / "samples"
START = 1767225600
CALL = {"name": "python", "arguments": '{"input": "3 * 0.5"}'}
FERNS = [
    user("How much water do 3 ferns need?"),
    assistant(None, tool_calls=[{"id": "call_1", "type": "function", "function": CALL}]),
    {"role": "tool", "tool_call_id": "call_1", "content": "1.5"},
    assistant("They need 1.5 litres."),
]
BRANCH_AND_REASONING = {"messages on other branches": 1, "reasoning notes": 1}
FORMATS = {"claude-code": "anthropic", "codex": "responses", "responses": "responses"}


def sample(name):
    text = (SAMPLES / name).read_text(encoding="utf-8")
    return list(map(json.loads, text.splitlines())) if name.endswith("l") else json.loads(text)


@pytest.fixture
def saved(tmp_path):
    def saved(*values):
        path = tmp_path / "chat.jsonl"
        path.write_text("\n".join(map(json.dumps, values)))
        return read(path)

    return saved


def texts(conversation):
    return [parse(message).text for message in conversation.messages]


@pytest.mark.parametrize("path", sorted(SAMPLES.iterdir()), ids=lambda path: path.stem)
def test_a_provider_would_accept_what_is_read(path):
    format = FORMATS.get(path.stem, "openai")
    for each in read(path).conversations:
        check_accepted({"format": format, "system": None, "messages": each.messages})


@pytest.mark.parametrize(
    ("name", "skipped"),
    [
        (
            "chatgpt",
            BRANCH_AND_REASONING | {"hidden or empty messages": 1, "empty conversations": 1},
        ),
        ("open-webui", BRANCH_AND_REASONING),
        ("librechat", BRANCH_AND_REASONING),
        ("sharegpt", {}),
    ],
)
def test_every_export_of_one_chat_gives_the_same_messages(name, skipped):
    reading = read(SAMPLES / f"{name}.json")
    [chat] = reading.conversations
    assert (chat.name, chat.system, chat.messages) == ("Ferns", "Be brief.", FERNS)
    assert chat.times == ([None] * 4 if name == "sharegpt" else [START] + [START + 5] * 3)
    assert +reading.skipped == skipped


def test_claude_code_joins_a_reply_and_its_results_and_splits_at_a_compaction():
    reading = read(SAMPLES / "claude-code.jsonl")
    first, second = reading.conversations
    reply, results = map(parse, first.messages[2:4])
    assert (reply.has_signed_reasoning, len(reply.calls)) == (True, 2)
    assert [each.text for each in results.results] == ["water(days)", "fern = 0"]
    assert texts(first)[4:] == [
        *("It is in the café.", "Its interval is 0.", "Make it 3.", "It is 3 now.")
    ]
    assert [at - START for at in first.times[-3:]] == [9, 600, 610]
    assert second.name == "claude-code part 2"
    assert texts(second) == ["The fern gets water every 3 days.", "And the cactus?", "Every 30."]
    assert reading.skipped == {
        "bookkeeping lines": 4,
        "lines of subagents": 1,
        "error notices": 1,
        "messages on other branches": 1,
    }


def test_a_subagents_file_and_a_session_with_lost_or_repeated_lines_are_played_whole(saved):
    lines = [each for each in sample("claude-code.jsonl") if each.get("uuid") != "s1"]
    expected = [each.messages for each in saved(*lines).conversations]
    for changed in (
        [each | {"isSidechain": True} for each in lines],
        [each for each in lines if each.get("uuid") != "e1"],
        lines + lines,
        [lines],
        [each | {"type": each["type"].title()} for each in lines],
    ):
        assert [each.messages for each in saved(*changed).conversations] == expected


def test_a_claude_code_file_of_summaries_alone_is_skipped(saved):
    reading = saved(sample("claude-code.jsonl")[0])
    assert (reading.conversations, reading.skipped) == ([], {"bookkeeping lines": 1})


def test_codex_drops_undone_turns_and_splits_at_a_compaction():
    reading = read(SAMPLES / "codex.jsonl")
    first, second = reading.conversations
    kinds = ["message", "reasoning", "function_call", "function_call_output", "message"]
    assert [each["type"] for each in first.messages] == kinds
    assert [at - START for at in first.times] == [0, 2, 3, 4, 9]
    assert texts(second) == ["The fern is never watered.", "And the cactus?", "Every 30."]
    assert first.system == second.system == "Be brief."
    assert reading.skipped == {"bookkeeping lines": 4, "undone items": 3}


def test_responses_items_are_read_as_a_request_a_list_lines_or_an_early_codex_session(saved):
    request = sample("responses.json")
    items = request["input"]
    early_codex = [{"id": "s1", "instructions": None}, {"record_type": "state"}, *items]
    for values in ([request], [items], items, early_codex):
        assert [each.messages for each in saved(*values).conversations] == [items]
    assert saved(request).conversations[0].system == "Be brief."


def test_a_chatgpt_zip_is_read_whether_or_not_it_is_split(tmp_path):
    path = tmp_path / "export.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("shared_conversations.json", "[]")
    with pytest.raises(Invalid, match=r"export\.zip: no conversations\.json"):
        read(path)
    with zipfile.ZipFile(path, "a") as archive:
        for name in ("export/conversations-000.json", "export/conversations-001.json"):
            archive.write(SAMPLES / "chatgpt.json", name)
    assert [each.messages for each in read(path).conversations] == [FERNS, FERNS]
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(Invalid, match="cannot be unpacked"):
        read(path)


def test_a_call_whose_result_was_not_exported_gets_an_empty_one(saved):
    chat = sample("chatgpt.json")[0]
    chat["mapping"]["out"]["message"] = None
    assert saved(chat).conversations[0].messages == [
        *FERNS[:2],
        FERNS[2] | {"content": ""},
        FERNS[3],
    ]


def test_open_webui_is_read_without_its_wrapper_and_with_a_reply_of_items(saved):
    chat = sample("open-webui.json")[0]["chat"]
    chat["history"]["messages"]["answer"]["output"] = [
        {"type": "function_call", "call_id": "x", **CALL},
        {"type": "function_call_output", "call_id": "x", "output": [{"text": "1.5"}]},
        {"type": "message", "content": [{"text": FERNS[3]["content"]}]},
    ]
    assert saved([chat]).conversations[0].messages == FERNS


def test_a_flat_librechat_export_is_read_like_a_nested_one(saved):
    export = sample("librechat.json")
    [ask] = export.pop("messagesTree")
    export["messages"] = [ask, *ask.pop("children")]
    assert saved(export).conversations[0].messages == FERNS


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([[{"mapping": {"a": {"message": {}}}}]], r"ChatGPT export, but mapping.a.message.author"),
        ([{"parentUuid": None, "type": "user"}], r":1: this looks like a Claude Code session, but"),
        ([{"conversations": [{"from": "narrator", "value": "a"}]}], r'message 1: "from" must be'),
        ([{"messagesTree": [{"messageId": "a"}]}], r"LibreChat export, but isCreatedByUser"),
        ([[{"uuid": "a", "chat_messages": []}]], r"an export of claude\.ai"),
        ([{"session_id": "a", "ts": 1, "text": "Hi"}], r"~/\.codex/sessions"),
        ([{"type": "thread.started"}, {"type": "turn.started"}], r":1: neither a message nor"),
    ],
)
def test_a_file_that_is_not_understood_is_refused_with_the_cause(saved, values, cause):
    with pytest.raises(Invalid, match=cause):
        saved(*values)


def test_pi_is_played_on_its_last_branch_and_a_compaction_starts_a_part(saved):
    def entry(id, parent, role, content, **more):
        message = {"role": role, "content": content, **more}
        return {"type": "message", "id": id, "parentId": parent, "message": message}

    call = {"type": "toolCall", "id": "t", "name": "python", "arguments": {"input": "3 * 0.5"}}
    reading = saved(
        {"type": "session", "version": 3, "id": "s", "cwd": "/garden"},
        entry("a", None, "user", FERNS[0]["content"]),
        entry("x", "a", "assistant", [{"type": "text", "text": "Taken back."}]),
        entry("b", "a", "assistant", [{"type": "thinking", "thinking": "Multiply."}, call]),
        entry("c", "b", "toolResult", [{"type": "text", "text": "1.5"}]),
        entry(
            "d", "c", "assistant", [{"type": "text", "text": "They need 1.5 litres."}], model="m"
        ),
        {
            "type": "compaction",
            "id": "e",
            "parentId": "d",
            "summary": "Ferns.",
            "firstKeptEntryId": "d",
        },
        entry("f", "e", "user", "Thanks"),
    )
    first, second = reading.conversations
    assert (first.messages, first.model) == (FERNS, "m")
    assert texts(second) == ["Ferns.", "They need 1.5 litres.", "Thanks"]
    assert +reading.skipped == BRANCH_AND_REASONING


def test_an_unknown_role_of_open_webui_is_not_taken_for_the_assistant(saved):
    said = [user("Hello"), {"role": "moderator", "content": "Flagged."}, assistant("Hi.")]
    reading = saved({"chat": {"messages": said}})
    assert texts(reading.conversations[0]) == ["Hello", "Hi."]
    assert reading.skipped["messages of unknown kinds"] == 1
