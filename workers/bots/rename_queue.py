"""The names that threads are waiting for, in Redis, shared by every copy of a renamer.

- `due`: the threads that have a rename, scored by when it may next be tried.
- `thread:<id>`: the pending rename, in `wish`; the `session` that named it last, and `at` where;
  `held`, the end of its lease or its wait; the `lease`; the count of `failures`; and hashs
  of the name last `seen` or set, the one last `sent`, and the one `reported`.
- `session:<id>`: the newest `seq` noted, and that title's `thread` and `name` hash.
- `pause`: exists while no attempt may start, to keep the pace or to obey a global limit.

Times are Redis's own, so the copies' clocks need not agree.
"""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from redis.asyncio import Redis

from offturn.jsonio import dumps
from offturn.keys import Keys
from offturn.workers.bots.names import name_hash
from offturn.workers.bots.settings import BotSettings
from offturn.workers.bots.title_changes import PendingRename, TitleChange

_DAY_MS = 86_400_000
# Well past the time within which an update can be repeated.
_SESSION_MS = 30 * _DAY_MS
_THREAD_MS = 365 * _DAY_MS

_PRELUDE = """
local due, pause, threads, sessions = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local clock = redis.call('TIME')
local now = tonumber(clock[1]) * 1000 + math.floor(tonumber(clock[2]) / 1000)

local function hold(thread, ends)
    redis.call('HSET', threads .. thread, 'held', ends)
    if redis.call('HEXISTS', threads .. thread, 'wish') == 1 then
        redis.call('ZADD', due, ends, thread)
    end
end

local function cancel(thread)
    redis.call('HDEL', threads .. thread, 'wish', 'failures')
    redis.call('ZREM', due, thread)
end
"""

_NOTE = """
local function note(session, seq, at, thread, rename, name, recovered, applied)
    local key, record = threads .. thread, sessions .. session
    if applied ~= '' and redis.call('HSETNX', key, 'seen', applied) == 1 then
        redis.call('PEXPIRE', key, ARGV[2])
    end
    local last = redis.call('HMGET', record, 'seq', 'thread', 'name')
    if last[1] and tonumber(last[1]) >= tonumber(seq) then return end
    redis.call('HSET', record, 'seq', seq, 'thread', thread, 'name', name)
    redis.call('PEXPIRE', record, ARGV[1])
    if recovered == '1' and name ~= '' and last[2] == thread and last[3] == name then return end

    local newest = tonumber(redis.call('HGET', key, 'at') or 0) <= tonumber(at)
    local own = redis.call('HGET', key, 'session') == session
    for _, earlier in ipairs({thread, last[2] or thread}) do
        if redis.call('HGET', threads .. earlier, 'session') == session then cancel(earlier) end
    end
    if name == '' or not (newest or own) then return end

    cancel(thread)
    redis.call('HSET', key, 'session', session)
    if newest then redis.call('HSET', key, 'at', at) end
    redis.call('PEXPIRE', key, ARGV[2])
    if rename == '' then
        redis.call('HSET', key, 'reported', name)
        return
    end
    if name == applied then return end
    redis.call('HSET', key, 'wish', rename)
    local published = math.min(math.floor(tonumber(at) / 1000), now)
    hold(thread, math.max(published, tonumber(redis.call('HGET', key, 'held') or 0)))
    redis.call('PEXPIRE', due, ARGV[2])
end

for i = 3, #ARGV, 8 do note(unpack(ARGV, i, i + 7)) end
"""

_CLAIM = """
local paused = redis.call('PTTL', pause)
if paused >= 0 then return paused end
-- Newest first, so that a backlog does not delay the thread that somebody is looking at.
local thread = redis.call('ZREVRANGEBYSCORE', due, now, '-inf', 'LIMIT', 0, 1)[1]
if not thread then return false end
local state = redis.call('HMGET', threads .. thread, 'wish', 'failures', 'seen', 'sent', 'reported')
if not state[1] then
    cancel(thread)
    return 0
end
redis.call('HSET', threads .. thread, 'lease', ARGV[1])
hold(thread, now + tonumber(ARGV[2]))
redis.call('SET', pause, '', 'PX', ARGV[3])
return {thread, state[1], state[2] or '0', state[3] or '', state[4] or '', state[5] or ''}
"""

_LEASED = """
local thread, key = ARGV[1], threads .. ARGV[1]
if redis.call('HGET', key, 'lease') ~= ARGV[2] then return 0 end
local current = redis.call('HGET', key, 'wish') == ARGV[3]
"""

