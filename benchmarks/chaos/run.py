"""One chaos run. The seed fixes the events and the order of faults, not their exact timing."""

import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import redis

from benchmarks.chaos.checker import check
from benchmarks.chaos.faults import Faults, unreliable_model
from benchmarks.chaos.script import Script
from offturn import Client
from tests.support.model_server import ModelServer
from tests.support.servers import PostgresServer, RedisServer
from tests.support.service import Cluster
from tests.support.waiting import eventually

# Short leases and deadlines, so that a pause outlasts them all.
SETTINGS = {
    "lane_lease_seconds": 1.5,
    "job_lease_seconds": 3,
    "reply_deadline_seconds": 3,
    "retry_seconds": 0.1,
    "title_timeout": 2,
    "summary_timeout": 2,
    "context_window": 2500,
}


@dataclass
class Result:
    broken: list
    faults: dict
    counters: dict
    sessions: int


def run(*, seed, events, per_second=100, without=(), faults=True, patience=180):
    script = Script(seed, events)
    with ExitStack() as stack:
        # Redis syncs every write, so that whatever is lost was lost by offturn.
        durable = "--appendonly", "yes", "--appendfsync", "always"
        redis_server = stack.enter_context(RedisServer(*durable))
        postgres = stack.enter_context(PostgresServer())
        model = stack.enter_context(ModelServer(unreliable_model(seed)))
        log = Path(stack.enter_context(tempfile.TemporaryDirectory()), "workers.log")
        places = redis_server.url, postgres.new_database(), log
        cluster = stack.enter_context(Cluster(*places, model=model, **SETTINGS))
        if without:
            cluster.command = (sys.executable, "-m", "benchmarks.chaos.unguarded", *without)
        cluster.start(2)
        heard = _listen(stack, cluster)
        dealer = Faults(seed, cluster, redis_server, postgres, pause_seconds=4.5)
        with ThreadPoolExecutor() as pool:
            sending = pool.submit(_send, cluster.wire, script, per_second)
            while faults and not (sending.done() and dealer.done):
                dealer.deal()
            sending.result()
        # Whatever has not settled by then is for the checker to name.
        with suppress(AssertionError):
            eventually(lambda: _settled(cluster.wire, script, heard), patience, interval=0.5)
        broken = check(cluster.wire, script, heard)
        status = cluster.status()
        if status["refused_event_count"] < min(script.unreadable, 1000):
            broken.append(("unreadable events are kept", None))
        crashes = [line for line in log.read_text().splitlines() if "crashed" in line]
        broken += [("workers do not crash", line) for line in crashes]
        return Result(broken, dict(dealer.done), status["counters"], len(script.expected))


def _send(wire, script, per_second):
    for session, raw in script.sends:
        eventually(lambda s=session, r=raw: _try_put(wire, s, r), 120)
        time.sleep(1 / per_second)


def _try_put(wire, session, raw):
    with suppress(redis.ConnectionError):
        return wire.put(wire.lane(session), raw)


def _listen(stack, cluster):
    client = stack.enter_context(Client(cluster.url, prefix=cluster.prefix))
    subscription, heard = stack.enter_context(client.subscribe()), []

    def listen():
        for update in subscription:
            heard.append((update.session, update.seq))

    threading.Thread(target=listen, daemon=True).start()
    return heard


def _settled(wire, script, heard):
    tokens = [wire.begin(name, "get", limit=1) for name in script.expected]
    sessions = [wire.reply(token, wait=120) for token in tokens]
    published = {(update["session"], update["seq"]) for update in wire.stream()}
    total = sum(each["seq"] for each in sessions)
    return not any(each["pending"] for each in sessions) and len(heard) == len(published) == total
