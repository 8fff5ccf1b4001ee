"""The proxy's delay at 100,000 tokens, its CPU as a session grows, and its memory under streams.

    python -m benchmarks.proxy [--peers PYTHON]

PYTHON is that of an environment with `requirements-peers.txt`, and adds Headroom's proxy. Every
route gets the same requests in rotation, and ends at the same provider on loopback.
"""

import argparse
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import psutil

from benchmarks.proxy_inputs import AgentSession
from benchmarks.rig import Rig, report
from tests.support.provider import Provider, Reply
from tests.support.servers import clean_environment, free_port
from tests.support.waiting import eventually

TOKENS, SESSIONS, TURNS, STREAMS, GROWTH_CALLS = 100_000, 3, 10, 200, 25
HEADERS = {
    "x-api-key": "dummy",
    "anthropic-version": "2023-06-01",
    "content-type": "application/json",
}
REPLY = "I have looked, and the fault is elsewhere."
_FIND_VOCABULARY = "import importlib.util as u; print(u.find_spec('litellm').origin)"


@contextmanager
def process(command, environment, folder, port):
    with open(folder / f"{port}.log", "wb") as log:
        started = subprocess.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log)

    def listens():
        assert started.poll() is None, (folder / f"{port}.log").read_text()
        return any(
            each.status == "LISTEN" for each in psutil.Process(started.pid).net_connections()
        )

    try:
        eventually(listens, timeout=180, interval=0.2)
        yield f"http://127.0.0.1:{port}", psutil.Process(started.pid)
    finally:
        started.kill()
        started.wait()
        lines = (folder / f"{port}.log").read_text().splitlines()
        if lapses := [each for each in lines if "without offturn" in each or "as it came" in each]:
            print(f"  The proxy logged {len(lapses)} lines like this: {lapses[0]}")


def offturn_proxy(cluster, provider, folder, **others):
    port = free_port()
    urls = {"OFFTURN_PROXY_ANTHROPIC_URL": provider.url}
    urls["OFFTURN_PROXY_OPENAI_URL"] = f"{provider.url}/v1"
    command = [sys.executable, "-m", "offturn", "proxy", "--port", str(port)]
    others["PYTHONPATH"] = str(Path(__file__).parent.parent)
    return process(command, cluster.environment | urls | others, folder, port)


def headroom_proxy(python, provider, folder):
    port, litellm = (
        free_port(),
        subprocess.check_output([python, "-c", _FIND_VOCABULARY], text=True),
    )
    environment = clean_environment() | {
        "HOME": str(folder),
        "HEADROOM_OFFLINE": "1",
        "HEADROOM_BEACON": "off",
        "HEADROOM_TELEMETRY": "off",
        "HEADROOM_UPDATE_CHECK": "off",
        "DO_NOT_TRACK": "1",
        "HF_HUB_OFFLINE": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "TIKTOKEN_CACHE_DIR": str(Path(litellm.strip()).parent / "litellm_core_utils/tokenizers"),
    }
    command = [str(Path(python).with_name("headroom")), "proxy", "--port", str(port)]
    command += ["--no-telemetry", "--no-rate-limit", "--no-subscription-tracking"]
    for name in ("anthropic", "openai", "gemini", "cloudcode", "vertex", "bedrock"):
        command += [f"--{name}-api-url", provider.url]
    return process(command, environment, folder, port)


def first_byte(http, url, body):
    """Returns the milliseconds until the body's first byte, and the response's headers."""
    started = time.perf_counter()
    with http.stream("POST", f"{url}/v1/messages", content=body, headers=HEADERS) as response:
        chunks = response.raise_for_status().iter_raw()
        next(chunks)
        elapsed = time.perf_counter() - started
        for _ in chunks:
            pass
    return 1000 * elapsed, response.headers


def cpu_milliseconds(processes):
    return 1000 * sum(sum(each.cpu_times()[:2]) for each in processes)


def latency(http, routes, processes, provider, cluster):
    """Times each session's first call, which a proxy has never seen, and then its later turns."""
    times = {(name, kind): [] for name in routes for kind in ("first call", "later turn")}
    for number in range(-1, SESSIONS):  # The first session is short, and only warms up.
        if number == 0:
            cpu_before = {name: cpu_milliseconds(each) for name, each in processes.items()}
        session = AgentSession(number, tokens=TOKENS if number >= 0 else 5000)
        for turn in range(1 + TURNS):
            for name, url in routes.items():
                provider.script = [Reply(REPLY)]
                elapsed, headers = first_byte(http, url, session.body())
                if name == "offturn":  # The call must not have been a quick one by fallback.
                    stored = cluster.wire.ok(headers["x-offturn-session"], "get", limit=1)
                    assert stored["revision"] >= 2 * turn + 2
                if number >= 0:
                    times[name, "later turn" if turn else "first call"].append(elapsed)
                time.sleep(0.05)  # Work that follows an answer is not charged to the next route.
            session.step([{"type": "text", "text": REPLY}])
    for name, each in processes.items():
        spent = (cpu_milliseconds(each) - cpu_before[name]) / (SESSIONS * (1 + TURNS))
        print(f"  CPU for a call, {name}: {spent:.0f} ms")
    for kind, target in (("later turn", 0.2), ("first call", 1)):
        medians = {name: statistics.median(times[name, kind]) for name in routes}
        added = [(name, each - medians["direct"]) for name, each in medians.items()][1:]
        print(
            f"  {kind}, median to the first byte: "
            + ", ".join(f"{k} {v:.1f} ms" for k, v in medians.items())
        )
        if len(added) == 2:
            report(f"{kind}, added", *added, unit="ms", target=f"at most {target}")


