"""What an operator needs to know, read straight from Redis and SQL so that it needs no worker."""

from typing import Any

from pydantic import BaseModel

from offturn.jsonio import Json
from offturn.store import jobs, refusals, updates
from offturn.tasks.intake.lanes import WorkerInfo, lane_count, live_workers
from offturn.tasks.service import Queue, Service

_SHOWN = 20
_PREVIEW_BYTES = 200


class Backlog(BaseModel):
    waiting: int = 0
    oldest_seconds: float = 0


class QueueStatus(Backlog):
    running: int = 0


class FailedJob(BaseModel):
    id: str
    session: str
    kind: str
    error: Json
    created_at: float


class RefusedEvent(BaseModel):
    id: str
    session: str | None
    error: Json
    preview: str
    size: int
    created_at: float


class Status(BaseModel):
    healthy: bool
    problems: list[str]
    workers: list[WorkerInfo]
    events: Backlog
    lanes: list[Backlog]
    queues: dict[str, QueueStatus]
    outbox: Backlog
    paused_providers: dict[str, float]
    """Seconds until each provider that is backed off from is tried again."""
    failed_job_count: int
    failed_jobs: list[FailedJob]
    refused_event_count: int
    refused_events: list[RefusedEvent]
    counters: dict[str, int]


def status(service: Service) -> Status:
    redis, keys, now = service.redis, service.keys, service.clock()
    workers, lanes = live_workers(redis, keys), _lanes(service)
    counters: Any = redis.hgetall(keys.counters)
    with service.database.read() as tx:
        lines, running = jobs.lines(tx, now=now), jobs.running(tx, now=now)
        unsent, unsent_since = updates.overdue(tx, now=now)
        provider_states = jobs.providers(tx)
        failed, failed_count = jobs.failed(tx, limit=_SHOWN), jobs.count_failed(tx)
        refused = refusals.newest(tx, limit=_SHOWN, body_bytes=_PREVIEW_BYTES)
        refused_count = refusals.count_kept(tx)
    queues = {queue.value: QueueStatus(running=running.get(queue, 0)) for queue in Queue}
    for name, line in lines.items():
        queues[name].waiting, queues[name].oldest_seconds = line.waiting, now - line.oldest_due_at
    events = Backlog(
        waiting=sum(lane.waiting for lane in lanes),
        oldest_seconds=max(lane.oldest_seconds for lane in lanes),
    )
    outbox = Backlog(waiting=unsent, oldest_seconds=now - unsent_since)
    # A slow or absent model is not our ill health. Jobs that wait for no such reason are.
    ours = {"event": events, "quick job": queues[Queue.QUICK], "update": outbox}
    if not any(state.outages for state in provider_states) and not running.keys() - {Queue.QUICK}:
        ours |= {"title job": queues[Queue.TITLES], "summary job": queues[Queue.SUMMARIES]}
    problems = [
        f"The oldest {name} has waited {backlog.oldest_seconds:.0f} s."
        for name, backlog in ours.items()
        if backlog.oldest_seconds > service.config.healthy_wait_seconds
    ]
    if not workers:
        problems.append("No worker is running.")
    return Status(
        healthy=not problems,
        problems=problems,
        workers=workers,
        events=events,
        lanes=lanes,
        queues=queues,
        outbox=outbox,
        paused_providers={
            g.provider: g.paused_until - now for g in provider_states if g.paused_until > now
        },
        failed_job_count=failed_count,
        failed_jobs=[FailedJob(**vars(each)) for each in failed],
        refused_event_count=refused_count,
        refused_events=[
            RefusedEvent(
                **vars(r), preview=(r.body or b"")[:_PREVIEW_BYTES].decode(errors="replace")
            )
            for r in refused
        ],
        counters={name.decode(): int(count) for name, count in sorted(counters.items())},
    )


# Returns no event's body, which may be megabytes.
_LANES = """
local found = {}
for k, key in ipairs(KEYS) do
  local first = redis.call('XRANGE', key, '-', '+', 'COUNT', 1)[1]
  found[k] = {redis.call('XLEN', key), first and first[1] or ''}
end
return found
"""


def _lanes(service: Service) -> list[Backlog]:
    names = [
        service.keys.lane(lane)
        for lane in range(lane_count(service.redis, service.keys, service.config))
    ]
    found: Any = service.redis.eval(_LANES, len(names), *names)
    seconds, microseconds = service.redis.time()
    now = seconds + microseconds / 1e6
    return [
        Backlog(waiting=length, oldest_seconds=max(0, now - int(first.split(b"-")[0]) / 1000))
        if length
        else Backlog()
        for length, first in found
    ]
