"""How fast a backlog of turns is stored and titled. Publishing is not timed, on either side."""

import time
from statistics import median

from benchmarks.rig import release, report, turns
from tests.support.waiting import eventually

SESSIONS, EACH, ROUNDS = 2000, 5, 5
TOTAL = SESSIONS * EACH


def run(rig):
    rates = [(_ours(rig), _plain(rig)) for _ in range(ROUNDS)]
    print("  rounds:", ", ".join(f"{ours:,.0f} / {plain:,.0f}" for ours, plain in rates))
    ours, plain = map(median, zip(*rates, strict=True))
    measure = f"{TOTAL:,} turns over {SESSIONS:,} new sessions"
    report(measure, ("offturn", ours), ("plain Celery", plain), unit="events/s", target="≥ 12")


def _ours(rig):
    with rig.cluster(2) as cluster:
        wire = cluster.wire
        started = release(wire, turns(sessions=SESSIONS, each=EACH))
        eventually(lambda: wire.counter("events_applied") == TOTAL, 300)
        elapsed = time.perf_counter() - started
        assert sum(update["type"] == "title" for update in wire.stream()) >= SESSIONS
    return TOTAL / elapsed


def _plain(rig):
    with rig.baseline() as app:
        before = app.stored()
        for event in turns(sessions=SESSIONS, each=EACH):
            app.send_task("turn", [event], queue="staged")
        started = time.perf_counter()
        rig.redis.rename("staged", "celery")
        eventually(lambda: not rig.redis.llen("celery"), 300)
        eventually(lambda: app.stored() == before + TOTAL)
        return TOTAL / (time.perf_counter() - started)
