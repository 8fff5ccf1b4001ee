"""Whether an operation slows down with ten times the data. The two sizes take turns."""

import time
from statistics import median

from benchmarks.rig import release, report, turns
from offturn import Client
from tests.support.messages import assistant, user
from tests.support.waiting import eventually

WINDOW, SAMPLES = 16_000, 300


def run(rig):
    with (
        rig.cluster(1, context_window=WINDOW) as small,
        rig.cluster(1, context_window=WINDOW) as large,
        Client(small.url, prefix=small.prefix) as few,
        Client(large.url, prefix=large.prefix) as many,
    ):
        for cluster, client, size in ((small, few, 1000), (large, many, 10_000)):
            _fill(cluster, client, size)
        for measure, step in (("a turn and a context", _turn), ("undo", _undo), ("a page", _page)):
            samples = [(step(many, n), step(few, n)) for n in range(SAMPLES)]
            at_large, at_small = (median(each) * 1000 for each in zip(*samples, strict=True))
            figures = ("at 10,000", at_large), ("at 1,000", at_small)
            report(measure, *figures, unit="ms", target="≤ 1.5")
        _full_window(many)


def _full_window(client):
    """What a context costs beyond reading its messages, which grows with the window."""
    client.configure("full", {"context_window": 200_000})
    client.turn("full", [message for n in range(500) for message in _exchange(n)])
    tokens = client.context("full").tokens
    steps = [lambda: client.context("full"), lambda: client.get("full")]
    samples = [[_timed(step) * 1000 for step in steps] for _ in range(50)]
    context, get = map(median, zip(*samples, strict=True))
    measure = f"1,000 messages of {tokens:,} tokens"
    report(measure, ("context", context), ("get", get), unit="ms", target="none")


def _fill(cluster, client, size):
    """One owner's `size` sessions, and one session of `size` messages."""
    release(cluster.wire, ({**event, "owner": "o"} for event in turns(sessions=size, each=1)))
    eventually(lambda: cluster.wire.counter("events_applied") == size, 120)
    for start in range(0, size // 2, 10):
        client.turn("long", [message for n in range(10) for message in _exchange(start + n)])
        client.context("long")


def _exchange(n):
    return [assistant(f"Order {n} has left the depot. " * 12), user(f"And order {n + 1}?")]


def _timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def _turn(client, n):
    return _timed(lambda: (client.turn("long", _exchange(n)), client.context("long")))


def _undo(client, n):
    client.turn("long", [assistant("Yes."), user(f"Never mind order {n}"), assistant("Fine.")])
    client.context("long")
    return _timed(lambda: client.rewind("long"))


def _page(client, _):
    return _timed(lambda: client.sessions(owner="o", limit=50))
