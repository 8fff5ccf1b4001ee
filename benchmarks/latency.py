"""The time from publishing a first turn to its derived title at a subscriber."""

import time
from statistics import median, quantiles

from benchmarks.rig import release, report, turns
from offturn import Client
from tests.support.messages import assistant, user
from tests.support.provider import Provider
from tests.support.waiting import eventually

WORKERS, SLOTS, SUMMARIES = 2, 16, 1000


def run(rig):
    with rig.cluster(WORKERS) as cluster:
        ours = _ours(rig, cluster, 500, "light")
    with rig.baseline() as app:
        plain = _sample(rig, "baseline", lambda event: app.send_task("turn", [event]), 500, "light")
    figures = ("offturn", median(ours)), ("plain Celery", median(plain))
    report("median at light load", *figures, unit="ms", target="≤ 2")


def run_stuck(rig):
    patient = {"title_timeout": 600, "summary_timeout": 600, "trigger_tokens": 2000}
    with Provider() as model, rig.cluster(WORKERS, model=model, **patient) as cluster:
        idle = _ours(rig, cluster, 1000, "idle")
        eventually(lambda: not model.in_flight)
        with model.holding():
            release(cluster.wire, map(_long_chat, range(SUMMARIES + WORKERS * SLOTS)))
            eventually(lambda: cluster.status()["queues"]["summaries"]["waiting"] >= SUMMARIES, 120)
            eventually(lambda: not cluster.status()["events"]["waiting"], 120)
            eventually(lambda: model.in_flight == WORKERS * SLOTS, 120)
            stuck = _ours(rig, cluster, 1000, "stuck")
            assert model.in_flight == WORKERS * SLOTS
    figures = ("slots stuck", quantiles(stuck, n=100)[98]), ("idle", quantiles(idle, n=100)[98])
    report(f"99th percentile, {SUMMARIES:,} summaries waiting", *figures, unit="ms", target="≤ 2")


def _long_chat(number):
    messages = []
    for step in range(16):
        messages += user(f"Check step {step} of order {number}"), assistant("It went well. " * 55)
    return {"id": "e", "type": "turn", "session": f"long-{number}", "messages": messages}


def _ours(rig, cluster, count, tag):
    with Client(cluster.url, prefix=cluster.prefix) as client:
        return _sample(rig, cluster.prefix, client.send, count, tag)


def _sample(rig, prefix, publish, count, tag):
    """One event at a time, about 20 a second. The first 20 warm up and are not counted."""
    milliseconds = []
    with rig.listening(f"{prefix}:updates:{tag}-*") as wait_for:
        for event in turns(sessions=count + 20, each=1, tag=tag):
            started = time.perf_counter()
            publish(event)
            wait_for(1, holding=b'"derived"')
            milliseconds.append((time.perf_counter() - started) * 1000)
            time.sleep(0.04)
    return milliseconds[20:]
