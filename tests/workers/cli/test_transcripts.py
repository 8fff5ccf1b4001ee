"""Conversations are read as people save them, or refused with the file, the line and the cause."""

import json

import pytest

from offturn.errors import Invalid
from offturn.workers.replay.transcripts import read
from tests.support.wire import assistant, user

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
        (f"{LINE}\n{LINE[:-1]}\n{LINE}", r"chat.json:2: not valid JSON"),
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
