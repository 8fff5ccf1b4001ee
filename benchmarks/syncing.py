"""What adding one message costs a caller that holds its history, beside one that appends."""

import time
from statistics import median

from benchmarks.rig import report
from offturn import Client
from tests.support.messages import assistant, user

MESSAGES, SAMPLES = 1000, 100


def run(rig):
    with (
        rig.cluster(1, context_window=1_000_000) as cluster,
        Client(cluster.url, prefix=cluster.prefix) as client,
    ):
        history = [_message(n) for n in range(MESSAGES)]
        ways = {
            "turn": lambda: client.turn("turn", history[-1]),
            "sync": lambda: client.sync("sync", history),
            "whole": lambda: client.ask({"type": "sync", "session": "whole", "messages": history}),
        }
        client.turn("turn", history[:-1])
        samples = {name: [] for name in ways}
        for n in range(SAMPLES):
            for name, way in ways.items():
                started = time.perf_counter()
                way()
                samples[name].append((time.perf_counter() - started) * 1000)
            history.append(_message(MESSAGES + n))
    turn, sync, whole = (median(each) for each in samples.values())
    for measure, figure in (("our client", sync), ("the whole history on the wire", whole)):
        label = f"one more after {MESSAGES:,} messages, {measure}"
        report(label, ("sync", figure), ("turn", turn), unit="ms", target="none")


def _message(n):
    return (assistant if n % 2 else user)(f"Message {n}. " + "Some ordinary words here. " * 16)
