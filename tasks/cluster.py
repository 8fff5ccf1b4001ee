"""What workers tell each other about themselves: their models, settings and clocks."""

import json
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from redis import Redis

from offturn.jsonio import Json, dumps
from offturn.keys import Keys
from offturn.tasks.intake.lanes import live_workers

_RESTART_SECONDS = 60
_REPORT_SECONDS = 60

# It begins by deleting, so that it runs on a full Redis too.
_REPORT = "redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2])"


@dataclass(frozen=True, kw_only=True)
class Report:
    """What one worker last said of itself."""

    config: Json
    defaults: Json
    """The settings of a session that has none of its own."""
    clock_ahead: float
    """By how many seconds the worker's clock is ahead of Redis's."""


class Cluster:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys
        self._model_seen_at: dict[str, float] = {}

    def refresh(self) -> None:
        """Finds out for which queues the live workers have models."""
        for worker in live_workers(self._redis, self._keys):
            self.note_models(worker.models)

    def note_models(self, queues: Collection[str]) -> None:
        self._model_seen_at |= dict.fromkeys(queues, time.monotonic())

    def has_model(self, queue: str) -> bool:
        """Whether a worker has a model for this queue, or had one and may only be restarting."""
        seen_at = self._model_seen_at.get(queue)
        return seen_at is not None and time.monotonic() - seen_at < _RESTART_SECONDS

    def report(self, worker: str, *, config: Json, defaults: Json) -> None:
        before = time.time()
        seconds, microseconds = self._redis.time()
        theirs, after = seconds + microseconds / 1e6, time.time()
        # Redis read its clock at some moment between ours, so a slow answer shows no difference.
        ahead = min(max(theirs, before), after) - theirs
        body = dumps({"config": config, "defaults": defaults, "clock_ahead": ahead})
        self._redis.eval(_REPORT, 1, self._keys.report(worker), body, _REPORT_SECONDS)

    def reports(self, workers: Collection[str]) -> dict[str, Report]:
        """Returns the report of each of these workers that has made one."""
        found: Any = self._redis.mget(list(map(self._keys.report, workers))) if workers else []
        loaded = {name: json.loads(body) for name, body in zip(workers, found, strict=True) if body}
        return {
            name: Report(
                config=each["config"], defaults=each["defaults"], clock_ahead=each["clock_ahead"]
            )
            for name, each in loaded.items()
        }
