"""Stored views and compactions are read back whole, whichever version wrote them."""

import json

import pytest

from offturn.context.records import read_compaction, read_view, write_compaction, write_view
from offturn.context.views import Recalled, Reduction, ResultView, View
from offturn.context.window import Compaction
from offturn.errors import OffturnError

VIEW = View(
    rules="0a1b2c3d",
    basis="",
    results={1: ResultView(text="[Set aside]", reduction=Reduction.SET_ASIDE, tokens_before=900)},
    arguments={0: {"content": "[Set aside]"}},
    recalled=Recalled(text="m2 user: Hello", refs=("m2",)),
    volatile="It is 09:00.",
    media={0: "[Image left out (m4)]"},
    format="anthropic",
    tokens_before=2500,
)


def stored(record):
    return json.loads(json.dumps({**record, "added_later": True}))


@pytest.mark.parametrize("view", [View(), VIEW])
def test_a_view_comes_back_whole_beside_an_unknown_key(view):
    assert read_view(stored(write_view(view))) == view


def test_a_compaction_comes_back_whole_beside_an_unknown_key():
    made = Compaction(number=2, upto=9, pinned=(1,), leading_ask=1, served_tokens=7, is_final=True)
    read = read_compaction(stored(write_compaction(made)))
    assert stored(write_compaction(read)) == stored(write_compaction(made))
    assert (read.pinned, read.leading_ask, read.served_tokens, read.is_final) == ((1,), 1, 7, True)


def test_the_first_releases_views_tell_a_truncated_result_by_its_cap():
    form = {"text": "Start…", "echo": "", "before": 900, "after": 40}
    results = read_view({"results": {"0": form, "1": {**form, "cap": 40, "shrunk": ""}}}).results
    assert [each.reduction for each in results.values()] == [Reduction.SHRUNK, Reduction.TRUNCATED]


def test_a_record_from_a_newer_version_is_refused_with_the_fix():
    with pytest.raises(OffturnError, match="Upgrade this worker"):
        read_view({**write_view(VIEW), "version": 99})
