"""Two contexts share a message only where the caller's copy of it will do for both."""

from dataclasses import replace

from offturn.context.entries import HistoryEntry
from offturn.context.history import History
from offturn.context.render.render import render
from offturn.messages import parse
from tests.support.messages import assistant, user

ENTRIES = [
    HistoryEntry(position, parse(each))
    for position, each in enumerate([user("Hi"), assistant("Hello"), user("Hi")], 1)
]


def test_a_message_is_found_at_its_old_index_and_never_mistaken_for_its_twin():
    before = render(History(entries=ENTRIES[:2]), "openai")
    assert render(History(entries=ENTRIES[1:]), "openai").places_in(before) == [(0, 1)]


def test_a_message_that_was_as_sent_and_now_counts_as_ours_is_not_shared():
    before = render(History(entries=ENTRIES), "openai")
    assert replace(before, changed=[1]).places_in(before) == [(0, 0), (2, 2)]
