"""Shares the lanes among live workers, and reads a worker's share.

A client takes the lane count from Redis, and guesses it while a Redis that has come back empty
has none. Its events may then lie in any lane. The worker that notices marks the last entry of every
lane, and until all entries up to those marks are applied, one worker reads them in the order of
their arrival and nobody reads anything else. That is a *rescue*.
"""

import json
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from pydantic import Field
from redis import Redis

from offturn.errors import Invalid
from offturn.jsonio import dumps
from offturn.keys import DEFAULT_LANES, MOST_LANES, Keys
from offturn.store.dead_letters import KEPT_BYTES
from offturn.tasks.config import Config
from offturn.tasks.intake import lane_scripts
from offturn.tasks.intake.floods import Deferred
from offturn.tasks.intake.parsing import LaneEntry, readable_bytes

BEAT_SECONDS = 0.25
_RESCUE_PAUSE_SECONDS = 0.02


@dataclass(frozen=True, kw_only=True)
class WorkerInfo:
    name: Annotated[str, Field(description="A name that no other worker has.")]
    concurrency: Annotated[int, Field(description="How many model calls it makes at once.")]
    models: Annotated[list[str], Field(description="The queues for which it has a model.")]


def live_workers(redis: Redis, keys: Keys) -> list[WorkerInfo]:
    seconds, microseconds = redis.time()
    members: Any = redis.zrangebyscore(keys.workers, seconds * 1000 + microseconds // 1000, "+inf")
    return [
        WorkerInfo(name=each["name"], concurrency=each["concurrency"], models=each["models"])
        for each in map(json.loads, sorted(members))
    ]


def lane_count(redis: Redis, keys: Keys, config: Config) -> int:
    return int(redis.get(keys.lanes) or config.lanes)


def agree_on_count(redis: Redis, keys: Keys, config: Config) -> None:
    """Publishes the lane count. It can change only while nothing depends on the old one."""
    current, lanes = lane_count(redis, keys, config), config.lanes
    if current != lanes:
        if live_workers(redis, keys) or any(redis.xlen(keys.lane(n)) for n in range(current)):
            raise Invalid(
                f"This deployment has {current} lanes, not {lanes}. To change OFFTURN_LANES,"
                " stop the gateways, let the lanes empty, and stop every worker first."
            )
        redis.set(keys.lanes, lanes)


class Lanes:
    """One worker's hold on its lanes, which it must renew several times a second."""

    def __init__(self, redis: Redis, keys: Keys, config: Config, worker: WorkerInfo) -> None:
        self._redis, self._keys, self._config = redis, keys, config
        self._me = dumps(asdict(worker))
        self._beat, self._read, self._rescue = map(
            redis.register_script, (lane_scripts.BEAT, lane_scripts.READ, lane_scripts.RESCUE)
        )
        self._read_again = redis.register_script(lane_scripts.READ_AGAIN)
        self.held: list[int] = []
        self.in_rescue = False
        self._lane_length = config.max_lane_length
        self._beat_at, self._turn = 0.0, 0
        self._first_beat = True

    def next_batch(
        self,
        *,
        wait: bool = True,
        after: Mapping[int, str] | None = None,
        skipping: Collection[int] = (),
        briefly: bool = False,
    ) -> list[LaneEntry]:
        """Returns whatever is waiting, at once; or the first to arrive; or, soon, nothing.

        Applied entries are deleted, so a lane is read from its start unless `after` names the
        last entry that the caller still has in hand.
        """
        self.keep()
        places = {
            lane: (after or {}).get(lane, "0-0") for lane in self.held if lane not in skipping
        }
        found = self._waiting(places)
        if found == [] and wait:
            found = self._arriving(places, seconds=0.01 if skipping or briefly else BEAT_SECONDS)
        self.in_rescue = found is None
        if found is None:
            found = [] if after else self._rescued()
            if not found and wait:
                time.sleep(_RESCUE_PAUSE_SECONDS)
            elif not found:
                return self._waiting(places) or []
        return found

    def read_again(self, deferred: Sequence[Deferred]) -> list[LaneEntry]:
        """Returns those of the entries that are still in their lanes."""
        names = [self._keys.lane(each.share.lane) for each in deferred]
        found = self._read_again(names, [each.id for each in deferred])
        return [
            LaneEntry(each.share.lane, each.id, raw or None, each.size)
            for each, raw in zip(deferred, found, strict=True)
            if raw is not None
        ]

    def keep(self) -> None:
        if time.monotonic() >= self._beat_at:
            self.renew()

    def renew(self) -> None:
        self.held = self._hold(self._config.lane_lease_seconds)
        self._beat_at = time.monotonic() + BEAT_SECONDS

    def leave(self) -> None:
        self.held = self._hold(0)

    def close_to_senders(self) -> None:
        """Makes clients find every lane full, so that the lanes can be emptied for good."""
        self._lane_length = 0
        self.renew()

    def are_empty(self) -> bool:
        return not any(self._redis.xlen(self._keys.lane(n)) for n in range(self._config.lanes))

    def _hold(self, seconds: float) -> list[int]:
        keys, config = self._keys, self._config
        names = [keys.workers, keys.lanes, keys.limits, keys.rescue]
        # A client that reads the count and publishes in two steps may guess the default late.
        watched = MOST_LANES if self._first_beat else DEFAULT_LANES
        limits = self._lane_length, config.max_event_bytes
        values = (self._me, int(seconds * 1000), *limits, keys.lane_stem, watched, MOST_LANES)
        held = self._beat([*names, *map(keys.lease, range(config.lanes))], values)
        self._first_beat = False
        return list(held)

    def _waiting(self, places: Mapping[int, str]) -> list[LaneEntry] | None:
        """Returns None during a rescue."""
        # Each batch starts at another lane, so that none is always cut off by the bounds.
        self._turn += 1
        first = self._turn % max(1, len(places))
        lanes = [*places][first:] + [*places][:first]
        names = [self._keys.lanes, self._keys.rescue, *map(self._keys.lane, lanes)]
        found = self._read(names, [*self._bounds(), *(places[lane] for lane in lanes)])
        if found is None:
            return None
        return [LaneEntry(lanes[k - 1], id.decode(), raw, size) for k, id, raw, size in found]

    def _arriving(self, places: Mapping[int, str], *, seconds: float) -> list[LaneEntry] | None:
        """Returns None if a rescue has become necessary during the wait."""
        if not places:
            time.sleep(seconds)
            return []
        keys = self._keys
        lanes = {keys.lane(lane): lane for lane in places}
        streams: Any = {key: places[lane] for key, lane in lanes.items()}
        with self._redis.pipeline(transaction=False) as commands:
            commands.xread(streams, count=1, block=int(seconds * 1000))
            commands.exists(keys.lanes)
            commands.exists(keys.rescue)
            found, counted, rescuing = commands.execute()
        if rescuing or not counted:
            return None
        return [
            LaneEntry(
                lanes[key.decode()], id.decode(), raw := fields.get(b"event"), len(raw or b"")
            )
            for key, entries in found or ()
            for id, fields in entries
        ]

    def _rescued(self) -> list[LaneEntry]:
        """Returns the oldest marked entries, if this is the worker that rescues them."""
        self.renew()  # This sets the marks, if the lane count is missing.
        if 0 not in self.held:
            return []
        found = self._rescue([self._keys.rescue], [*self._bounds(), self._keys.lane_stem])
        return [
            LaneEntry(int(lane), id.decode(), raw, size, rescued=True)
            for lane, id, raw, size in found
        ]

    def _bounds(self) -> list[int]:
        config = self._config
        return [config.batch_size, config.batch_bytes, readable_bytes(config), KEPT_BYTES]
