"""Notes which events a worker has in hand, so that one which kills workers can be found out."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from redis import Redis

from offturn.keys import Keys
from offturn.tasks.intake.parsing import LaneEntry

PULSE_SECONDS = 0.5
_DEAD_AFTER_MILLISECONDS = 2000

# Each script begins by deleting, so that it runs on a full Redis too.
_PULSE = "redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[1], 1, 'PX', ARGV[1])"

# Each lane has a hash of the last entry that each worker has read from it. A worker that has no
# pulse died holding every entry up to that one which is still there. A worker that is only slow,
# or waits for a lock, may lose its lanes but keeps its pulse.
_NOTE = """
local me, pulse, despite_deaths, most = ARGV[1], ARGV[2], ARGV[3] == '1', 0
local function precedes(a, b)
  local a_time, a_number = string.match(a, '(%d+)-(%d+)')
  local b_time, b_number = string.match(b, '(%d+)-(%d+)')
  if a_time ~= b_time then return tonumber(a_time) < tonumber(b_time) end
  return tonumber(a_number) < tonumber(b_number)
end
redis.call('DEL', pulse)  -- There is no such key.
for k, key in ipairs(KEYS) do
  local holders, deaths = redis.call('HGETALL', key), 0
  for i = 1, #holders, 2 do
    if holders[i] ~= me and precedes(holders[i + 1], ARGV[2 * k + 2]) then
      redis.call('HDEL', key, holders[i])
    elseif holders[i] ~= me and redis.call('EXISTS', pulse .. holders[i]) == 0 then
      deaths = deaths + 1
    end
  end
  most = math.max(most, deaths)
end
if most == 0 or despite_deaths then
  for k, key in ipairs(KEYS) do redis.call('HSET', key, me, ARGV[2 * k + 3]) end
end
return most
"""

_RELEASE = "for _, key in ipairs(KEYS) do redis.call('HDEL', key, ARGV[1]) end"


class InFlight:
    def __init__(self, redis: Redis, keys: Keys, worker: str) -> None:
        self._keys, self._me = keys, worker
        self._pulse, self._note, self._release = map(
            redis.register_script, (_PULSE, _NOTE, _RELEASE)
        )

    def pulse(self) -> None:
        """Shows that this worker is alive. Call it from a thread that never waits for SQL."""
        self._pulse([self._keys.pulse(self._me)], [_DEAD_AFTER_MILLISECONDS])

    def note(self, entries: Sequence[LaneEntry]) -> int:
        """Returns the most workers that died holding an entry. If none, notes all as in hand."""
        return self._count_deaths(entries, note_anyway=False)

    @contextmanager
    def holding(self, entries: Sequence[LaneEntry]) -> Iterator[int]:
        """Notes entries as in hand, and gives the most workers that have died holding one."""
        deaths = self._count_deaths(entries, note_anyway=True)
        try:
            yield deaths
        finally:
            self.let_go({entry.lane for entry in entries})

    def let_go(self, lanes: Iterable[int]) -> None:
        self._release(list(map(self._keys.in_flight, lanes)), [self._me])

    def _count_deaths(self, entries: Sequence[LaneEntry], *, note_anyway: bool) -> int:
        firsts = {entry.lane: entry.id for entry in reversed(entries)}
        lasts = {entry.lane: entry.id for entry in entries}
        ends = [id for lane in firsts for id in (firsts[lane], lasts[lane])]
        names = [self._keys.in_flight(lane) for lane in firsts]
        return int(self._note(names, [self._me, self._keys.pulse(""), int(note_anyway), *ends]))
