"""One worker: Celery's thread pool for jobs, beside threads for intake and the scheduler."""

import os
import socket
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self

import structlog
from redis import RedisError

from offturn import models
from offturn.errors import Unavailable
from offturn.store.database import Contention
from offturn.tasks.celery_app import Broker
from offturn.tasks.config import Config
from offturn.tasks.intake.lanes import Lanes, WorkerInfo, agree_on_count
from offturn.tasks.intake.poison_events import PULSE_SECONDS, InFlight
from offturn.tasks.intake.reader import APPLY_THREADS, Intake
from offturn.tasks.jobs import scheduler
from offturn.tasks.jobs.runner import QUICK_SLOTS, Runner
from offturn.tasks.operations.manual_retry import drop_needless_failures
from offturn.tasks.service import Queue, Service
from offturn.tasks.tenants import tokens

_SPARE_THREADS = 2  # To turn a call away at once when every slot is taken.
_PAUSE_SECONDS = 0.5
_TOUCH_SECONDS = 1
_CACHE_SECONDS = 900
_REVIEW_SECONDS = 2
_MOST_UNANSWERED_TICKS = 4
_EMPTYING_SECONDS = 120

log = structlog.get_logger()


class Worker:
    """Runs from entering to leaving, and leaves only when the jobs under way have finished."""

    def __init__(self, service: Service, broker: Broker) -> None:
        self._service, self._runner = service, Runner(service)
        self.info = WorkerInfo(
            name=f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:4]}",
            concurrency=service.config.concurrency,
            models=[queue.value for queue in service.models],
        )
        self._lanes = Lanes(service.redis, service.keys, service.config, self.info)
        self._in_flight = InFlight(service.redis, service.keys, self.info.name)
        self._started = service.clock()
        self._reviewed_at = 0.0
        self._stopping, self._drained = threading.Event(), threading.Event()
        self._unanswered: Counter[Queue] = Counter()
        threads = service.config.concurrency + QUICK_SLOTS + _SPARE_THREADS
        self._celery = broker.consumer(self._answer_call, name=self.info.name, threads=threads)

    def __enter__(self) -> Self:
        service = self._service
        service.database.migrate()
        models.load()
        tokens.refresh(service)
        agree_on_count(service.redis, service.keys, service.config)
        service.relay.check_for_earlier_loss(started=self._started)
        self._lanes.renew()
        self._keep_in_touch()
        self._consumer = _start("celery", self._celery.start)
        self._pulse = _repeat("pulse", self._in_flight.pulse, PULSE_SECONDS, until=self._drained)
        intake = Intake(service, self._lanes, self._in_flight)
        self._intake = [
            _repeat("intake", step, 0, until=self._stopping)
            for step in (intake.read, *[intake.apply] * APPLY_THREADS)
        ]
        self._touch = _repeat("cluster", self._keep_in_touch, _TOUCH_SECONDS, until=self._stopping)
        self._review = _repeat(
            "failures", self._review_failures, _REVIEW_SECONDS, until=self._stopping
        )
        self._periodic = _repeat(
            "periodic tasks",
            self._run_periodic_tasks,
            scheduler.PERIOD_SECONDS,
            until=self._stopping,
        )
        self._scheduler = _repeat(
            "scheduler", self._tick, scheduler.TICK_SECONDS, until=self._drained
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._runner.stop()
        for thread in self._intake:
            thread.join()
        with suppress(RedisError):
            self._in_flight.let_go(range(self._service.config.lanes))
            self._lanes.leave()
        while not self._runner.is_idle:
            time.sleep(0.02)
        self._drained.set()
        self._scheduler.join()
        self._pulse.join()
        self._periodic.join()
        self._touch.join()
        self._review.join()
        with suppress(Unavailable):
            self._service.relay.confirm()
        # No job is running, and a lost call costs nothing, so Celery need not be waited for.
        _start("celery-stop", self._celery.stop)

    @property
    def is_alive(self) -> bool:
        return all(each.is_alive() for each in (self._consumer, *self._intake, self._scheduler))

    def empty_lanes(self) -> None:
        """Turns senders away and applies what they have sent, for a Redis that is about to stop."""
        deadline = time.monotonic() + _EMPTYING_SECONDS
        self._lanes.close_to_senders()
        while not self._lanes.are_empty():
            if time.monotonic() >= deadline:
                log.error("stopping with events that could not be applied; they are lost")
                return
            time.sleep(0.05)

    def _answer_call(self, queue: Queue) -> None:
        self._unanswered[queue] = 0
        self._runner.drain(queue)

    def _tick(self) -> None:
        """Runs the scheduler, and starts its jobs itself while Celery does not deliver the calls.

        Celery can take a minute to notice that its Redis has died without closing the connection.
        """
        for queue, count in scheduler.tick(self._service, self._runner).items():
            self._unanswered[queue] += 1
            if self._unanswered[queue] > _MOST_UNANSWERED_TICKS:
                for _ in range(count):
                    _start("job", partial(self._runner.drain, queue))

    def _keep_in_touch(self) -> None:
        service = self._service
        service.cluster.refresh()
        service.cluster.report(
            self.info.name,
            config=service.config.model_dump(include=set(Config.model_fields) - {"concurrency"}),
            defaults=service.defaults.model_dump(mode="json"),
        )
        service.relay.check_for_loss()

    def _review_failures(self) -> None:
        # The reviews overlap, since a change commits a little later than the time that it bears.
        now = self._service.clock()
        drop_needless_failures(self._service, since=self._reviewed_at - _REVIEW_SECONDS)
        self._reviewed_at = now

    def _run_periodic_tasks(self) -> None:
        # A copy of a session that another worker has erased is never served, but holds its text.
        self._service.histories.drop_older_than(_CACHE_SECONDS)
        if scheduler.claim_periodic_tasks(self._service):
            for _ in scheduler.periodic_tasks(self._service):
                if self._stopping.is_set():
                    return


def _start(name: str, target: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=target, name=name, daemon=True)
    thread.start()
    return thread


def _repeat(
    name: str, step: Callable[[], object], every: float, *, until: threading.Event
) -> threading.Thread:
    """Repeats a step through outages, and logs each outage once."""

    def loop() -> None:
        trouble: type[Exception] | None = None
        while not until.is_set():
            before, trouble = trouble, None
            try:
                step()
            except (RedisError, Unavailable, Contention) as error:
                trouble = type(error)
                if trouble is not before:
                    log.warning("waiting out a fault", part=name, error=str(error))
            except Exception as error:
                trouble = type(error)
                if trouble is not before:
                    log.exception("crashed; trying again", part=name)
            if before and not trouble:
                log.info("recovered", part=name)
            if pause := max(every, _PAUSE_SECONDS if trouble else 0):
                until.wait(pause)

    return _start(name, loop)
