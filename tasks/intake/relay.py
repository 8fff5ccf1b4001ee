"""Carries committed updates and replies to Redis."""

import json
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from redis import Redis

from offturn.keys import Keys, index_tag
from offturn.store import updates
from offturn.store.database import Database
from offturn.store.updates import OutboxBatch

RESEND_SECONDS = 3.0
_TOMBSTONE_SECONDS = 3600
_STEP = 500

# These are scripts that begin by deleting, because a Redis at its `maxmemory` lets such a script
# write on, whereas it refuses a MULTI. So workers can empty a Redis that gateways have filled.
_SEND = f"""
local stream, index, counters, at = KEYS[1], KEYS[2], KEYS[3], 0
local function each(width, act)
  at = at + 1
  for _ = 1, tonumber(ARGV[at]) do
    act(unpack(ARGV, at + 1, at + width))
    at = at + width
  end
end

each(2, function(lane, entry) redis.call('XDEL', lane, entry) end)

-- The index maps a session to its stream entries, so that `deleted` can remove them. The tombstone
-- stops a slower worker from publishing the session's text afterwards.
each(6, function(channel, tombstone, tag, seq, kind, body)
  local deleted_at = tonumber(redis.call('GET', tombstone) or 0)
  if kind == 'deleted' then
    for _, member in ipairs(redis.call('ZRANGEBYLEX', index, '[' .. tag, '(' .. tag .. '~')) do
      local earlier, entry = string.match(member, ' (%d+) (.+)$')
      if tonumber(earlier) < tonumber(seq) then
        redis.call('XDEL', stream, entry)
        redis.call('ZREM', index, member)
      end
    end
    if tonumber(seq) > deleted_at then
      redis.call('SET', tombstone, seq, 'EX', {_TOMBSTONE_SECONDS})
    end
  end
  if tonumber(seq) >= deleted_at or kind == 'erased' then
    local entry = redis.call('XADD', stream, '*', 'update', body)
    redis.call('ZADD', index, 0, tag .. ' ' .. seq .. ' ' .. entry)
    redis.call('PUBLISH', channel, body)
  end
end)

each(3, function(key, reply, seconds)
  redis.call('RPUSH', key, reply)
  redis.call('EXPIRE', key, seconds)
end)

each(2, function(name, count) redis.call('HINCRBY', counters, name, count) end)
"""

_TRIM = """
for i = 1, #ARGV, 2 do
  redis.call('XDEL', KEYS[1], ARGV[i])
  redis.call('ZREM', KEYS[2], ARGV[i + 1])
end
redis.call('SET', KEYS[3], ARGV[#ARGV - 1])
"""


class Relay:
    def __init__(self, redis: Redis, database: Database, keys: Keys, *, reply_seconds: int) -> None:
        self._redis, self._database, self._keys = redis, database, keys
        self._reply_seconds = reply_seconds
        self._send, self._trim = redis.register_script(_SEND), redis.register_script(_TRIM)
        self._sent: deque[str] = deque()

    def send(
        self,
        batch: OutboxBatch | None,
        *,
        replies: Iterable[tuple[str, str]] = (),
        applied: Mapping[int, Sequence[str]] | None = None,
        counts: Mapping[str, int] | None = None,
    ) -> None:
        """Deletes the lane entries just applied, publishes and answers, in one step."""
        keys = self._keys
        sections: list[Sequence[tuple[str | int, ...]]] = [
            [(keys.lane(lane), id) for lane, ids in (applied or {}).items() for id in ids],
            [
                (keys.channel(session), keys.deleted(session), index_tag(session), seq, kind, body)
                for session, seq, kind, body in (batch.updates if batch else ())
            ],
            [
                (keys.reply(token), reply, self._reply_seconds)
                for token, reply in (*(batch.replies if batch else ()), *replies)
            ],
            list((counts or {}).items()),
        ]
        if any(sections):
            arguments = chain.from_iterable(chain([len(rows)], *rows) for rows in sections)
            self._send([keys.updates, keys.update_index, keys.counters], list(arguments))
        if batch:
            self._sent.append(batch.id)

    def confirm(self) -> None:
        """Clears what was sent from the outbox. Doing so later spares each batch a commit."""
        if sent := [self._sent.popleft() for _ in range(len(self._sent))]:
            self._database.write(lambda tx: updates.confirm(tx, sent))

    def resend(self, now: float) -> None:
        """Sends what a dead worker, or one cut off from Redis, left in the outbox."""
        for batch in self._database.write(
            lambda tx: updates.claim_overdue(tx, now=now, again_at=now + RESEND_SECONDS, limit=50)
        ):
            self.send(batch)

    def trim(self, *, seconds: float) -> bool:
        """Removes a run of the stream's aged entries, and says whether any may be left."""
        keys = self._keys
        newest = max(0, int((self._redis.time()[0] - seconds) * 1000))
        found: list[tuple[bytes, dict[bytes, bytes]]]
        found = self._redis.xrange(keys.updates, max=newest, count=_STEP)  # type: ignore[assignment]
        arguments: list[str] = []
        for entry, fields in found:
            id, body = entry.decode(), json.loads(fields[b"update"])
            arguments += id, f"{index_tag(body['session'])} {body['seq']} {id}"
        if found:
            self._trim([keys.updates, keys.update_index, keys.trimmed], arguments)
        return len(found) == _STEP
