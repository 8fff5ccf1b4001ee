"""Runs the service's benchmarks: `python -m benchmarks [NAME…]`."""

import os
import platform
import sys

from benchmarks import (
    contexts,
    costs,
    exchanges,
    growth,
    intake,
    latency,
    memory,
    migration,
    recovery,
    streams,
    syncing,
    tenants,
    upgrades,
)
from benchmarks.rig import Rig

BENCHMARKS = {
    "intake": intake.run,
    "exchanges": exchanges.run,
    "steps": contexts.run_steps,
    "neighbours": contexts.run_neighbours,
    "peak": contexts.run_peak,
    "latency": latency.run,
    "stuck": latency.run_stuck,
    "upgrades": upgrades.run,
    "memory": memory.run,
    "growth": growth.run,
    "syncing": syncing.run,
    "recovery": recovery.run,
    "streams": streams.run,
    "costs": costs.run,
    "migration": migration.run,
    "tenants": tenants.run,
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(BENCHMARKS)
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"Choose from: {', '.join(BENCHMARKS)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name in names:
        print(f"\n{name}")
        with Rig() as rig:
            BENCHMARKS[name](rig)
