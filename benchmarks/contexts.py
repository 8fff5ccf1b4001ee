"""What a large session costs: its own steps, other sessions' steps, and the worker's memory.

The sessions declare no retrieval tools, so output is shrunk with loss only to fit the window.
"""

import gc
import multiprocessing
import random
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles
from typing import NamedTuple

from benchmarks import workloads
from benchmarks.rig import report
from offturn import Client
from tests.support.messages import assistant, user

STEPS, LATER_STEPS = 200, 80
PROBES_A_SECOND = 40
MODEL_SECONDS = 0.1
"""A large session waits this long between steps, where a real one would call its model."""

_SPAWN = multiprocessing.get_context("spawn")


class Step(NamedTuple):
    milliseconds: float
    own: float
    """How many of them were the load generator's: its CPU time, and how late it began."""


def run_steps(rig):
    """Times a turn and a context at 140,000 tokens and in a tiny session, in alternation."""
    with rig.cluster(1) as cluster, Client(cluster.url, prefix=cluster.prefix) as client:
        tokens = workloads.fill(client, "large", 140_000)
        samples = []
        for number in range(STEPS):
            tiny = f"tiny-{number // 5}"
            if number % 5 == 0:
                _step(client, tiny)
            samples.append((_timed_step(client, "large"), _timed_step(client, tiny)))
    large, tiny = (_each(median, steps) for steps in zip(*samples, strict=True))
    measure, names = "a turn and a context", (f"at {tokens:,} tokens", "in a tiny session")
    _report(measure, names, (large, tiny), target="≤ 1.5")


def run_neighbours(rig):
    """Times small sessions on one worker, while a large one grows and then talks on."""
    loads = [
        ("a session of 1M tokens", _million_tokens),
        ("a result of 10 MB", _huge_result),
        ("100 screenshots", _screenshots),
    ]
    for name, load in loads:
        with rig.cluster(1) as cluster, Client(cluster.url, prefix=cluster.prefix) as client:
            until = time.monotonic() + 4
            idle = _probe(client, lambda until=until: time.monotonic() < until)
            grown = _SPAWN.Event()
            process = _start(load, cluster, grown)
            growing = _probe(client, lambda p=process, e=grown: p.is_alive() and not e.is_set())
            talking = _probe(client, process.is_alive)
            assert process.exitcode == 0
        phases = {"alone": idle, f"while {name} arrived": growing, "beside that": talking}
        for phase, steps in phases.items():
            figures = _each(_99th_percentile, steps), _each(median, idle)
            measure, names = f"{len(steps):,} steps {phase}", ("99th percentile", "idle median")
            _report(measure, names, figures, target="≤ 5")


def run_peak(rig):
    """Reports a worker's highest resident memory, and that of a new worker that takes over."""
    for name, load in (("100 screenshots of 500 KB", _screenshots), ("100 logs of 1 MB", _logs)):
        with rig.cluster(1) as cluster:
            process = _start(load, cluster, _grown := _SPAWN.Event())
            process.join()
            assert process.exitcode == 0
            first = _peak(cluster.workers[0])
            cluster.workers[0].terminate()
            (successor,) = cluster.start()
            with Client(cluster.url, prefix=cluster.prefix) as client:
                client.context("large")
            print(
                f"  {name}: {first:.0f} MB, and {_peak(successor):.0f} MB from cold (target < 300)"
            )


def _99th_percentile(samples):
    return quantiles(samples, n=100, method="inclusive")[-1]


def _each(statistic, steps):
    return Step(*map(statistic, zip(*steps, strict=True)))


def _report(measure, names, steps, *, target):
    figures = zip(names, (each.milliseconds for each in steps), strict=True)
    report(measure, *figures, unit="ms", target=target)
    print(f"    the load generator's own: {steps[0].own:.1f} and {steps[1].own:.1f} ms")


def _peak(worker):
    with open(f"/proc/{worker.pid}/status") as status:
        return (
            next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6
        )


def _step(client, session):
    client.publish(session, [assistant("It has left the depot."), user("And the next one?")])
    client.context(session)


def _timed_step(client, session, *, due=None):
    started, cpu = time.perf_counter(), time.thread_time()
    late = started - due if due else 0
    _step(client, session)
    elapsed, cpu = time.perf_counter() - started, time.thread_time() - cpu
    return Step((late + elapsed) * 1000, (late + cpu) * 1000)


def _probe(client, goes_on):
    """Starts steps on a fixed schedule, so that a stall counts against every step in it."""
    # A full garbage collection in this process would stall the steps, and pass for the worker's.
    gc.freeze()
    steps, started = [], time.perf_counter()
    with ThreadPoolExecutor(32) as pool:
        while goes_on():
            due = started + len(steps) / PROBES_A_SECOND
            time.sleep(max(0, due - time.perf_counter()))
            steps.append(pool.submit(_timed_step, client, f"small-{len(steps) % 50}", due=due))
    return [each.result() for each in steps]


def _start(load, cluster, grown):
    """Runs the large session in another process, where it cannot hold up the timed calls."""
    process = _SPAWN.Process(target=_talk, args=(load, cluster.url, cluster.prefix, grown))
    process.start()
    return process


def _talk(load, url, prefix, grown):
    chance = random.Random(1)

    def step(messages):
        client.publish("large", messages)
        client.context("large")
        time.sleep(MODEL_SECONDS)

    with Client(url, prefix=prefix, timeout=120) as client:
        for messages in load(client, chance):
            step(messages)
        grown.set()
        for _ in range(LATER_STEPS):
            step([workloads.answer(chance), workloads.ask(chance)])


def _million_tokens(client, chance):
    client.configure("large", {"context_window": 2_000_000})
    workloads.fill(client, "large", 1_000_000)
    yield [workloads.ask(chance)]


def _huge_result(client, chance):
    yield [workloads.ask(chance), *workloads.tool_exchange(1, workloads.log(chance, 10**7))]


def _screenshots(client, chance):
    for _ in range(100):
        yield [assistant("I have clicked it."), workloads.screenshot(chance, 500_000)]


def _logs(client, chance):
    yield [workloads.ask(chance)]
    for number in range(100):
        yield workloads.tool_exchange(number, workloads.log(chance, 10**6))
