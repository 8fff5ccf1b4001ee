"""Notes which events a worker has in hand, so that one which kills workers can be found out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from redis import Redis

from offturn.keys import Keys
from offturn.tasks.intake.parsing import LaneEntry

PULSE_SECONDS = 0.5
_DEAD_AFTER_MILLISECONDS = 2000

# Each script begins by deleting, so that it runs on a full Redis too.
_PULSE = "redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[1], 1, 'PX', ARGV[1])"

# A worker that is slow, or waits for a lock, may lose its lanes but keeps its pulse.
_TAKE = """
local me, pulse, deaths = ARGV[1], ARGV[2], {}
for k, key in ipairs(KEYS) do
  redis.call('HDEL', key, me)
  local entry, holders = ARGV[k + 2], redis.call('HGETALL', key)
  deaths[k] = 0
  for i = 1, #holders, 2 do
    if holders[i + 1] ~= entry then
      redis.call('HDEL', key, holders[i])
    elseif redis.call('EXISTS', pulse .. holders[i]) == 0 then
      deaths[k] = deaths[k] + 1
    end
  end
  redis.call('HSET', key, me, entry)
end
return deaths
"""

_RELEASE = "for _, key in ipairs(KEYS) do redis.call('HDEL', key, ARGV[1]) end"


class InFlight:
    def __init__(self, redis: Redis, keys: Keys, worker: str) -> None:
        self._keys, self._me = keys, worker
        self._pulse, self._take, self._release = map(
            redis.register_script, (_PULSE, _TAKE, _RELEASE)
        )

    def pulse(self) -> None:
        """Call it from a thread that never waits for the database."""
        self._pulse([self._keys.pulse(self._me)], [_DEAD_AFTER_MILLISECONDS])

    @contextmanager
    def holding(self, batch: Sequence[LaneEntry]) -> Iterator[int]:
        """Gives the most workers that have died holding any lane's first entry."""
        firsts = {entry.lane: entry.id for entry in reversed(batch)}
        names = [self._keys.in_flight(lane) for lane in firsts]
        deaths = self._take(names, [self._me, self._keys.pulse(""), *firsts.values()])
        try:
            yield max(deaths)
        finally:
            self._release(names, [self._me])
