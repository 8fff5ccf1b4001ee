"""Promise: however live updates arrive, each session's are handed over once and in order."""

import random

import pytest

from offturn.client.ordering import UpdateOrder, stream_id
from offturn.errors import Gap

STORED = [{"type": "title", "session": "s", "seq": seq} for seq in range(1, 21)]


def drained(order, stored=STORED):
    """Drives the order with pages of three updates, and returns the numbers that it hands over."""
    seqs = []
    while (read := order.next_read()) or order.ready:
        if read:
            page = [each for each in stored if each["seq"] > read.after_seq][:3]
            order.take(read, {"updates": page, "seq": len(stored)})
        else:
            seqs.append(order.ready.popleft()["seq"])
    return seqs


@pytest.mark.parametrize("seed", range(20))
def test_lost_repeated_and_shuffled_updates_come_once_and_in_order(seed):
    order = UpdateOrder()
    order.start("s", 0)
    for update in [*random.Random(seed).choices(STORED, k=15), STORED[-1]]:
        order.add(update)
    assert drained(order) == list(range(1, 21))
    assert order.is_idle


def test_updates_that_are_no_longer_kept_are_one_gap():
    order = UpdateOrder()
    order.start("s", 2)
    order.fall_behind("s")
    with pytest.raises(Gap):
        order.take(order.next_read(), Gap("Gone.", first_seq=18))
    assert drained(order) == [18, 19, 20]


def test_stream_ids_sort_as_numbers():
    assert stream_id(b"9-10") < stream_id("10-2") < stream_id("10-10")
