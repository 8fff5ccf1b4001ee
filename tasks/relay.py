"""Carries committed updates and replies to Redis."""

import json
from collections import deque
from collections.abc import Iterable, Mapping, Sequence

from redis import Redis, RedisError

from offturn._keys import Keys, index_tag
from store import updates
from store.database import Database
from store.updates import Parcel

RESEND_SECONDS = 3.0
_TOMBSTONE_SECONDS = 3600
_STEP = 500

# The index maps a session to its stream entries, so that `deleted` can remove them. The tombstone
# stops a slower worker from publishing the session's text afterwards.
_PUBLISH = f"""
for i = 1, #ARGV, 6 do
  local channel, tombstone, tag, seq, kind, body = unpack(ARGV, i, i + 5)
  local deleted_at = tonumber(redis.call('GET', tombstone) or 0)
  if kind == 'deleted' then
    for _, member in ipairs(redis.call('ZRANGEBYLEX', KEYS[2], '[' .. tag, '(' .. tag .. '~')) do
      local earlier, entry = string.match(member, ' (%d+) (.+)$')
      if tonumber(earlier) < tonumber(seq) then
        redis.call('XDEL', KEYS[1], entry)
        redis.call('ZREM', KEYS[2], member)
      end
    end
    if tonumber(seq) > deleted_at then
      redis.call('SET', tombstone, seq, 'EX', {_TOMBSTONE_SECONDS})
    end
  end
  if tonumber(seq) >= deleted_at or kind == 'erased' then
    local entry = redis.call('XADD', KEYS[1], '*', 'update', body)
    redis.call('ZADD', KEYS[2], 0, tag .. ' ' .. seq .. ' ' .. entry)
    redis.call('PUBLISH', channel, body)
  end
end
"""


class Relay:
    def __init__(self, redis: Redis, database: Database, keys: Keys, *, reply_seconds: int) -> None:
        self._redis, self._database, self._keys = redis, database, keys
        self._reply_seconds = reply_seconds
        self._sent: deque[str] = deque()

    def send(
        self,
        parcel: Parcel | None,
        *,
        replies: Iterable[tuple[str, str]] = (),
        applied: Mapping[int, Sequence[str]] | None = None,
        counts: Mapping[str, int] | None = None,
    ) -> None:
        """Publishes, answers, and deletes the lane entries just applied, all or nothing."""
        keys, pipeline = self._keys, self._redis.pipeline()
        if parcel and parcel.updates:
            arguments: list[str] = []
            for session, seq, kind, body in parcel.updates:
                arguments += keys.channel(session), keys.deleted(session), index_tag(session)
                arguments += str(seq), kind, body
            pipeline.eval(_PUBLISH, 2, keys.updates, keys.update_index, *arguments)
        for token, reply in (*(parcel.replies if parcel else ()), *replies):
            pipeline.rpush(keys.reply(token), reply)
            pipeline.expire(keys.reply(token), self._reply_seconds)
        for lane, entries in (applied or {}).items():
            pipeline.xdel(keys.lane(lane), *entries)
        for name, count in (counts or {}).items():
            pipeline.hincrby(keys.counters, name, count)
        try:
            pipeline.execute()
        except RedisError as error:
            # The driver quotes the command that failed, and with it the start of a reply.
            raise RedisError(str(error).rpartition("of pipeline caused error: ")[2]) from None
        if parcel:
            self._sent.append(parcel.id)

    def confirm(self) -> None:
        """Clears what was sent from the outbox. Doing so later spares each batch a commit."""
        if sent := [self._sent.popleft() for _ in range(len(self._sent))]:
            self._database.write(lambda tx: updates.confirm(tx, sent))

    def resend(self, now: float) -> None:
        """Sends what a dead worker, or one cut off from Redis, left in the outbox."""
        for parcel in self._database.write(
            lambda tx: updates.claim_overdue(tx, now=now, again_at=now + RESEND_SECONDS, limit=50)
        ):
            self.send(parcel)

    def trim(self, *, seconds: float) -> bool:
        """Removes a run of the stream's aged entries, and says whether any may be left."""
        keys = self._keys
        newest = max(0, int((self._redis.time()[0] - seconds) * 1000))
        found: list[tuple[bytes, dict[bytes, bytes]]]
        found = self._redis.xrange(keys.updates, max=newest, count=_STEP)  # type: ignore[assignment]
        if found:
            bodies = {entry.decode(): json.loads(fields[b"update"]) for entry, fields in found}
            members = [
                f"{index_tag(b['session'])} {b['seq']} {entry}" for entry, b in bodies.items()
            ]
            pipeline = self._redis.pipeline()
            pipeline.xdel(keys.updates, *bodies)
            pipeline.zrem(keys.update_index, *members)
            pipeline.set(keys.trimmed, found[-1][0])
            pipeline.execute()
        return len(found) == _STEP
