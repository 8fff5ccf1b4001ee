"""How fast output is shrunk: against Headroom in the same run, and 1 MB against 10 MB.

Run as `python -m benchmarks.shrink_speed`. Times are CPU seconds, the least of three inputs.
"""

import time
from collections.abc import Callable

from benchmarks import compression_peers as peers
from benchmarks.compression_inputs import KINDS
from offturn.context.shrink import excerpt, shrink

SMALL, LARGE, HUGE = 50_000, 1_000_000, 10_000_000


def seconds(work: Callable[[str], object], make: Callable[[int], str], size: int) -> float:
    times = []
    for attempt in range(3):
        text = make(size + 500 * attempt)  # Headroom remembers what it has compressed.
        start = time.process_time()
        work(text)
        times.append(time.process_time() - start)
    return min(times)


def ours(text: str) -> None:
    shrink(text, ref="m3")


def last_resort(text: str) -> None:
    excerpt(text, ref="m3", max_tokens=20_000, ask="Which refund has no invoice?")


def main() -> None:
    peers.stay_offline()
    compress = peers.headroom(1_000_000)

    def theirs(text: str) -> None:
        compress(peers.one_result(text))

    print("| Output | 50 kB | Headroom | 1 MB | Headroom | 10 MB ÷ 1 MB | excerpt, 10 MB ÷ 1 MB |")
    print("| --- |" + " ---: |" * 6)
    for kind, make in KINDS.items():
        times = [seconds(work, make, size) for size in (SMALL, LARGE) for work in (ours, theirs)]
        growth = [
            seconds(ours, make, HUGE) / times[2],
            seconds(last_resort, make, HUGE) / seconds(last_resort, make, LARGE),
        ]
        cells = [kind, *(f"{1000 * t:.0f} ms" for t in times), *(f"{g:.1f}" for g in growth)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
