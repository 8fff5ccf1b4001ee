"""The periodic task that indexes idle sessions, including all that an upgrade left behind."""

import time
from collections.abc import Iterator
from functools import partial

from redis import RedisError

from offturn.store import search
from offturn.tasks.config import DAY
from offturn.tasks.search import indexing
from offturn.tasks.service import Service
from offturn.tasks.unit_of_work import commit

IDLE_SECONDS = 10

_STEP_CHARACTERS = 32 * 1024
_STEP_SESSIONS = 16
_BUSY_EVENTS = 100
_BUSY_PAUSE_SECONDS = 0.25


def index_idle_sessions(service: Service, *, seconds: float) -> Iterator[None]:
    """Works for at most so many seconds, in short steps between which the caller may stop.

    It goes through sessions in order of their last activity, and keeps its place in Redis. The
    place expires daily, so a session that it passed too early is indexed in the end.
    """
    redis, key = service.redis, _place_key(service)
    deadline, until = time.monotonic() + seconds, service.clock() - IDLE_SECONDS
    redis.set(key, 0, nx=True, ex=DAY)
    since = float(redis.get(key) or 0)
    while since < until and (started := time.monotonic()) < deadline:
        if _is_intake_busy(service):
            time.sleep(_BUSY_PAUSE_SECONDS)
        else:
            since = _step(service, since, until)
            redis.set(key, since, xx=True, keepttl=True)
            # Intake shares this process, and on SQLite the one writer, so it gets half the time.
            time.sleep(time.monotonic() - started)
        yield


def indexed_until(service: Service) -> float:
    """Returns a time before which no session's last activity is missing from the index."""
    try:
        return float(service.redis.get(_place_key(service)) or 0)
    except RedisError:
        return 0


def _place_key(service: Service) -> str:
    return f"{service.keys.indexed_until}:{search.VERSION}"


def _step(service: Service, since: float, until: float) -> float:
    """Indexes some sessions, and returns the time of activity from which to go on."""
    with service.database.read() as tx:
        behind = search.behind_between(tx, since, until, limit=_STEP_SESSIONS)
    if not behind:
        return until
    commit(service, partial(indexing.catch_up, ids=behind, characters=_STEP_CHARACTERS))
    return min(behind.values())


def _is_intake_busy(service: Service) -> bool:
    lengths = service.redis.pipeline(transaction=False)
    for lane in range(service.config.lanes):
        lengths.xlen(service.keys.lane(lane))
    return bool(sum(lengths.execute()) > _BUSY_EVENTS)
