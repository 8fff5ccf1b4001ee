"""Whole exchanges a second: store an ask, wait for the context, and store the answer.

Each session has a thread of its own, which goes on as soon as it has its context. The clock stops
when the last answer is stored. Each side has two worker processes.
"""

import json
import random
import subprocess
import sys
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil
import redis
from sqlalchemy import make_url, text

from benchmarks import exchange_baseline, workloads
from benchmarks.rig import report
from offturn import Client
from tests.support.servers import clean_environment
from tests.support.service import Cluster
from tests.support.waiting import eventually

SESSIONS, HISTORY_EXCHANGES, ROUNDS = 200, 71, 15
DELAY_SECONDS = 0.02

_SQL_WORK = text("""
    SELECT pg_current_wal_lsn() - '0/0', pg_database_size(current_database()),
        pg_snapshot_xmax(pg_current_snapshot())::text::bigint
""")


class Rate(NamedTuple):
    by_clock: float
    cpu: Counter
    """Each part's milliseconds of CPU for one exchange. The callers are the load generator."""
    work: Counter
    """What Redis and PostgreSQL did for one exchange."""

    @property
    def by_cpu(self):
        """Exchanges for each second of CPU in the workers, Redis and PostgreSQL."""
        return 1000 / (self.cpu.total() - self.cpu["callers"])

    def show(self, name):
        cpu = ", ".join(f"{part} {spent:.2f}" for part, spent in sorted(self.cpu.items()))
        work = ", ".join(f"{count:,.1f} {what}" for what, count in self.work.items())
        print(f"  {name}, ms of CPU for each: {cpu}\n    and {work}", flush=True)


def run(rig):
    near, plain = _ours(rig, rig.postgres.new_database()), _plain(rig)
    for measure, ours, theirs in (
        (f"exchanges over {SESSIONS} sessions", near.by_clock, plain.by_clock),
        ("the same by the service's CPU time", near.by_cpu, plain.by_cpu),
    ):
        figures = ("offturn", ours), ("Celery and LangChain", theirs)
        report(measure, *figures, unit="a second", target="≥ 5")
    near.show("offturn")
    plain.show("Celery and LangChain")
    with _far_away(rig.postgres.new_database()) as url:
        far = _ours(rig, url)
    figures = (f"{DELAY_SECONDS * 1000:.0f} ms away", far.by_clock), ("at hand", near.by_clock)
    report("with the database", *figures, unit="a second", target="≥ 0.7")


def _ours(rig, database_url):
    with Cluster(rig.redis_server.url, database_url, rig.folder / "workers.log") as cluster:
        cluster.start(2)
        # Each thread may block for its reply, as on the other side.
        url = f"{cluster.url}?max_connections={2 * SESSIONS}"
        with Client(url, prefix=cluster.prefix, timeout=120) as client:

            def exchange(session, ask, answer):
                client.publish(session, ask)
                context = client.context(session)
                usage = {"prompt_tokens": context.tokens, "completion_tokens": 250}
                client.publish(session, answer, usage=usage, context_id=context.context_id)
                return context.messages

            for session, history in _histories():
                client.publish(session, history)
            eventually(lambda: cluster.wire.counter("events_applied") >= SESSIONS, 120)
            print(f"  each session begins with about {client.context('s0').tokens:,} tokens")
            return _rate(rig, exchange, database_url)


def _plain(rig):
    urls = rig.redis_server.url, rig.postgres.new_database()
    engine = exchange_baseline.engine(urls[1])
    with engine.begin() as connection:
        connection.exec_driver_sql(exchange_baseline.SCHEMA)
        for session, history in _histories():
            exchange_baseline.add(connection, session, history)
    app = exchange_baseline.make_app(*urls)
    replies = redis.Redis.from_url(urls[0], socket_timeout=120, max_connections=2 * SESSIONS)

    def exchange(session, ask, answer):
        app.send_task("ask", [session, ask, reply_to := uuid.uuid4().hex])
        messages = json.loads(replies.blpop([reply_to], 100)[1])
        app.send_task("answer", [session, answer])
        return messages

    environment = {**clean_environment(), "BASELINE_URLS": json.dumps(urls)}
    with open(rig.folder / "baseline.log", "ab") as log, replies:
        command = ["benchmarks.exchange_baseline"]
        with _process(command, env=environment, stdout=log, stderr=log):
            return _rate(rig, exchange, urls[1])


def _rate(rig, exchange, database_url):
    """Runs two rounds to warm up, and then times the rest."""

    def done():
        with exchange_baseline.engine(database_url).connect() as connection:
            stored = connection.scalar(text("SELECT count(*) FROM messages"))
        return stored // 2 - SESSIONS * HISTORY_EXCHANGES

    def talk(session, lines):
        for ask, answer in lines:
            assert len(exchange(session, ask, answer)) > 2 * HISTORY_EXCHANGES

    chance, sessions, total = random.Random(0), [f"s{n}" for n in range(SESSIONS)], 0
    with ThreadPoolExecutor(SESSIONS) as pool:
        for rounds in (2, ROUNDS):
            scripts = [
                [(workloads.ask(chance), workloads.answer(chance)) for _ in range(rounds)]
                for _ in sessions
            ]
            total += rounds * SESSIONS
            started, cpu, work = time.perf_counter(), _cpu(), _work(rig, database_url)
            list(pool.map(talk, sessions, scripts))
            eventually(lambda total=total: done() == total, 120)
    elapsed, count = time.perf_counter() - started, ROUNDS * SESSIONS
    cpu, work = _cpu() - cpu, _work(rig, database_url) - work
    each = (Counter({name: x / count for name, x in spent.items()}) for spent in (cpu, work))
    return Rate(count / elapsed, *each)


def _cpu():
    """Returns the milliseconds of CPU that this process has used, and each kind that it started."""
    spent = Counter(callers=time.process_time() * 1000)
    for each in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            part = {"redis-server": "Redis", "postgres": "PostgreSQL"}.get(each.name(), "workers")
            spent[part] += sum(each.cpu_times()[:4]) * 1000
    return spent


def _work(rig, database_url):
    with exchange_baseline.engine(database_url).connect() as connection:
        written, stored, transactions = connection.execute(_SQL_WORK).one()
    stats = rig.redis.info("stats")
    return Counter(
        {
            "Redis commands": stats["total_commands_processed"],
            "bytes through Redis": stats["total_net_input_bytes"] + stats["total_net_output_bytes"],
            "SQL transactions": transactions,
            "bytes of WAL": int(written),
            "bytes stored": stored,
        }
    )


def _histories():
    for number in range(SESSIONS):
        yield f"s{number}", workloads.history(random.Random(number), HISTORY_EXCHANGES)


@contextmanager
def _far_away(database_url):
    url = make_url(database_url)
    command = ["benchmarks.delay", str(url.port), str(DELAY_SECONDS)]
    with _process(command, stdout=subprocess.PIPE) as relay:
        yield url.set(port=int(relay.stdout.readline())).render_as_string(hide_password=False)


@contextmanager
def _process(command, **options):
    with subprocess.Popen([sys.executable, "-m", *command], **options) as process:
        try:
            yield process
        finally:
            process.terminate()
