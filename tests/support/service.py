"""Three ways to run the service in a test. `tests/conftest.py` offers each as a fixture."""

import json
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from dataclasses import replace

from offturn.keys import Keys
from offturn.settings import SessionSettings
from offturn.tasks.intake.lanes import Lanes, WorkerInfo, live_workers
from offturn.tasks.intake.poison_events import InFlight
from offturn.tasks.intake.reader import Intake
from offturn.tasks.jobs import scheduler
from offturn.tasks.jobs.runner import Runner
from offturn.tasks.service import Queue
from offturn.workers.embedded import embedded
from offturn.workers.settings import Settings
from offturn.workers.wiring import wire
from tests.support.servers import clean_environment
from tests.support.waiting import eventually
from tests.support.wire import Wire


def make_settings(model=None, **settings):
    """`model` is a Provider. Retries are quick unless a test says otherwise."""
    if model is not None:
        settings = {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": model.url, **settings}
    return Settings(**{"retry_seconds": 0.02, **settings})


def new_prefix():
    return f"test-{uuid.uuid4().hex[:12]}"


class Manual(ExitStack):
    """The service with no threads: the test decides when jobs run and what time it is.

    `wire.reply` and `wire.ask` apply whatever is in the lanes first.
    """

    def __init__(self, redis_url, database_url, *, model=None, defaults=None, **settings):
        super().__init__()
        settings = {"prefix": new_prefix(), **settings}
        self.settings = make_settings(
            model, redis_url=redis_url, database_url=database_url, **settings
        )
        service, _ = self.enter_context(wire(self.settings, in_process=True))
        self.ahead = 0.0
        self.service = replace(
            service,
            defaults=SessionSettings(**defaults or {}),
            wake=lambda queue, count: None,
            clock=lambda: time.time() + self.ahead,
        )
        self.service.database.migrate()
        info = WorkerInfo(name="manual", concurrency=1, models=[*service.models])
        self.lanes = Lanes(service.redis, service.keys, service.config, info)
        self.in_flight = InFlight(service.redis, service.keys, info.name)
        service.redis.set(service.keys.lanes, service.config.lanes, nx=True)
        self.runner = Runner(self.service)
        self.wire = Wire(redis_url, self.settings.prefix, pump=self.take_in)
        self.callback(self.wire.redis.close)

    def take_in(self):
        intake = Intake(self.service, self.lanes, self.in_flight)
        while intake.read(wait=False):
            while intake.apply(wait=0):
                pass

    def run_job(self, queue):
        """Runs the queue's next due job, and says whether there was one."""
        return self.runner.run_next(Queue(queue))

    def run_jobs(self):
        self.take_in()
        while any(self.run_job(queue) for queue in Queue):
            pass

    def advance(self, seconds):
        """Moves the clock on and runs the scheduler, which enforces deadlines."""
        self.ahead += seconds
        scheduler.tick(self.service, self.runner)


class Running(ExitStack):
    """A worker in this process. With no URLs it is embedded mode."""

    def __init__(self, *, model=None, **settings):
        super().__init__()
        running = self.enter_context(embedded(make_settings(model, **settings)))
        self.address, self.service = running.address, running.service
        self.url, self.prefix = self.address.redis_url, self.address.prefix
        self.wire = Wire(self.url, self.prefix)
        self.callback(self.wire.redis.close)
        self.environment = {
            **clean_environment(),
            "OFFTURN_REDIS_URL": self.url,
            "OFFTURN_DATABASE_URL": self.address.database_url,
            "OFFTURN_PREFIX": self.prefix,
        }


class Cluster(ExitStack):
    """Real `offturn worker` processes. Settings become OFFTURN_ variables."""

    command = (sys.executable, "-m", "offturn", "worker")

    def __init__(self, redis_url, database_url, log, *, model=None, **settings):
        super().__init__()
        settings = {"prefix": new_prefix(), **settings}
        settings |= {"redis_url": redis_url, "database_url": database_url}
        self.url, self.prefix, self.log, self.workers = redis_url, settings["prefix"], log, []
        self.environment = clean_environment()
        self.environment |= {f"OFFTURN_{k.upper()}": str(v) for k, v in settings.items()}
        if model is not None:
            self.environment |= {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": model.url}
        self.wire = Wire(redis_url, self.prefix)
        self.callback(self.wire.redis.close)

    def status(self):
        command = [sys.executable, "-m", "offturn", "status", "--json"]
        return json.loads(subprocess.check_output(command, env=self.environment))

    def spawn(self):
        with open(self.log, "ab") as log:
            process = subprocess.Popen(self.command, env=self.environment, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        self.workers.append(process)
        return process

    def start(self, count=1):
        """Starts workers at the same moment, and waits until they have all joined."""
        started = [self.spawn() for _ in range(count)]

        def joined():
            assert all(each.poll() is None for each in started), self.log.read_text()
            names = [each.name for each in live_workers(self.wire.redis, Keys(self.prefix))]
            return all(any(f"-{each.pid}-" in name for name in names) for each in started)

        eventually(joined, timeout=300, interval=0.1)
        return started
