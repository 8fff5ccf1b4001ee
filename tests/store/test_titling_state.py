"""The state of a title is read and written just as the first release stored it."""

import pytest

from offturn.store import records
from offturn.store.titling import Titling


@pytest.mark.parametrize(
    ("stored", "state"),
    [
        ({}, Titling()),
        ({"turn": 0, "stand_in": "greeting"}, Titling(turn=0, stand_in="greeting")),
        ({"stand_in": "undone"}, Titling(stand_in="undone")),
        ({"ask": ""}, Titling(ask="")),
        ({"turn": 1, "ask": "Fix", "rounds": 2}, Titling(turn=1, ask="Fix", failures=2)),
    ],
)
def test_each_stored_shape_is_read_and_written(stored, state):
    assert records.read(Titling, stored) == state
    assert records.write(state) == stored


def test_a_damaged_state_names_its_key():
    with pytest.raises(records.Unreadable, match="turn"):
        records.read(Titling, {"turn": "first"})
