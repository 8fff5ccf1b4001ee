"""One transaction's work on sessions, and the effects that follow its commit."""

import pickle
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import structlog
from msgspec import structs
from redis import RedisError

from offturn import tracing
from offturn.errors import NotFound, OffturnError, Overloaded
from offturn.jsonio import Json, dumps
from offturn.settings import SessionSettings
from offturn.store import erasure, idempotency, jobs, tenants, updates
from offturn.store.session import PendingJob, Session, Waiter
from offturn.store.tenants import Tenant
from offturn.store.transaction import Transaction
from offturn.store.updates import OutboxBatch, Update
from offturn.tasks import replies
from offturn.tasks.intake.relay import RESEND_SECONDS
from offturn.tasks.providers.base import sendable
from offturn.tasks.service import Queue, Service, layered
from offturn.tasks.tenants import tokens
from offturn.tasks.tenants.namespaces import OtherTenant, plain_reply
from offturn.tenancy import DEFAULT_TENANT, plain, tenant_of
from offturn.wire.events import Event, SessionEvent

T = TypeVar("T")
E = TypeVar("E")
Answer = Callable[[Json], Json]
"""Gives the reply to a waiting event from its fields, or raises an OffturnError to refuse it."""

log = structlog.get_logger()
_MOST_WAITERS = 32
_FAIR_SECONDS = 1.0


class RefusedLate(Exception):
    """A handler refused its event after changing something, so the transaction must roll back."""

    def __init__(self, error: OffturnError) -> None:
        self.error = error


