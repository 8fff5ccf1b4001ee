"""Title upgrades a second with a model that takes one second, as workers are added."""

import time

from benchmarks.rig import release, report, turns
from tests.support.provider import Provider

SLOTS, SECONDS = 16, 20


def run(rig):
    rates = {workers: _rate(rig, workers) for workers in (1, 2, 4)}
    for workers, rate in rates.items():
        figures = ("offturn", rate), ("ideal", workers * SLOTS)
        report(f"{workers} × {SLOTS} slots", *figures, unit="titles/s", target="≥ 0.85")
    figures = ("4 workers", rates[4]), ("1 worker", rates[1])
    report("scaling", *figures, unit="titles/s", target="≥ 3.6")


def _rate(rig, workers):
    """From the first turns being published to the last `llm` title at a subscriber."""
    count = workers * SLOTS * SECONDS
    with (
        Provider(delay=1) as model,
        rig.cluster(workers, model=model, concurrency=SLOTS) as cluster,
        rig.listening(f"{cluster.prefix}:updates:*") as wait_for,
    ):
        started = release(cluster.wire, turns(sessions=count, each=1))
        wait_for(count, holding=b'"source":"llm"')
        return count / (time.perf_counter() - started)
