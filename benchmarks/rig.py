"""Real Redis and PostgreSQL that write to disk, and what the benchmarks share."""

import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import redis

from tests.support.messages import assistant, user
from tests.support.servers import PostgresServer, RedisServer, clean_environment
from tests.support.service import Cluster
from tests.support.waiting import eventually

_VERBS = ["Fix", "Explain", "Speed up", "Review", "Migrate", "Test", "Document", "Debug"]
_THINGS = ["billing export", "login flow", "search index", "image cache", "nightly backup"]


class Rig(ExitStack):
    def __enter__(self):
        super().__enter__()
        self.redis_server = self.enter_context(RedisServer("--appendonly", "yes"))
        self.postgres = self.enter_context(PostgresServer(fsync=True))
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.redis = self.enter_context(redis.Redis.from_url(self.redis_server.url, protocol=2))
        return self

    @contextmanager
    def cluster(self, workers, **settings):
        places = self.redis_server.url, self.postgres.new_database(), self.folder / "workers.log"
        with Cluster(*places, **settings) as cluster:
            cluster.start(workers)
            leases = [f"{cluster.prefix}:lease:{lane}" for lane in range(16)]
            eventually(lambda: len(set(self.redis.mget(leases)) - {None}) == workers)
            time.sleep(1)  # Lets start-up end before anything is timed.
            yield cluster

    @contextmanager
    def baseline(self):
        """A plain Celery worker of two processes. Yields its app."""
        from benchmarks import baseline

        urls = self.redis_server.url, self.postgres.new_database()
        environment = {**clean_environment(), "BASELINE_URLS": json.dumps(urls)}
        command = [sys.executable, "-m", "benchmarks.baseline"]
        with open(self.folder / "baseline.log", "ab") as log:
            worker = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            app = baseline.make_app(*urls)
            with self.listening("baseline:updates:*") as wait_for:
                for event in turns(sessions=20, each=1, tag="warm"):
                    app.send_task("turn", [event])
                wait_for(20)
            yield app
        finally:
            worker.terminate()
            worker.wait()

    @contextmanager
    def listening(self, pattern):
        """Yields a function that waits for so many messages that hold some bytes."""
        with self.redis.pubsub() as pubsub:
            pubsub.psubscribe(pattern)
            pubsub.get_message(timeout=5)

            def wait_for(count, holding=b""):
                while count:
                    message = pubsub.get_message(timeout=120)
                    assert message, f"{count} messages never came"
                    count -= holding in message["data"]

            yield wait_for


def turns(*, sessions, each, tag="s"):
    """Sessions take turns in rotation, so that a session's turns lie far apart in its lane."""
    choose = random.Random(tag).choice
    for turn in range(each):
        for number in range(sessions):
            ask = f"{choose(_VERBS)} the {choose(_THINGS)} of service {number}, step {turn}"
            answer = [assistant("Here is what I found, and what I would try next. " * 6)]
            yield {
                "id": f"e{turn}",
                "type": "turn",
                "session": f"{tag}-{number}",
                "owner": f"{tag}-owner-{number // 4}",
                "messages": [*(answer if turn else []), user(ask)],
            }


def release(wire, events):
    """Puts a whole backlog into empty lanes at one moment, and returns that moment."""
    staging, lanes = wire.redis.pipeline(transaction=False), set()
    for event in events:
        lanes.add(lane := wire.lane(event["session"]))
        staging.xadd(f"staged:{lane}", {"event": json.dumps(event)})
    staging.execute()
    moving = wire.redis.pipeline()
    for lane in lanes:
        moving.rename(f"staged:{lane}", f"{wire.prefix}:events:{lane}")
    started = time.perf_counter()
    moving.execute()
    return started


def report(measure, ours, baseline, *, unit, target):
    """`ours` and `baseline` are each a label and a figure."""
    figures = ", ".join(f"{label} {value:,.1f} {unit}" for label, value in (ours, baseline))
    print(
        f"  {measure}: {figures}; ratio {ours[1] / baseline[1]:.2f} (target {target})", flush=True
    )
