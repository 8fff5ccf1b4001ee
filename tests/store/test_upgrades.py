"""Stored records are read back whole, whichever release wrote them."""

import json

import pytest

from offturn.context.history import Compaction
from offturn.context.overlays import Overlay, Recalled, Reduction, ResultOverlay
from offturn.context.state import ServedContext, State
from offturn.store import records, upgrades
from offturn.store.upgrades import CONTEXT_VERSION

UPGRADES = {
    Overlay: upgrades.overlay,
    Compaction: upgrades.compaction,
    State: upgrades.context_state,
    ServedContext: upgrades.served_context,
}
OVERLAY = Overlay(
    rules="0a1b2c3d",
    basis="",
    results={1: ResultOverlay(text="[Gone]", reduction=Reduction.SET_ASIDE, tokens_before=900)},
    arguments={0: {"content": "\ud800", "count": 2**70}},
    recalled=Recalled(text="m2 user: Hello", refs=("m2",)),
    volatile="It is 09:00.",
    media={0: "[Image left out (m4)]"},
    format="anthropic",
    tokens_before=2500,
)
VERSION_1_COMPACTION = {
    "number": 2,
    "upto": 9,
    "summary": "S",
    "written": "W",
    "written_upto": 4,
    "written_in": 1,
    "first": [1],
    "pins": [7],
    "last_user": 7,
    "ask": "A",
    "awaited": ["x"],
    "raw_tokens": 50,
    "notes": [[3, [[1.0, "[m3] user: Hello"]]]],
}


def read(kind, record):
    stored = json.loads(json.dumps({**record, "added_later": True}))
    return records.read(kind, UPGRADES[kind](stored), version=CONTEXT_VERSION)


def write(value):
    return records.write(value, version=CONTEXT_VERSION)


@pytest.mark.parametrize(
    "value", [Overlay(), OVERLAY, State(), Compaction(number=2, upto=9, pinned=[1], is_final=True)]
)
def test_a_record_comes_back_whole_beside_an_unknown_key(value):
    assert json.dumps(write(read(type(value), write(value)))) == json.dumps(write(value))


@pytest.mark.parametrize("record", [{"v": 99}, {"v": "3"}, {"v": 3, "volatile": 7}])
def test_a_newer_or_damaged_record_is_refused(record):
    with pytest.raises(records.Unreadable):
        read(Overlay, record)


def test_an_old_overlay_keeps_its_sizes_and_tells_a_truncated_result_by_its_cap():
    form = {"text": "Start…", "echo": "", "before": 900, "after": 40}
    overlay = read(Overlay, {"before": 950, "results": {"0": form, "1": {**form, "cap": 40}}})
    shrunk, truncated = overlay.results.values()
    assert (shrunk.reduction, truncated.reduction) == (Reduction.SHRUNK, Reduction.TRUNCATED)
    assert (overlay.tokens_before, shrunk.tokens_before, shrunk.tokens_after) == (950, 900, 40)


def test_an_old_compaction_is_served_as_it_was():
    first = read(Compaction, VERSION_1_COMPACTION)
    assert (first.written_summary, first.opening, first.pinned) == ("W", [1], [7])
    assert (first.open_calls, first.served_tokens, first.alternates) == (["x"], 50, False)
    assert first.header.startswith("[CONTEXT SUMMARY]: Earlier messages")
    (note,) = first.notes.kept
    assert (note.kind, note.ref, note.forms[0].text) == ("words", "m3", "user: Hello")
    added = {"version": 2, "header": "H", "alternates": True, "final": True, "served_tokens": 0}
    second = read(Compaction, VERSION_1_COMPACTION | added | {"notes": {"kept": [], "dropped": {}}})
    assert (second.header, second.alternates, second.is_final) == ("H", True, True)
    assert second.served_tokens == 0


def test_an_old_state_is_read_into_its_three_records():
    last = {"context_id": "7-2", "epoch": 2, "estimate": 90, "hash": "h", "frame": "f", "upto": 9}
    usage = {"estimated": 80, "reported": 100, "scale": 1.0, "evidence": 1000.0}
    record = {"estimate": 95, "cuts": 3, "cut": 2, "ready": 3, "ready_frees": 40, "owed": True}
    state = read(State, record | {"usage": usage, "retry_at": 5, "last": last, "servings": 2})
    made = state.compactions
    assert (made.count, made.in_use, made.ready, made.ready_frees) == (3, 2, 3, 40)
    assert (made.digest_stands_in, made.retry_at) == (True, 5)
    assert (state.estimate.total, state.estimate.calibration.tokens(80)) == (95, 100)
    assert (state.served.count, state.served.context) == (2, read(ServedContext, last))
    assert (state.served.context.system_hash, state.served.context.raw_tokens) == ("f", 90)


def test_a_sessions_values_for_retired_settings_are_dropped():
    assert upgrades.settings({"echo": False, "echo_may_grow": True}) == {"echo": False}
