"""A worker's resident memory, and Redis's keys, as events go by. A model is configured."""

import psutil

from benchmarks.rig import release, report, turns
from tests.support.provider import Provider
from tests.support.waiting import eventually

WAVE = 20_000


def run(rig):
    with Provider() as model, rig.cluster(1, model=model) as cluster:
        worker, wire = psutil.Process(cluster.workers[0].pid), cluster.wire
        print(f"  idle: {worker.memory_info().rss / 1e6:.0f} MB (target < 200)")
        sizes, keys = [], []
        for wave in range(1, 11):
            release(wire, turns(sessions=WAVE // 20, each=20, tag=f"wave{wave}"))
            eventually(lambda total=wave * WAVE: wire.counter("events_applied") == total, 300)
            eventually(lambda total=wave * WAVE // 20: wire.counter("model_calls") >= total, 300)
            sizes.append(worker.memory_info().rss / 1e6)
            keys.append(rig.redis.dbsize())
    print("  MB after each wave:", ", ".join(f"{size:.0f}" for size in sizes))
    last, first = f"after {10 * WAVE:,} events", f"after {WAVE:,}"
    report("memory", (last, sizes[-1]), (first, sizes[0]), unit="MB", target="flat, < 250 MB")
    report("Redis", (last, keys[-1]), (first, keys[0]), unit="keys", target="bounded")
