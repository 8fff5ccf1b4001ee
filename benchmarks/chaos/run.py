"""One chaos run. The seed fixes the events and the order of faults, not their exact timing."""

import gc
import re
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.chaos.checker import Published, check
from benchmarks.chaos.faults import Faults, unreliable_model
from benchmarks.chaos.proxied import ProxiedChats
from benchmarks.chaos.script import Script
from benchmarks.chaos.sender import Sender
from benchmarks.chaos.tenants import TenantChats
from offturn import Client
from offturn.errors import Gap
from offturn.keys import lane_of
from tests.support.provider import Provider
from tests.support.proxied import Proxied
from tests.support.servers import PgBouncer, PostgresServer, RedisServer
from tests.support.service import Cluster
from tests.support.waiting import eventually

SETTINGS = {
    # Short leases and deadlines, so that a pause outlasts them all.
    "lane_lease_seconds": 1.5,
    "job_lease_seconds": 3,
    "reply_deadline_seconds": 3,
    "retry_seconds": 0.1,
    "title_timeout": 2,
    "summary_timeout": 2,
    "context_window": 2500,
    # Not the count that clients guess when Redis comes back empty.
    "lanes": 6,
    # The replies to searches are read at the end.
    "reply_seconds": 86_400,
}


@dataclass
class Result:
    broken: list
    faults: dict
    counters: dict
    """The service's counters since Redis was last emptied."""
    sessions: int
    events: dict
    proxied_calls: int
    fetches: int
    """How many proxied calls had a hidden round."""
    tenant_turns: int
    erasures: int


def run(
    *,
    seed,
    events,
    per_second=100,
    calm=0.7,
    plain=0.0,
    without=(),
    faults=True,
    patience=180,
    log=None,
):
    script = Script(seed, events, plain)
    gc.freeze()  # Going through a long script again and again would stall the proxy, which is here.
    with ExitStack() as stack:
        # Redis syncs every write, so that whatever is lost was lost by offturn.
        durable = "--appendonly", "yes", "--appendfsync", "always"
        redis_server = stack.enter_context(RedisServer(*durable))
        postgres = stack.enter_context(PostgresServer())
        pooler = stack.enter_context(PgBouncer(postgres, size=12))
        cluster = _start_cluster(stack, seed, redis_server, pooler, without, log)
        published, sender = _listen(stack, cluster), Sender(cluster.wire)
        rig = Proxied(cluster.url, cluster.prefix, proxy_deadline_seconds=2, context_window=2500)
        chats = ProxiedChats(stack.enter_context(rig), seed)
        tenants = TenantChats(stack, cluster, seed)
        dealer = Faults(seed, cluster, redis_server, pooler, sender, published)
        with ThreadPoolExecutor() as pool:
            talking = [pool.submit(each.talk) for each in (chats, tenants)]
            sending = pool.submit(sender.send, script.sends, per_second)
            try:
                while faults and not (sending.done() and dealer.done):
                    dealer.deal(calm)
                    print(f"{sender.sent:,} events, {dealer.done.total()} faults", flush=True)
                sending.result()
            finally:
                chats.stopping.set()
                tenants.stopping.set()
            for each in talking:
                each.result()
        # Whatever has not settled by then is for the checker to name.
        with suppress(AssertionError):
            eventually(lambda: _settled(cluster.wire, script, published), patience, interval=0.5)
        broken = check(cluster.wire, script, published) + chats.check() + tenants.check()
        status = cluster.status()
        if status["refused_event_count"] < min(script.unreadable, 1000):
            broken.append(("unreadable events are kept", None))
        crashes = [line for line in cluster.log.read_text().splitlines() if _is_crash(line)]
        return Result(
            broken=broken + [("workers do not crash", line) for line in crashes],
            faults=dict(dealer.done),
            counters=status["counters"],
            sessions=len(script.expected),
            events=dict(script.kinds),
            proxied_calls=chats.calls,
            fetches=chats.fetches,
            tenant_turns=tenants.turns,
            erasures=tenants.erasures,
        )


def _start_cluster(stack, seed, redis_server, pooler, without, log):
    model = stack.enter_context(Provider(unreliable_model(seed)))
    log = log or Path(stack.enter_context(tempfile.TemporaryDirectory()), "workers.log")
    places = redis_server.url, pooler.new_database(), log
    cluster = stack.enter_context(Cluster(*places, model=model, **SETTINGS))
    cluster.wire.lane = lambda session: lane_of(str(session), SETTINGS["lanes"])
    if without:
        cluster.command = (sys.executable, "-m", "benchmarks.chaos.unguarded", *without)
    cluster.start(2)
    return cluster


def _is_crash(line):
    return re.search(r'"event": "[^"]*(crashed|event failed|context failed)', line)


def _listen(stack, cluster):
    client = stack.enter_context(Client(cluster.url, prefix=cluster.prefix))
    subscription, published = stack.enter_context(client.subscribe()), Published()

    def listen():
        while True:
            try:
                published.heard.extend((each.session, each.seq) for each in subscription)
                return
            except Gap:
                published.gaps += 1

    threading.Thread(target=listen, daemon=True).start()
    return published


def _settled(wire, script, published):
    tokens = [wire.begin(name, "get", limit=1) for name in script.expected]
    sessions = [wire.reply(token, wait=120) for token in tokens]
    if any(each.get("pending") for each in sessions):
        return False
    lasts = {(each["session"], each["seq"]) for each in sessions if each.get("seq")}
    lost = {(each["session"], each["seq"]) for each in published.lost}
    streamed = lost | {(each["session"], each["seq"]) for each in wire.stream()}
    every = {(session, seq) for session, last in lasts for seq in range(1, last + 1)}
    return every <= streamed and every - lost <= set(published.heard.copy())
