"""Jobs with their leases, failed jobs, and the cluster's back-off from model providers."""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Executable,
    Select,
    bindparam,
    delete,
    false,
    func,
    select,
    true,
    tuple_,
    update,
)

from offturn.jsonio import Json, dumps
from offturn.store.tables import failures, jobs, provider_states, sessions
from offturn.store.transaction import Transaction
from offturn.tenancy import DEFAULT_TENANT

_j, _f = jobs.c, failures.c
_NOW: BindParameter[float] = bindparam("now")
_IN_QUEUE = _j.queue == bindparam("line")


def _due_at_gate(gate: ColumnElement[bool]) -> Select[str]:
    return select(_j.id).where(_IN_QUEUE, gate, _j.due_at <= _NOW).order_by(_j.gate, _j.fair_at)


def _claim_of(due: Select[str]) -> Executable:
    first = due.limit(1).with_for_update(skip_locked=True).scalar_subquery()
    taken = update(jobs).where(_j.id == first)
    taken = taken.values(running=True, due_at=bindparam("until"), attempts=_j.attempts + 1)
    return taken.returning(jobs)


def _gates_with_due_jobs() -> Executable:
    """Steps through the index from gate to gate, so the length of a line costs nothing."""
    lowest = select(func.min(_j.gate).label("name")).where(_IN_QUEUE)
    names = lowest.cte(recursive=True)
    following = lowest.where(_j.gate > names.c.name).correlate(names).scalar_subquery()
    names = names.union_all(select(following).where(names.c.name.is_not(None)))
    # The walk ends with a null, which stands for the gate that has no name.
    named = _due_at_gate(_j.gate == names.c.name).order_by(None).exists()
    unnamed = _due_at_gate(_j.gate.is_(None)).order_by(None).exists()
    return select(names.c.name).where(named | (names.c.name.is_(None) & unnamed))


# Each of these two pairs has the statement for the unnamed gate, and then the one for any other.
_DUE = _due_at_gate(_j.gate.is_(None)), _due_at_gate(_j.gate == bindparam("at_gate"))
_CLAIM = tuple(map(_claim_of, _DUE))
_DUE_GATES = _gates_with_due_jobs()
_REMOVE = delete(jobs).where(_j.id == bindparam("job"))
_RUNNING = (
    select(_j.queue, _j.gate, func.count())
    .where(_j.running == true(), _j.due_at > _NOW)
    .group_by(_j.queue, _j.gate)
)
_PROVIDERS = select(provider_states)
_PROVIDER = (
    select(provider_states).where(provider_states.c.provider == bindparam("name")).with_for_update()
)


class Line(NamedTuple):
    """The jobs of one queue that wait at one gate. A gate's name is `TENANT/MODEL`."""

    queue: str
    gate: str | None = None

    @property
    def tenant(self) -> str | None:
        name = (self.gate or DEFAULT_TENANT).partition("/")[0]
        return None if name == DEFAULT_TENANT else name


@dataclass(frozen=True, kw_only=True)
class Job:
    id: str
    session: str
    owner: str | None
    kind: str
    queue: str
    due_at: float
    fair_at: float
    created_at: float
    deadline: float | None = None
    attempts: int = 0
    running: bool = False
    expired: bool = False
    traceparent: str | None = None
    gate: str | None = None

    @property
    def line(self) -> Line:
        return Line(self.queue, self.gate)


@dataclass(frozen=True, kw_only=True)
class Failure:
    id: str
    session: str
    kind: str
    error: Json
    created_at: float


@dataclass(frozen=True, kw_only=True)
class ProviderState:
    provider: str
    outages: int = 0
    """How many times in a row the provider has been found down or over its limit."""
    tripped_at: float = 0
    paused_until: float = 0
    cause: str | None = None
    """What the last failed call reported."""


@dataclass(frozen=True, kw_only=True)
class DueJobs:
    """The jobs of one queue that could start now."""

    waiting: int
    oldest_due_at: float


def add(tx: Transaction, job: Job) -> None:
    tx.add(jobs, vars(job))


def remove(tx: Transaction, id: str) -> None:
    tx.execute(_REMOVE, jobs, job=id)


def last_places(tx: Transaction, queue: str, owners: Collection[str]) -> dict[str, float]:
    """Returns where each owner's last job stands in line."""
    if not owners:
        return {}
    owner = tx.listing(owners).c.value
    last = select(func.max(_j.fair_at)).where(_j.owner == owner, _j.queue == queue)
    return {name: place or 0 for name, place in tx.execute(select(owner, last.scalar_subquery()))}


def due_lines(tx: Transaction, queue: str, *, now: float) -> list[Line]:
    """Returns the queue's lines that have a job which could start now."""
    return [Line(queue, gate) for gate in tx.execute(_DUE_GATES, line=queue, now=now).scalars()]


def claim(tx: Transaction, line: Line, *, now: float, lease_until: float) -> Job | None:
    """Takes the first job in line. One whose lease has run out is in line again."""
    values = {"line": line.queue, "at_gate": line.gate, "now": now, "until": lease_until}
    row = tx.execute(_CLAIM[line.gate is not None], **values).mappings().first()
    return None if row is None else Job(**row)


