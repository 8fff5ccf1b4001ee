"""Runs jobs in a worker's slots, and sees each attempt to an end."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import structlog

from offturn import tracing
from offturn.errors import OffturnError, Unavailable
from offturn.store import jobs
from offturn.store.database import Contention
from offturn.store.records import Unreadable
from offturn.store.session import Session
from offturn.tasks.jobs import provider_limits
from offturn.tasks.jobs.attempt import Attempt, Superseded
from offturn.tasks.jobs.job_types import JOB_TYPES
from offturn.tasks.jobs.provider_limits import Turns
from offturn.tasks.jobs.retry import next_try
from offturn.tasks.service import Queue, Service
from offturn.tasks.unit_of_work import UnitOfWork

QUICK_SLOTS = 2
_CONNECTIONS = 5  # Of the pool's 10, so that intake and the scheduler never wait for one.
_UNREADABLE_SECONDS = 300  # How long the job of an unreadable session waits for a repair.

log = structlog.get_logger()


class Runner:
    def __init__(self, service: Service) -> None:
        self._service = replace(service, database=service.database.limited_to(_CONNECTIONS))
        self._lock = threading.Lock()
        # Claims take turns on the provider's row anyway, and waiting here holds no connection.
        self._claiming = {queue: threading.Lock() for queue in Queue}
        self._busy: Counter[str] = Counter()
        self._quick_turns = Turns(QUICK_SLOTS)
        self._model_turns = Turns(service.config.concurrency)
        self._running: list[str] = []
        self._stopping = False

    def drain(self, queue: Queue) -> None:
        """Runs the queue's jobs until none may start. This is the Celery task."""
        with self._slot(queue) as granted:
            try:
                while granted and self.run_next(queue):
                    pass
            except (Unavailable, Contention) as error:
                log.warning("job interrupted; it restarts when its lease ends", error=str(error))

    def run_next(self, queue: Queue) -> bool:
        turns = self._quick_turns if queue == Queue.QUICK else self._model_turns
        with self._claiming[queue]:
            claimed = None if self._stopping else provider_limits.claim(self._service, queue, turns)
            if claimed is None:
                return False
            job, probe = claimed
            turns.begin(job.line)
        self._running.append(job.id)
        try:
            _run(Attempt(self._service, job, probe=probe))
        except Superseded:
            # Its row is gone already, unless its session was deleted while unreadable.
            self._service.database.write(lambda tx: jobs.remove(tx, job.id))
        except Unreadable as error:
            log.error("job put off", session=job.session, job=job.id, error=error.message)
            due_at = self._service.clock() + _UNREADABLE_SECONDS
            self._service.database.write(lambda tx: jobs.release(tx, job, due_at=due_at))
        finally:
            self._running.remove(job.id)
            turns.end(job.line)
        return True

    def room(self, queue: Queue) -> int:
        if self._stopping:
            return 0
        if queue == Queue.QUICK:
            return QUICK_SLOTS - self._busy[queue]
        return provider_limits.room(queue, self._busy, self._service.config.concurrency)

    @property
    def is_idle(self) -> bool:
        with self._lock:
            return not self._busy.total()

    def running(self) -> list[str]:
        return self._running.copy()

    def stop(self) -> None:
        """Starts no more jobs. Those under way finish."""
        self._stopping = True

    @contextmanager
    def _slot(self, queue: Queue) -> Iterator[bool]:
        with self._lock:
            granted = self.room(queue) > 0
            self._busy[queue] += granted
        try:
            yield granted
        finally:
            with self._lock:
                self._busy[queue] -= granted


def _run(attempt: Attempt) -> None:
    job, service = attempt.job, attempt.service
    try:
        if job.expired:
            raise _fault("deadline", "The job did not finish by its deadline.")
        # Attempts that kill their worker report nothing, but they count.
        if job.attempts > service.config.job_attempts:
            raise _fault("abandoned", "Each worker that took the job stopped before finishing it.")
        with tracing.span(f"job {job.kind}", parent=job.traceparent, session=job.session):
            JOB_TYPES[job.kind].run(attempt)
    except (Superseded, Unavailable, Contention):
        raise
    except OffturnError as error:
        _fail(attempt, error)
    except Exception as error:
        log.error("job crashed", session=job.session, job=job.id, kind=job.kind, exc_info=error)
        _fail(attempt, OffturnError(f"The job failed with {type(error).__name__}."))


def _fail(attempt: Attempt, error: OffturnError) -> None:
    job = attempt.job
    delay = next_try(attempt.service.config, job.attempts, error)
    cause = {"code": error.code, "message": error.message}

    def record(work: UnitOfWork, session: Session, *, fall_back: bool) -> None:
        # This also proves that no later attempt has taken the job over.
        if not jobs.release(work.tx, job, due_at=work.now + (delay or 0)):
            return
        work.emit(session, "failed", job=job.kind, error=cause, will_retry=delay is not None)
        work.counts["jobs_failed" if delay is None else "jobs_retried"] += 1
        if delay is None:
            failure = jobs.Failure(
                id=job.id, session=job.session, kind=job.kind, error=cause, created_at=work.now
            )
            jobs.add_failure(work.tx, failure)
            if fall_back and (give_up := JOB_TYPES[job.kind].give_up):
                give_up(work, session, error)
            if job.kind in session.jobs and session.jobs[job.kind].id == job.id:
                work.end_job(session, job.kind, refuse)

    def refuse(_: object) -> dict[str, object]:
        raise error

    log.warning("job failed", session=job.session, job=job.id, kind=job.kind, code=error.code)
    try:
        attempt.step(lambda work, session: record(work, session, fall_back=True))
    except (Superseded, Unavailable, Contention):
        raise
    except Exception:
        attempt.peek()  # An unreadable session is not the fallback's fault.
        log.exception("fallback crashed", session=job.session, job=job.id, kind=job.kind)
        attempt.step(lambda work, session: record(work, session, fall_back=False))


def _fault(code: str, message: str) -> OffturnError:
    return OffturnError.from_wire({"code": code, "message": message})
