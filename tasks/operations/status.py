"""What an operator needs to know, read straight from Redis and SQL so that it needs no worker."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field

from offturn.jsonio import Json
from offturn.keys import DEFAULT_LANES
from offturn.store import dead_letters, jobs, updates
from offturn.store.transaction import Transaction
from offturn.tasks.intake.lanes import WorkerInfo, lane_count, live_workers
from offturn.tasks.operations import failures
from offturn.tasks.operations.disagreements import disagreements
from offturn.tasks.operations.failures import FailedJob, RefusedEvent
from offturn.tasks.service import Queue, Service

# A provider or a gateway that last failed this long ago may well have recovered.
_STALE_FAULT_SECONDS = 900
_MOST_REFUSALS = 1000
# The other refusals, such as `conflict` and `nothing_to_undo`, are part of normal use.
_FAULTS = ("invalid", "too_large", "internal")

# This returns no event's body, which may be megabytes.
_LANES = """
local found = {}
for k, key in ipairs(KEYS) do
  local first = redis.call('XRANGE', key, '-', '+', 'COUNT', 1)[1]
  found[k] = {redis.call('XLEN', key), first and first[1] or ''}
end
return found
"""


class Backlog(BaseModel):
    waiting: int = Field(default=0, description="How many are waiting.")
    oldest_seconds: float = Field(default=0, description="How long the oldest has waited.")


class QueueStatus(Backlog):
    running: int = Field(default=0, description="How many jobs are running.")


class Status(BaseModel):
    healthy: bool = Field(description="Whether a worker runs, and no work has waited too long.")
    problems: list[str] = Field(description="Why the service is not healthy.")
    needs_attention: bool = Field(description="Whether there is a warning or a failed job.")
    warnings: list[str] = Field(
        description="What needs a look though no restart would cure it: a provider that fails,"
        " events that are refused, or workers whose models, settings or clocks differ."
    )
    workers: list[WorkerInfo] = Field(description="The workers that are running.")
    events: Backlog = Field(description="The events in all lanes.")
    lanes: list[Backlog] = Field(description="The events in each lane.")
    queues: dict[str, QueueStatus] = Field(description="The jobs that are due, by queue.")
    outbox: Backlog = Field(description="The updates that are overdue for publishing.")
    paused_providers: dict[str, float] = Field(
        description="The seconds until each provider that workers back off from is tried again."
    )
    provider_errors: dict[str, str] = Field(
        description="The last error of each provider that has not answered since."
    )
    failed_job_count: int = Field(description="How many jobs are on the list of failures.")
    failed_jobs: list[FailedJob] = Field(description="The newest 20 of them.")
    refused_event_count: int = Field(description="How many refused events are kept.")
    refused_events: list[RefusedEvent] = Field(description="The newest 20 of them.")
    counters: dict[str, int] = Field(description="Totals over all workers, by name.")


def status(service: Service) -> Status:
    redis, keys, now = service.redis, service.keys, service.clock()
    workers, count = live_workers(redis, keys), lane_count(redis, keys, service.config)
    reports = service.cluster.reports([each.name for each in workers])
    # Clients that had to guess the count may have used lanes beyond it.
    lanes = _lanes(service, max(count, DEFAULT_LANES))
    counters: Any = redis.hgetall(keys.counters)
    with service.database.read() as tx:
        queues = _queues(tx, now)
        unsent, unsent_since = updates.overdue(tx, now=now)
        providers = jobs.providers(tx)
        told = dead_letters.recent_errors(
            tx, since=now - _STALE_FAULT_SECONDS, limit=_MOST_REFUSALS
        )
    failing = [each for each in providers if each.outages]
    failed, refused = failures.failed_jobs(service), failures.refused_events(service)
    events = Backlog(
        waiting=sum(lane.waiting for lane in lanes),
        oldest_seconds=max(lane.oldest_seconds for lane in lanes),
    )
    outbox = Backlog(waiting=unsent, oldest_seconds=now - unsent_since)
    problems = _problems(service, events, queues, outbox, provider_fails=bool(failing))
    if not workers:
        problems.append("No worker is running.")
    errors = {
        each.provider: each.cause
        for each in providers
        if each.cause and now - max(each.paused_until, each.tripped_at) < _STALE_FAULT_SECONDS
    }
    warnings = [
        *(f"Calls to {provider} are failing. {cause}" for provider, cause in errors.items()),
        *_refusal_warnings(told, refused.total),
        *disagreements(workers, reports),
    ]
    return Status(
        healthy=not problems,
        problems=problems,
        needs_attention=bool(warnings or failed.total),
        warnings=warnings,
        workers=workers,
        events=events,
        lanes=lanes[:count],
        queues=queues,
        outbox=outbox,
        paused_providers={
            each.provider: each.paused_until - now for each in failing if each.paused_until > now
        },
        provider_errors=errors,
        failed_job_count=failed.total,
        failed_jobs=failed.items,
        refused_event_count=refused.total,
        refused_events=refused.items,
        counters={name.decode(): int(count) for name, count in sorted(counters.items())},
    )


def _problems(
    service: Service,
    events: Backlog,
    queues: dict[str, QueueStatus],
    outbox: Backlog,
    *,
    provider_fails: bool,
) -> list[str]:
    """Names the work that has waited too long, unless a slow or failing model is the reason."""
    ours = {"event": events, "quick job": queues[Queue.QUICK], "update": outbox}
    for_models = {"title job": queues[Queue.TITLES], "summary job": queues[Queue.SUMMARIES]}
    if not provider_fails and not any(each.running for each in for_models.values()):
        ours |= for_models
    return [
        f"The oldest {name} has waited {backlog.oldest_seconds:.0f} s."
        for name, backlog in ours.items()
        if backlog.oldest_seconds > service.config.healthy_wait_seconds
    ]


def _refusal_warnings(told: list[Json], kept: int) -> Iterator[str]:
    """Warns of the refused events that are `kept`, and of recent ones whose senders were `told`."""
    if kept:
        yield f"Events were refused and their senders not told: {kept:,} wait to be retried."
    if faults := [each for each in told if each["code"] in _FAULTS]:
        yield (
            f"Events are being refused: {len(faults):,} in {_STALE_FAULT_SECONDS // 60} minutes."
            f" The latest: {faults[0]['message']}"
        )


def _queues(tx: Transaction, now: float) -> dict[str, QueueStatus]:
    running = jobs.running(tx, now=now)
    queues = {queue.value: QueueStatus(running=running.get(queue, 0)) for queue in Queue}
    for name, due in jobs.due_by_queue(tx, now=now).items():
        queues[name].waiting, queues[name].oldest_seconds = due.waiting, now - due.oldest_due_at
    return queues


def _lanes(service: Service, count: int) -> list[Backlog]:
    found: Any = service.redis.eval(_LANES, count, *map(service.keys.lane, range(count)))
    seconds, microseconds = service.redis.time()
    now = seconds + microseconds / 1e6
    return [
        Backlog(waiting=length, oldest_seconds=max(0, now - int(first.split(b"-")[0]) / 1000))
        if length
        else Backlog()
        for length, first in found
    ]
