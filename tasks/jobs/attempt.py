"""One attempt at a job, as the job's own code sees it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from offturn.errors import OffturnError
from offturn.prompt import Prompt
from offturn.store import sessions
from offturn.store.jobs import Job
from offturn.store.session import Session
from offturn.tasks.costs import record_own_call
from offturn.tasks.jobs import provider_limits
from offturn.tasks.providers.base import Completion, ModelError
from offturn.tasks.service import Queue, Service
from offturn.tasks.unit_of_work import UnitOfWork, transact
from offturn.titles.settings import Thinking

T = TypeVar("T")


class Superseded(Exception):
    """The job has been finished, cancelled or replaced, so this attempt has nothing left to do."""


class Attempt:
    def __init__(self, service: Service, job: Job, *, probe: bool = False) -> None:
        self.service, self.job = service, job
        self.spent: Counter[str] = Counter()
        """This attempt's `model_calls`, `input_tokens` and `output_tokens`."""
        self._recorded: Counter[str] = Counter()
        self._unbilled: list[tuple[str, Completion | ModelError]] = []
        """The model and the outcome of each call that no step has billed yet."""
        self._probe = probe

    def peek(self) -> Session:
        """Returns the session without locking it, if the job is still pending."""
        with self.service.database.read() as tx:
            session = sessions.peek(tx, self.job.session)
        if session is None or not self._is_pending(session):
            raise Superseded
        return session

    def step(self, change: Callable[[UnitOfWork, Session], T]) -> T:
        """Runs `change` in a transaction that holds the session, if the job is still pending.

        `change` may run more than once. The last step must end or restart the job.
        """
        job, unrecorded = self.job, self.spent - self._recorded

        def guarded(work: UnitOfWork) -> tuple[T] | None:
            session = work.session(job.session)
            # The calls were paid for, whether or not their result is wanted.
            work.counts.update(unrecorded)
            if not session.live or session.created_at <= job.created_at:
                for name, amount in unrecorded.items():
                    setattr(session, name, getattr(session, name) + amount)
            for model, used in self._unbilled:
                tokens = {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens}
                record_own_call(work, session, job, model=model, **tokens)
            if not self._is_pending(session):
                return None
            return (change(work, session),)

        result = transact(self.service, guarded)
        self._recorded += unrecorded
        self._unbilled.clear()
        if result is None:
            raise Superseded
        return result[0]

    def call(self, prompt: Prompt, *, model: str, thinking: Thinking, timeout: float) -> str:
        """Asks the model of the job's queue, outside any transaction. Raises ModelError."""
        provider = self.service.models.get(Queue(self.job.queue))
        if provider is None:
            raise ModelError("The worker that took the job has no model.", code="no_model")
        started = self.service.clock()
        self.spent["model_calls"] += 1
        try:
            answer = provider.complete(prompt, model=model, thinking=thinking, timeout=timeout)
        except ModelError as error:
            self.spent.update(input_tokens=error.input_tokens, output_tokens=error.output_tokens)
            self._unbilled.append((model, error))
            self._report(provider.provider, started, error)
            raise
        self.spent.update(input_tokens=answer.input_tokens, output_tokens=answer.output_tokens)
        self._unbilled.append((model, answer))
        self._report(provider.provider, started, None)
        return answer.text

    def _is_pending(self, session: Session) -> bool:
        session.check_readable()
        pending = session.jobs.get(self.job.kind)
        return pending is not None and pending.id == self.job.id

    def _report(self, provider: str, started: float, error: ModelError | None) -> None:
        if error and error.outage:
            provider_limits.trip(self.service, provider, error, started=started)
        elif self._probe and not (error and error.passing):
            provider_limits.reopen(self.service, provider, started=started)


@dataclass(frozen=True, kw_only=True)
class JobType:
    name: str
    run: Callable[[Attempt], None]
    """Loads in one step, computes or calls outside, and commits in another."""
    give_up: Callable[[UnitOfWork, Session, OffturnError], None] | None = None
    """Ends the job with its fallback: at its deadline, or when it is not to be tried again.

    Without one, the job ends and its waiters get the error.
    """
    retry: Callable[[UnitOfWork, Session], None] | None = None
    """Starts the work again at an operator's request, if it is still wanted."""
