"""An event's hash is what the first release stored, however the event is taken apart."""

import json
from hashlib import blake2b

import pytest

from offturn.tasks.intake.hashing import event_hash
from offturn.wire.events import Turn


def test_a_large_event_has_the_hash_of_its_whole_text():
    text = 'A "line" with é, 😀 and \ud800\n' * 20_000
    blocks = [{"type": "text", "text": text, "citations": [], "extra": {"b": [1.5, None], "a": {}}}]
    messages = [{"role": "user", "content": blocks}, {"role": "assistant", "content": text}]
    fields = {"id": "1", "type": "turn", "v": 1, "session": "s", "messages": messages}
    expected = blake2b(json.dumps(fields, sort_keys=True).encode(), digest_size=16).hexdigest()
    event = Turn(**fields, reply_to="token")
    assert event_hash(event, size=10**6) == event_hash(event, size=0) == expected


@pytest.mark.parametrize("last", [0x7E, 0x7F, 0xFF])
def test_a_long_text_has_one_hash_whichever_characters_it_holds(last):
    text = "".join(map(chr, range(last + 1))) * 3000
    event = Turn(id="e", session="s", messages=[{"role": "user", "content": text}])
    assert event_hash(event, size=len(text)) == event_hash(event, size=0)
