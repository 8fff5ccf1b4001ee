"""The state of a title is read and written just as the first release stored it."""

import pytest

from offturn.store.records import Unreadable
from offturn.store.titling import TitlePhase, Titling


@pytest.mark.parametrize(
    ("stored", "state"),
    [
        ({}, Titling()),
        ({"turn": 0}, Titling(TitlePhase.SETTLED, 0)),
        ({"turn": 0, "stand_in": "greeting"}, Titling(TitlePhase.STAND_IN, 0)),
        ({"stand_in": "undone"}, Titling(TitlePhase.UNDONE)),
        ({"ask": ""}, Titling(TitlePhase.UPGRADABLE)),
        ({"turn": 1, "ask": "Fix", "rounds": 2}, Titling(TitlePhase.UPGRADABLE, 1, "Fix", 2)),
    ],
)
def test_each_stored_shape_has_its_phase(stored, state):
    assert Titling.from_json(stored) == state
    assert state.to_json() == stored


def test_a_damaged_state_names_its_key():
    with pytest.raises(Unreadable, match="turn"):
        Titling.from_json({"turn": "first"})
