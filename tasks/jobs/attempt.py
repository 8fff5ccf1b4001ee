"""One attempt at a job, as the job's own code sees it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from offturn import tracing
from offturn.errors import OffturnError
from offturn.prompt import Prompt
from offturn.store import sessions, tenants
from offturn.store.jobs import Job
from offturn.store.session import Session
from offturn.store.tenants import Tenant
from offturn.store.transaction import Transaction
from offturn.tasks.costs import record_own_call
from offturn.tasks.jobs import provider_limits
from offturn.tasks.providers.base import Completion, Model, ModelError
from offturn.tasks.service import Queue, Service
from offturn.tasks.tenants.cache import check_priced
from offturn.tasks.unit_of_work import UnitOfWork, transact
from offturn.tenancy import tenant_of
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
            self._tenant(tx)
        if session is None or not self._is_pending(session):
            raise Superseded
        return session

    def step(self, change: Callable[[UnitOfWork, Session], T]) -> T:
        """Runs `change` in a transaction that holds the session, if the job is still pending.

        `change` may run more than once. The last step must end or restart the job.
        """
        job, unrecorded = self.job, self.spent - self._recorded

        def guarded(work: UnitOfWork) -> tuple[T] | None:
            work.act_for(tenant_of(job.session))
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
        provider = self._provider(model)
        started = self.service.clock()
        self.spent["model_calls"] += 1
        try:
            with tracing.model_call(provider.provider, model, self.job.session) as span:
                answer = provider.complete(prompt, model=model, thinking=thinking, timeout=timeout)
                span.set_attribute("gen_ai.usage.input_tokens", answer.input_tokens)
                span.set_attribute("gen_ai.usage.output_tokens", answer.output_tokens)
        except ModelError as error:
            self.spent.update(input_tokens=error.input_tokens, output_tokens=error.output_tokens)
            self._unbilled.append((model, error))
            self._report(provider.provider, started, error)
            raise
        self.spent.update(input_tokens=answer.input_tokens, output_tokens=answer.output_tokens)
        self._unbilled.append((model, answer))
        self._report(provider.provider, started, None)
        return answer.text

    def _tenant(self, tx: Transaction) -> Tenant | None:
        """Reads the job's tenant, and keeps it for `Service.settings`."""
        name = tenant_of(self.job.session)
        tenant = None if name is None else tenants.find(tx, name)
        if tenant:
            self.service.tenants.note({tenant.name: tenant})
        return tenant

    def _provider(self, model: str) -> Model:
        """Returns the tenant's own provider or else the deployment's, if the budget allows."""
        service = self.service
        if tenant_of(self.job.session) is not None:
            with service.database.read() as tx:
                tenant = self._tenant(tx)
                if tenant is None or tenant.removing:
                    raise ModelError("The tenant has been removed.", code="no_model")
                if not tenants.is_within_budget(tx, tenant, service.clock()):
                    raise ModelError("The tenant's monthly budget is spent.", code="over_budget")
            if tenant.monthly_budget is not None:
                check_priced(service.config, model)
            if tenant.provider:
                return service.tenants.model(tenant, service.config.secret_key)
        if provider := service.models.get(Queue(self.job.queue)):
            return provider
        raise ModelError("The worker that took the job has no model.", code="no_model")

    def _is_pending(self, session: Session) -> bool:
        session.check_readable()
        pending = session.jobs.get(self.job.kind)
        return pending is not None and pending.id == self.job.id

    def _report(self, provider: str, started: float, error: ModelError | None) -> None:
        gate = self.job.gate or provider
        if error and error.outage:
            provider_limits.trip(self.service, gate, error, started=started)
        elif error and not error.input_tokens and error.code != "refused":
            provider_limits.note_failure(self.service, gate, error)
        elif self._probe and not (error and error.passing):
            provider_limits.reopen(self.service, gate, started=started)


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