class UnitOfWork:
    def __init__(self, service: Service, tx: Transaction) -> None:
        self.service, self.config, self.tx = service, service.config, tx
        self.now = service.clock()
        self.counts: Counter[str] = Counter()
        self.outbox_batch: OutboxBatch | None = None
        self.removes_text = False
        self.changes_tenants = False
        self.tenant: str | None = None
        """The tenant that the current event or job is for. None is the default tenant."""
        self.tenants: dict[str, Tenant | None] = {}
        """The tenants' records that have been looked up, with None for an unknown name."""
        self._is_confined = False
        self._within_budget: dict[str, bool] = {}
        self._updates: list[Update] = []
        self._late_replies: list[tuple[str, str]] = []
        self._published: dict[str, int] = {}
        self._started: dict[str, jobs.Job] = {}
        self._sessions_before: dict[str, bytes | None] | None = None
        self._handed_out: set[str] = set()

    def act_for(self, tenant: str | None) -> None:
        """Confines the work that follows to one tenant's sessions."""
        self.tenant, self._is_confined = tenant, True

    def tenant_record(self, name: str | None) -> Tenant | None:
        if name is None:
            return None
        if name not in self.tenants:
            self.note_tenants([name], *self.tx.fetch(tenants.lookup([name])))
        return self.tenants[name]

    def note_tenants(self, names: Collection[str], rows: Iterable[Json]) -> None:
        """Takes the rows that a look-up of these tenants has found."""
        found = tenants.from_rows(rows)
        self.tenants |= {name: found.get(name) for name in names}
        self.service.tenants.note(found)

    def session(self, id: str, *, unreadable_too: bool = False) -> Session:
        """Returns the session, locked. If it is not `live`, it has not begun or was deleted.

        It raises `Unreadable` for a session whose state is damaged. Only code that deletes the
        session, or reports on it, asks for `unreadable_too`.
        """
        if self._is_confined and tenant_of(id) != self.tenant:
            raise OtherTenant
        if id not in self.tx.sessions:
            self.tx.lock([id], now=self.now)
        session = self.tx.sessions[id]
        if session.damage and not unreadable_too:
            session.check_readable()
        if self._sessions_before is not None and id not in self._sessions_before:
            # Until a handler has had it, the stored row shows what the session was.
            self._sessions_before[id] = _snapshot(session) if id in self._handed_out else None
            self._handed_out.add(id)
        return session

    def existing(self, id: str, *, unreadable_too: bool = False) -> Session:
        session = self.session(id, unreadable_too=unreadable_too)
        if not session.live:
            raise NotFound("There is no such session.")
        return session

    def all_or_nothing(self, handler: Callable[["UnitOfWork", E], T], event: E) -> T:
        """Runs a handler, and raises `RefusedLate` if it refuses after changing something.

        A savepoint for each event would cost a round trip, so this only notices the change.
        """
        before: dict[str, bytes | None] = {}
        self._sessions_before, writes = before, self.tx.writes
        try:
            return handler(self, event)
        except OffturnError as error:
            changed = (self._differs(id, was) for id, was in before.items())
            if self.tx.writes != writes or any(changed):
                raise RefusedLate(error) from None
            raise
        finally:
            self._sessions_before = None

    def settings(self, session: Session) -> SessionSettings:
        if not session.settings and self._is_confined and self.tenant is None:
            return self.service.defaults  # The usual case, which a turn meets several times.
        return layered(self.defaults(session), session.settings)

    def defaults(self, session: Session) -> SessionSettings:
        """Returns the settings that apply where the session has none of its own."""
        return self.service.defaults_of(self.tenant_record(session.tenant))

    def has_model(self, queue: Queue) -> bool:
        """Whether the current tenant's jobs of this queue can call a model."""
        tenant = self.tenant and self.tenant_record(self.tenant)
        if not tenant:
            return self.service.has_model(queue)
        if tenant.name not in self._within_budget:
            self._within_budget[tenant.name] = tenants.is_within_budget(self.tx, tenant, self.now)
        has_provider = tenant.provider is not None or self.service.has_model(queue)
        return has_provider and self._within_budget[tenant.name]

    def emit(self, session: Session, type: str, **fields: Any) -> None:
        """Adds an update, which is published once the transaction has committed."""
        if session.seq < (published := self._published_seq(session)):
            # The store was restored from a backup. Subscribers would drop a number that they have
            # seen, and the one that is left out here tells them of the gap.
            session.seq = published + 1
        session.seq += 1
        body = {"type": type, "session": plain(session.id), "seq": session.seq, **fields}
        if session.route is not None:
            body["route"] = session.route
        update = Update(session.id, session.seq, type, dumps(body))
        updates.add(self.tx, update, now=self.now)
        self._updates.append(update)

    def erase_unsent(self, session: Session, *, starts: tuple[str, ...] = ("",)) -> None:
        """Takes the text out of this transaction's updates for a session that it deletes."""
        self._updates = [
            Update.erased(session.id, each.seq)
            if each.session == session.id and each.body.startswith(starts)
            else each
            for each in self._updates
        ]

    def erase_titles(self, session: Session) -> None:
        """Erases the updates that hold a title. In Redis, `messages.erased` does that."""
        updates.erase_titles(self.tx, session.id)
        self.erase_unsent(session, starts=updates.TITLE_STARTS)

    def start_job(self, session: Session, kind: str, queue: Queue, *, delay: float = 0) -> None:
        """Starts a job. It supersedes a pending one of its kind and inherits that one's waiters."""
        earlier = session.jobs.get(kind)
        if earlier:
            self._remove(earlier.id)
        job = jobs.Job(
            id=uuid.uuid4().hex,
            session=session.id,
            owner=session.owner,
            kind=kind,
            queue=queue,
            gate=self._gate(session, queue),
            traceparent=tracing.headers().get("traceparent"),
            due_at=self.now + delay,
            fair_at=self.now,
            created_at=self.now,
        )
        self._started[job.id] = job
        session.jobs[kind] = (
            structs.replace(earlier, id=job.id) if earlier else PendingJob(id=job.id)
        )

    def check_room(self, session: Session, kind: str) -> None:
        """Refuses an event that would wait for a job, if too many wait for it already."""
        if kind in session.jobs and len(session.jobs[kind].waiters) >= _MOST_WAITERS:
            raise Overloaded(f"{_MOST_WAITERS} events already wait for this session's {kind} job.")

    def wait_for(self, session: Session, kind: str, event: Event, *, deadline: bool) -> None:
        """Leaves the event's reply to the pending job. With a deadline, its fallback may answer."""
        pending = session.jobs[kind]
        fields = event.model_dump(include=set(type(event).model_fields) - {"route", "reply_to"})
        reply_to = [event.reply_to] if event.reply_to else []
        pending.waiters.append(Waiter(event=fields, is_change=event.changes, tokens=reply_to))
        if deadline and pending.deadline is None:
            pending.deadline = self.now + self.config.reply_deadline_seconds
            if pending.id not in self._started:
                jobs.set_deadline(self.tx, pending.id, pending.deadline)

    def wait_again(self, session: Session, event: SessionEvent) -> None:
        """Lets the repeat of a waiting event hear the same answer."""
        for waiter in (each for pending in session.jobs.values() for each in pending.waiters):
            is_new = event.reply_to not in (*waiter.tokens, *waiter.repeat_tokens)
            if waiter.event["id"] == event.id and event.reply_to and is_new:
                waiter.repeat_tokens = [*waiter.repeat_tokens, event.reply_to][-_MOST_WAITERS:]

    def end_job(self, session: Session, kind: str, answer: Answer | None = None) -> bool:
        """Finishes or cancels the pending job of a kind, if any, and answers its waiters."""
        pending = session.jobs.pop(kind, None)
        if pending is None:
            return False
        self._remove(pending.id)
        for waiter in pending.waiters:
            self._answer(session, waiter, answer)
        return True

    def seal(self) -> None:
        """Stores the new jobs and what is to be sent, as the transaction's last step."""
        for queue in {job.queue for job in self._started.values()}:
            self._line_up(queue, [job for job in self._started.values() if job.queue == queue])
        if self._updates or self._late_replies:
            self.outbox_batch = OutboxBatch(uuid.uuid4().hex, self._updates, self._late_replies)
            updates.post(self.tx, self.outbox_batch, due_at=self.service.clock() + RESEND_SECONDS)

    def after_commit(self) -> None:
        """Does what the replies promise but a transaction cannot do. It precedes them."""
        if self.changes_tenants:
            tokens.refresh(self.service)
        if self.removes_text:
            erasure.purge_files(self.service.database)

    def wake_workers(self) -> None:
        due = Counter(job.queue for job in self._started.values() if job.due_at <= self.now)
        for queue, count in due.items():
            self.service.wake(Queue(queue), count)

    def _differs(self, id: str, snapshot: bytes | None) -> bool:
        session, row = self.tx.sessions[id], self.tx.row_when_locked(id)
        if snapshot is not None:
            return _snapshot(session) != snapshot
        blank = Session(id=id, created_at=self.now, updated_at=self.now)
        return session != (blank if row is None else Session.from_row(row))

    def _published_seq(self, session: Session) -> int:
        if session.id not in self._published:
            unknown = self.tx.sessions.keys() - self._published.keys() | {session.id}
            self._published |= dict.fromkeys(unknown, 0)
            with suppress(RedisError):  # A job's result must be stored even while Redis is away.
                self._published |= self.service.relay.published_seqs(list(unknown))
        return self._published[session.id]

    def _answer(self, session: Session, waiter: Waiter, answer: Answer | None) -> None:
        key = idempotency.key(session.id, waiter.event["id"])
        try:
            fields = plain_reply(answer(waiter.event), session.tenant) if answer else {}
        except OffturnError as error:
            reply = to_repeats = replies.refusal(error.to_wire())
            if waiter.is_change:
                idempotency.forget(self.tx, key)
        else:
            reply = to_repeats = replies.success(fields)
            if waiter.is_change:
                to_repeats = replies.success({**fields, "repeat": True})
                stored = replies.to_stored(fields, token=next(iter(waiter.tokens), None))
                idempotency.answer(self.tx, key, stored)
        self._late_replies += [(token, reply) for token in waiter.tokens]
        self._late_replies += [(token, to_repeats) for token in waiter.repeat_tokens]

    def _gate(self, session: Session, queue: Queue) -> str | None:
        """Names the tenant and the model that a job is for, unless they are the usual ones."""
        model = ""
        if queue != Queue.QUICK:
            settings = self.settings(session)
            model = settings.title_model if queue == Queue.TITLES else settings.summary_model
        if session.tenant is None and model in ("", self.service.defaults.title_model):
            return None
        return f"{session.tenant or DEFAULT_TENANT}/{sendable(model)}"

    def _line_up(self, queue: str, new: list[jobs.Job]) -> None:
        """Spaces each owner's jobs out in line, so that a flood lets others' jobs in between."""
        places = jobs.last_places(self.tx, queue, {job.owner for job in new if job.owner})
        for job in new:
            place = self.now
            if job.owner:
                place = places[job.owner] = max(place, places[job.owner] + _FAIR_SECONDS)
            deadline = self.tx.sessions[job.session].jobs[job.kind].deadline
            jobs.add(self.tx, replace(job, fair_at=place, deadline=deadline))

    def _remove(self, job_id: str) -> None:
        if self._started.pop(job_id, None) is None:
            jobs.remove(self.tx, job_id)


def commit(service: Service, change: Callable[[UnitOfWork], T]) -> tuple[UnitOfWork, T]:
    """Commits `change`, which may be run more than once. The caller sends the effects."""

    def run(tx: Transaction) -> tuple[UnitOfWork, T]:
        work = UnitOfWork(service, tx)
        result = change(work)
        work.seal()
        return work, result

    return service.database.write(run)


def transact(service: Service, change: Callable[[UnitOfWork], T]) -> T:
    """Commits `change` and sends its effects. If Redis is away, the scheduler sends them."""
    work, result = commit(service, change)
    try:
        work.after_commit()
        service.relay.send(work.outbox_batch, counts=work.counts)
    except RedisError as error:
        log.warning("updates left in the outbox", error=str(error))
    work.wake_workers()
    return result


def _snapshot(session: Session) -> bytes:
    """Returns a deep copy to compare with. Pickling is the quickest, and none is ever loaded."""
    return pickle.dumps(structs.astuple(session))