def renew(tx: Transaction, ids: Collection[str], *, lease_until: float) -> None:
    held = select(_j.id).where(tx.among(_j.id, ids), _j.running == true())
    held = held.with_for_update(skip_locked=True)
    tx.execute(update(jobs).where(_j.id.in_(held)).values(due_at=lease_until))


def release(tx: Transaction, job: Job, *, due_at: float) -> bool:
    """Puts a job back in line, unless a later attempt or its deadline has overtaken this one."""
    same = (_j.id == job.id, _j.attempts == job.attempts, _j.queue == job.queue)
    return bool(tx.execute(update(jobs).where(*same).values(running=False, due_at=due_at)).rowcount)


def set_deadline(tx: Transaction, id: str, deadline: float) -> None:
    """Gives a job a deadline, unless it has one already."""
    chosen = (_j.id == id, _j.deadline.is_(None), _j.expired == false())
    tx.execute(update(jobs).where(*chosen).values(deadline=deadline), jobs)


def expire(tx: Transaction, *, now: float, to_queue: str) -> None:
    """Moves jobs that are past their deadline to the queue that runs their fallback."""
    late = select(_j.id).where(_j.deadline <= now).with_for_update(skip_locked=True)
    moving = update(jobs).where(_j.id.in_(late))
    moving = moving.values(queue=to_queue, expired=True, running=False, deadline=None)
    tx.execute(moving.values(due_at=now, fair_at=now))


def running_by_line(tx: Transaction, *, now: float) -> dict[Line, int]:
    return {Line(queue, gate): int(count) for queue, gate, count in tx.execute(_RUNNING, now=now)}


def running(tx: Transaction, *, now: float) -> dict[str, int]:
    by_queue: Counter[str] = Counter()
    for line, count in running_by_line(tx, now=now).items():
        by_queue[line.queue] += count
    return by_queue


def count_due(tx: Transaction, line: Line, *, now: float, most: int) -> int:
    """Counts the line's jobs that could start now, up to `most`."""
    due = _DUE[line.gate is not None].limit(most)
    return len(tx.execute(due, line=line.queue, at_gate=line.gate, now=now).all())


def due_by_queue(tx: Transaction, *, now: float) -> dict[str, DueJobs]:
    query = select(_j.queue, func.count(), func.min(_j.due_at)).where(_j.due_at <= now)
    return {
        queue: DueJobs(waiting=count, oldest_due_at=oldest)
        for queue, count, oldest in tx.execute(query.group_by(_j.queue))
    }


def add_failure(tx: Transaction, failure: Failure) -> None:
    tx.put(failures, {**vars(failure), "error": dumps(failure.error)})


def failed(
    tx: Transaction, *, limit: int, id: str | None = None, before: tuple[float, str] | None = None
) -> list[Failure]:
    """Returns failed jobs, newest first. `before` is the time and id of the last one seen."""
    query = select(failures).where(*([] if id is None else [_f.id == id]))
    if before:
        query = query.where(tuple_(_f.created_at, _f.id) < before)
    rows = tx.execute(query.order_by(_f.created_at.desc(), _f.id.desc()).limit(limit), failures)
    return [Failure(**{**row, "error": json.loads(row["error"])}) for row in rows.mappings()]


def failed_in_changed_sessions(tx: Transaction, *, since: float) -> list[Failure]:
    """Returns the failed jobs whose sessions have changed both after them and after `since`."""
    _s = sessions.c
    changed = (_s.id == _f.session, _s.live == true(), _s.updated_at > since)
    rows = tx.execute(select(failures).where(*changed, _s.updated_at > _f.created_at), failures)
    return [Failure(**{**row, "error": json.loads(row["error"])}) for row in rows.mappings()]


def count_failed(tx: Transaction) -> int:
    return int(tx.execute(select(func.count()).select_from(failures)).scalar_one())


def remove_failure(tx: Transaction, id: str) -> bool:
    return bool(tx.execute(delete(failures).where(_f.id == id), failures).rowcount)


def lock_provider(tx: Transaction, provider: str) -> ProviderState:
    if row := tx.execute(_PROVIDER, name=provider).mappings().first():
        return ProviderState(**row)
    tx.add(provider_states, vars(ProviderState(provider=provider)))
    return ProviderState(**tx.execute(_PROVIDER, provider_states, name=provider).mappings().one())


def set_provider(tx: Transaction, state: ProviderState) -> None:
    tx.put(provider_states, vars(state))


def pause_provider(tx: Transaction, provider: str, *, until: float) -> None:
    p = provider_states.c
    still_failing = p.provider == provider, p.outages > 0, p.paused_until < until
    tx.execute(update(provider_states).where(*still_failing).values(paused_until=until))


def providers(tx: Transaction) -> list[ProviderState]:
    return [ProviderState(**row) for row in tx.execute(_PROVIDERS).mappings()]