def growth(http, url, proxy, provider):
    """Compares the proxy's CPU for a call at step 1,000 with that at step 100.

    What reading and writing the body costs is measured with the same request in a provider's
    `thread`, which the proxy reads and forwards, and otherwise leaves alone.
    """
    sessions = {steps: AgentSession(steps, tokens=0, scale=0.25) for steps in (100, 1000)}
    spent = {(steps, kind): [] for steps in sessions for kind in ("call", "body")}
    for steps, session in sessions.items():
        for _ in range(steps):
            session.step()
    for _ in range(GROWTH_CALLS):
        for steps, session in sessions.items():
            for kind, fields in (("call", {}), ("body", {"thread": {"type": "create"}})):
                provider.script, body = [Reply(REPLY)], session.body(**fields)
                before = cpu_nanoseconds(proxy)
                first_byte(http, url, body)
                time.sleep(0.02)
                spent[steps, kind].append((cpu_nanoseconds(proxy) - before) / 1e6)
            session.step([{"type": "text", "text": REPLY}])
    medians = {key: statistics.median(each) for key, each in spent.items()}
    for kind, label in (("call", "CPU for a call"), ("body", "of which for the body")):
        print(f"  {label}: " + ", ".join(f"step {n} {medians[n, kind]:.1f} ms" for n in sessions))
    beyond = [(f"step {n}", medians[n, "call"] - medians[n, "body"]) for n in (1000, 100)]
    report("CPU beyond the body", *beyond, unit="ms", target="at most 1.2")


def cpu_nanoseconds(process):
    """Reads Linux's own count, since `cpu_times` goes in steps of 10 ms."""
    threads = Path(f"/proc/{process.pid}/task").iterdir()
    return sum(int((each / "schedstat").read_text().split()[0]) for each in threads)


def memory(http, url, proxy, provider, *, per_second):
    """Holds streams of different sessions open at once, and samples the proxy's resident size."""
    bodies = [AgentSession(1000 * per_second + n, tokens=TOKENS).body() for n in range(STREAMS)]
    sizes, open_streams, sessions = [proxy.memory_info().rss], threading.Semaphore(0), []

    def relay(number):
        time.sleep(number / per_second)
        request = {"content": bodies[number], "headers": HEADERS}
        with http.stream("POST", f"{url}/v1/messages", **request) as response:
            open_streams.release()
            sessions.append(response.headers.get("x-offturn-session"))
            assert b"message_stop" in response.read()

    provider.flowing.clear()
    with ThreadPoolExecutor(STREAMS) as pool:
        relays, opened = [pool.submit(relay, number) for number in range(STREAMS)], 0
        while opened < STREAMS and not any(each.done() for each in relays):
            opened += open_streams.acquire(timeout=0.05)
            sizes.append(proxy.memory_info().rss)
        provider.flowing.set()
        for each in relays:
            each.result()
    print(
        f"  {STREAMS} open streams, begun at {per_second} a second: peak {max(sizes) / 1e6:.0f} MB"
        f" (target under 250), from {sizes[0] / 1e6:.0f} MB;"
        f" {sum(map(bool, sessions))} had a session"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--only", choices=["latency", "growth", "memory"])
    options = parser.parse_args()
    with ExitStack() as stack:
        rig, provider = stack.enter_context(Rig()), stack.enter_context(Provider(strict=False))
        cluster = stack.enter_context(rig.cluster(1))
        limits = httpx2.Limits(max_connections=None)
        http = stack.enter_context(httpx2.Client(trust_env=False, timeout=300, limits=limits))
        # On a busy machine a missed deadline would skip the work that is to be timed.
        patient = offturn_proxy(cluster, provider, rig.folder, OFFTURN_PROXY_DEADLINE_SECONDS="120")
        url, proxy = stack.enter_context(patient)
        if options.only in (None, "latency"):
            with ExitStack() as peers:
                routes = {"direct": provider.url, "offturn": url}
                worker = psutil.Process(cluster.workers[0].pid)
                processes = {"our proxy": [proxy], "our worker": [worker]}
                if options.peers:
                    peer = headroom_proxy(options.peers, provider, rig.folder)
                    routes["Headroom"], theirs = peers.enter_context(peer)
                    processes["Headroom"] = [theirs]
                latency(http, routes, processes, provider, cluster)
        if options.only in (None, "growth"):
            growth(http, url, proxy, provider)
        if options.only in (None, "memory"):
            for per_second in (8, 1000):
                with offturn_proxy(cluster, provider, rig.folder) as (url, proxy):
                    memory(http, url, proxy, provider, per_second=per_second)


if __name__ == "__main__":
    main()
