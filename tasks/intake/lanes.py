"""Shares the lanes among live workers, and reads a worker's share."""

import json
import time
from dataclasses import asdict, dataclass
from typing import Any

from redis import Redis

from offturn.errors import Invalid
from offturn.jsonio import dumps
from offturn.keys import Keys
from offturn.store.refusals import KEPT_BYTES
from offturn.tasks.config import Config
from offturn.tasks.intake.parsing import LaneEntry, readable_bytes

_BEAT_SECONDS = 0.25

# Each worker works out its share from the list of the living, lets go of the rest, and takes a
# lane only when its last holder has let go or died. The clock is Redis's own.
_BEAT = """
local me, lease = ARGV[1], tonumber(ARGV[2])
local time = redis.call('TIME')
local now = tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if lease > 0 then redis.call('ZADD', KEYS[1], now + lease, me)
else redis.call('ZREM', KEYS[1], me) end
redis.call('SET', KEYS[2], #KEYS - 3, 'NX')
redis.call('HSET', KEYS[3], 'lane_length', ARGV[3], 'event_bytes', ARGV[4])
local workers, held = redis.call('ZRANGE', KEYS[1], 0, -1), {}
table.sort(workers)
for lane = 0, #KEYS - 4 do
  local key = KEYS[lane + 4]
  local holder = redis.call('GET', key)
  if lease > 0 and workers[lane % #workers + 1] == me then
    if not holder or holder == me then
      redis.call('SET', key, me, 'PX', ARGV[2])
      table.insert(held, lane)
    end
  elseif holder == me then
    redis.call('DEL', key)
  end
end
return held
"""

# XREAD cannot stop at a number of bytes. This takes a few entries from each lane in turn,
# and only the start of one that is too large to read.
_READ = """
local room, bytes, found, from, busy = tonumber(ARGV[1]), tonumber(ARGV[2]), {}, {}, true
while busy do
  busy = false
  for k, key in ipairs(KEYS) do
    if from[k] ~= false then
      local entries = redis.call('XRANGE', key, from[k] or '-', '+', 'COUNT', 8)
      for _, entry in ipairs(entries) do
        local fields, event = entry[2], false
        for i = 1, #fields, 2 do
          if fields[i] == 'event' then event = fields[i + 1] end
        end
        local size = #(event or '')
        if size > tonumber(ARGV[3]) then event = string.sub(event, 1, ARGV[4]) end
        table.insert(found, {k, entry[1], event, size})
        room, bytes = room - 1, bytes - size
        if room <= 0 or bytes <= 0 then return found end
      end
      from[k] = #entries == 8 and '(' .. entries[8][1]
      busy = busy or #entries == 8
    end
  end
end
return found
"""


@dataclass(frozen=True, kw_only=True)
class WorkerInfo:
    name: str
    concurrency: int
    models: list[str]
    """The queues for which it has a model."""


def live_workers(redis: Redis, keys: Keys) -> list[WorkerInfo]:
    seconds, microseconds = redis.time()
    members: Any = redis.zrangebyscore(keys.workers, seconds * 1000 + microseconds // 1000, "+inf")
    known = WorkerInfo.__dataclass_fields__
    announced = map(json.loads, sorted(members))
    return [WorkerInfo(**{name: each[name] for name in known}) for each in announced]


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
    """One worker's hold on its lanes. Reading renews it, so a stuck reader loses its lanes."""

    def __init__(self, redis: Redis, keys: Keys, config: Config, worker: WorkerInfo) -> None:
        self._redis, self._keys, self._config = redis, keys, config
        self._me = dumps(asdict(worker))
        self._beat, self._read = redis.register_script(_BEAT), redis.register_script(_READ)
        self._held: list[int] = []
        self._beat_at, self._turn = 0.0, 0

    def next_batch(self, *, wait: bool = True) -> list[LaneEntry]:
        """Whatever is waiting, at once; or the first to arrive; or, after a moment, nothing."""
        self.keep()
        if not self._held:
            time.sleep(_BEAT_SECONDS)
            return []
        return self._waiting() or (self._arriving() if wait else [])

    def keep(self) -> None:
        if time.monotonic() >= self._beat_at:
            self.renew()

    def renew(self) -> None:
        self._held = self._hold(self._config.lane_lease_seconds)
        self._beat_at = time.monotonic() + _BEAT_SECONDS

    def leave(self) -> None:
        self._held = self._hold(0)

    def _hold(self, seconds: float) -> list[int]:
        keys, config = self._keys, self._config
        names = [keys.workers, keys.lanes, keys.limits, *map(keys.lease, range(config.lanes))]
        limits = [config.max_lane_length, config.max_event_bytes]
        return list(self._beat(names, [self._me, int(seconds * 1000), *limits]))

    def _waiting(self) -> list[LaneEntry]:
        # Each batch starts at another lane, so that none is always cut off by the bounds.
        self._turn += 1
        first = self._turn % len(self._held)
        lanes = self._held[first:] + self._held[:first]
        config = self._config
        bounds = [config.batch_size, config.batch_bytes, readable_bytes(config), KEPT_BYTES]
        found = self._read([self._keys.lane(lane) for lane in lanes], bounds)
        return [LaneEntry(lanes[k - 1], id.decode(), raw, size) for k, id, raw, size in found]

    def _arriving(self) -> list[LaneEntry]:
        lanes = {self._keys.lane(lane): lane for lane in self._held}
        streams: Any = dict.fromkeys(lanes, "0")  # Applied entries are deleted.
        found: Any = self._redis.xread(streams, count=1, block=int(_BEAT_SECONDS * 1000))
        return [
            LaneEntry(
                lanes[key.decode()], id.decode(), raw := fields.get(b"event"), len(raw or b"")
            )
            for key, entries in found or ()
            for id, fields in entries
        ]
