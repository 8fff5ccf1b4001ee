"""Conversations are read as people save them, or refused with the file, the line and the cause."""

import json

import pytest

from offturn.errors import Invalid
from offturn.workers.replay.transcripts import read, read_all
from tests.support.messages import assistant, user

CHAT = [user("Fix DNS\u2028now"), assistant("Done.")]
LINE = json.dumps({"messages": CHAT, "extra": 1}, ensure_ascii=False)


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        path = tmp_path / "chat.json"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path).conversations

    return saved


@pytest.mark.parametrize(
    ("content", "count"),
    [
        (LINE, 1),
        (f"\ufeff{LINE}\r\n\r\n  \r\n\ufeff{LINE}\r", 2),
        (f"[{LINE},\n{LINE}]", 2),
        (json.dumps({"messages": CHAT}, indent=2), 1),
        (json.dumps(CHAT), 1),
        (json.dumps([CHAT, CHAT]), 2),
        (f"{json.dumps(CHAT)}\n{json.dumps(CHAT)}", 2),
        ("\n".join(map(json.dumps, CHAT)), 1),
        (LINE.replace('"user"', '"User"'), 1),
    ],
)
def test_every_layout_gives_the_same_messages(saved, content, count):
    assert [each.messages for each in saved(content)] == [CHAT] * count


def test_a_conversation_is_named_by_its_id_or_its_place(saved):
    named = json.dumps({"id": 7, "system": "Be brief.", "messages": CHAT})
    found = saved(f"{named}\n\n{LINE}")
    assert [(each.name, each.system) for each in found] == [("7", "Be brief."), ("chat:3", None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", r"chat.json: the file is empty"),
        (json.dumps({"messages": CHAT}, indent=2)[:-9], r"chat.json:1: not valid JSON"),
        (f'{LINE}\n\n{{"turns": []}}', r"chat.json:3: no list of messages"),
        ('[{"role": "user", "content": "a"}, {"role": "bot"}]', r":1: message 2: role must be"),
        ('[{"role": "user", "text": "a"}]', r'message 1: the message has no "content"'),
        (f"[{LINE}, 5]", r":1: conversation 2: no list of messages"),
        ('["hello"]', r"message 1: a message must be an object"),
        ('{"system": 5, "messages": []}', r":1: system: content must be"),
        ('[{"role": "user", "content": NaN}]', r":1: not valid JSON: NaN"),
        (b'[]\n["\xe9"]', r"chat.json:2: not UTF-8"),
        pytest.param("[" * 100_000, r":1: the JSON is nested too deeply", id="deep"),
    ],
)
def test_a_bad_file_is_named_with_its_line_and_cause(saved, content, message):
    with pytest.raises(Invalid, match=message):
        saved(content)


@pytest.mark.parametrize("torn", [b'{"messages": [{"role": "u', b'{"messages":', b'{"a": "\xc3'])
def test_a_torn_line_is_skipped_and_counted(tmp_path, torn):
    path, whole = tmp_path / "log.jsonl", LINE.encode()
    path.write_bytes(b"\n".join([whole, torn, b"\0" * 50 + whole, torn]))
    reading = read(path)
    assert [each.messages for each in reading.conversations] == [CHAT, CHAT]
    assert reading.skipped == {f"torn lines of {path}, from line 2": 2}


def test_a_folder_is_read_at_any_depth_and_a_bad_file_does_not_stop_the_others(tmp_path):
    files = {
        "broken.jsonl": "{",
        "main.jsonl": LINE,
        "main/subagents/agent-1.jsonl": LINE,
        "main/subagents/workflows/1/journal.jsonl": '{"type": "started", "agentId": "a1"}',
        "other.jsonl": '{"type": "started"}',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    reading = read_all([tmp_path])
    assert sorted(each.name for each in reading.conversations) == ["agent-1", "main"]
    broken, other = reading.problems
    assert "broken.jsonl:1: not valid JSON" in broken
    assert "other.jsonl:1: a log in which nobody speaks" in other
