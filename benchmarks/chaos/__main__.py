import argparse
import sys
from collections import Counter
from pathlib import Path

from benchmarks.chaos.run import run
from benchmarks.chaos.unguarded import GUARDS

parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--events", type=int, default=20_000)
parser.add_argument("--per-second", type=int, default=100, help="the most events a second")
parser.add_argument("--calm", type=float, default=0.7, help="seconds between faults, on average")
parser.add_argument("--plain", type=float, default=0, help="the share of events in ordinary chats")
parser.add_argument("--patience", type=int, default=180, help="seconds to let work settle")
parser.add_argument("--log", type=Path, help="a file in which to keep the workers' logs")
parser.add_argument("--without", nargs="+", choices=GUARDS, default=(), help="guards to remove")

result = run(**vars(parser.parse_args()))
print(f"{result.sessions} sessions, {result.proxied_calls} proxied calls\nevents: {result.events}")
print(f"{result.fetches} hidden fetches")
print(f"{result.tenant_turns} turns of tenants, {result.erasures} erasures")
print(f"faults: {result.faults}\ncounters: {result.counters}")
for promise, count in Counter(promise for promise, _ in result.broken).items():
    example = next(place for each, place in result.broken if each == promise)
    print(f"BROKEN: {promise} ({count} times, first in {example})")
if not result.broken:
    print("Every promise held.")
sys.exit(bool(result.broken))