_BEGIN = """
if not current then return 0 end
redis.call('HSET', key, 'seen', ARGV[5], 'sent', ARGV[6])
hold(thread, now + tonumber(ARGV[4]))
return 1
"""

_FINISH = """
if ARGV[4] ~= '' then
    redis.call('HSET', key, 'seen', ARGV[4])
    redis.call('HDEL', key, 'sent', 'reported')
end
if current then cancel(thread) end
redis.call('HDEL', key, 'lease')
hold(thread, now)
"""

_POSTPONE = """
if current then redis.call('HINCRBY', key, 'failures', ARGV[5]) end
redis.call('HDEL', key, 'lease')
hold(thread, now + tonumber(ARGV[4]))
"""

_PAUSE = """
if redis.call('PTTL', pause) < tonumber(ARGV[1]) then
    redis.call('SET', pause, '', 'PX', ARGV[1])
end
"""


@dataclass(frozen=True)
class RenameClaim:
    """The sole right to rename a thread, until the lease ends."""

    thread: str
    lease: str
    stored: str
    rename: PendingRename
    failures: int
    ours: tuple[str, str]
    """Hashes of the names that a renamer left on the thread, or may have."""
    reported: str

    @property
    def proof(self) -> list[str]:
        return [self.thread, self.lease, self.stored]


def _ms(seconds: float) -> int:
    return int(seconds * 1000) + 1


class RenameQueue:
    def __init__(self, redis: Redis, keys: Keys, platform: str, settings: BotSettings) -> None:
        self._redis = redis
        self._keys = [keys.bot(platform, name) for name in ("due", "pause", "thread:", "session:")]
        self._pace_ms = round(1000 / settings.bot_renames_per_second)
        # A call is cut off at the timeout, so it ends well before the lease that it started on.
        self._lease_ms = _ms(2 * settings.bot_timeout)

    async def note(self, changes: Iterable[TitleChange]) -> None:
        """Any order and any number of repeats give the same result."""
        fields: list[str | int] = []
        for change in changes:
            rename = dumps(change.rename.model_dump()) if change.rename else ""
            name = name_hash(change.rename.name) if change.rename else change.reported
            fields += [change.session, change.seq, change.at, change.thread]
            fields += [rename, name, int(change.recovered), change.applied]
        if fields:
            await self._run(_NOTE, _SESSION_MS, _THREAD_MS, *fields)

    async def claim(self) -> RenameClaim | float | None:
        """A thread that is due; else the seconds that a pause still lasts; else None."""
        lease = uuid.uuid4().hex
        found = await self._run(_CLAIM, lease, self._lease_ms, self._pace_ms)
        if not isinstance(found, list):
            return found / 1000 if isinstance(found, int) else None
        thread, stored, failures, seen, sent, reported = (field.decode() for field in found)
        rename = PendingRename.model_validate_json(stored)
        return RenameClaim(thread, lease, stored, rename, int(failures), (seen, sent), reported)

    async def begin(self, claim: RenameClaim, seen: str | None) -> bool:
        """Whether to rename now. The name is noted first, as the answer may never arrive."""
        names = name_hash(seen), name_hash(claim.rename.name)
        return bool(await self._run(_LEASED + _BEGIN, *claim.proof, self._lease_ms, *names))

    async def finish(self, claim: RenameClaim, name: str | None = None) -> None:
        """Ends the claimed rename. A newer one that came meanwhile becomes due."""
        await self._run(_LEASED + _FINISH, *claim.proof, name_hash(name))

    async def postpone(self, claim: RenameClaim, seconds: float, *, failed: bool = False) -> None:
        """Holds the thread back, whichever rename it has by then."""
        await self._run(_LEASED + _POSTPONE, *claim.proof, _ms(seconds), int(failed))

    async def pause(self, seconds: float) -> None:
        await self._run(_PAUSE, _ms(seconds))

    async def pending_renames(self) -> list[PendingRename]:
        due, _, threads, _ = self._keys
        waiting: Any = await self._redis.zrange(due, 0, -1)
        async with self._redis.pipeline(transaction=False) as pipe:
            for thread in waiting:
                pipe.hget(threads + thread.decode(), "wish")
            return [
                PendingRename.model_validate_json(stored)
                for stored in await pipe.execute()
                if stored
            ]

    async def _run(self, script: str, *args: str | int) -> object:
        return await self._redis.register_script(_PRELUDE + script)(self._keys, args)
