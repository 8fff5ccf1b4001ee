"""Rounds are joined into one stream, however a compatible server cuts its own."""

import json

import pytest

from offturn.messages.formats.http.answers import read_events
from offturn.messages.formats.http.events import FrameSplitter
from offturn.messages.formats.http.splicing import Outcome, new_splicer

OURS = {"id": "a", "function": {"name": "fetch_original", "arguments": "{}"}}
THEIRS = {"id": "b", "function": {"name": "shell", "arguments": "{}"}}


def spliced(*deltas):
    """Returns the reply that a caller gathers from one round with these deltas."""
    choices = [{"index": 0, "delta": each} for each in deltas] + [{"finish_reason": "tool_calls"}]
    events = [{"id": "c", "choices": [each]} for each in choices]
    splicer = new_splicer("openai", lambda name: name == "fetch_original")
    for event in events:
        splicer.notice(event)
    assert splicer.calls_ours
    shown = [each for event in events for each in splicer.show(event, Outcome())]
    (reply,) = read_events("openai", [json.dumps(each).encode() for each in shown]).messages
    return reply


@pytest.mark.parametrize(
    "pieces",
    [
        [[OURS], [THEIRS]],
        [[OURS, THEIRS]],
        [[OURS | {"index": 0}], [THEIRS | {"index": 0}]],
        [
            [{"index": 0, "id": "a"}, {"index": 1, "id": "b"}],
            [{"index": 1, "function": THEIRS["function"]}],
            [{"index": 0, "function": OURS["function"]}],
        ],
    ],
    ids=["no index", "one chunk", "one index", "late names"],
)
def test_only_the_callers_call_is_shown(pieces):
    assert spliced(*({"tool_calls": each} for each in pieces))["tool_calls"] == [THEIRS]


def test_text_in_the_chunk_of_our_call_is_kept():
    reply = spliced({"role": "assistant", "content": "One moment.", "tool_calls": [OURS]})
    assert reply == {"role": "assistant", "content": "One moment."}


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 3, 1000])
def test_events_are_split_with_every_byte_kept(line_end, size):
    data = b": hello\n\nevent: a\ndata: 1\ndata: 2\n\ndata:3\n\ndata: 4".replace(b"\n", line_end)
    splitter, frames = FrameSplitter(), []
    for at in range(0, len(data), size):
        frames += splitter.feed(data[at : at + size])
    frames += splitter.rest()
    assert [each.data for each in frames if each.data] == [b"1\n2", b"3", b"4"]
    assert b"".join(each.raw for each in frames) == data
