"""Carries committed updates and replies to Redis."""

import json
import math
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from redis import Redis

from offturn.keys import Keys, index_tag
from offturn.store import tenants, updates
from offturn.store.database import Database
from offturn.store.updates import OutboxBatch
from offturn.tasks.config import DAY, Config
from offturn.tenancy import plain, tenant_of

RESEND_SECONDS = 3.0
_TOMBSTONE_SECONDS = 3600
_STEP = 500
_TITLE_STARTS = ", ".join(f"'{start}'" for start in updates.TITLE_STARTS)

# These are scripts that begin by deleting, because a Redis at its `maxmemory` lets such a script
# write on, whereas it refuses a MULTI. So workers can empty a Redis that gateways have filled.
_SEND = f"""
local counters, publications, forgotten = unpack(KEYS)
local known_publications, seq_seconds, at = tonumber(ARGV[1]), ARGV[2], 2
if tonumber(redis.call('GET', publications) or 0) < known_publications then return -1 end
local function each(width, act)
  at = at + 1
  for _ = 1, tonumber(ARGV[at]) do
    act(unpack(ARGV, at + 1, at + width))
    at = at + width
  end
end

each(2, function(lane, entries)
  local ids = {{}}
  for id in string.gmatch(entries, '%S+') do table.insert(ids, id) end
  redis.call('XDEL', lane, unpack(ids))
end)

local function holds_title(stream, entry)
  local found = redis.call('XRANGE', stream, entry, entry)[1]
  for _, start in ipairs({{{_TITLE_STARTS}}}) do
    if found and string.sub(found[2][2], 1, #start) == start then return true end
  end
end

-- The index maps a session to its stream entries, so that a delete or an erasure can remove them.
-- The tombstone stops a slower worker from publishing the session's text afterwards.
each(10, function(stream, index, channel, tombstone, highest, tag, id, seq, kind, body)
  local deleted_at = tonumber(redis.call('GET', tombstone) or 0)
  if kind == 'deleted' or kind == 'messages.erased' then
    for _, member in ipairs(redis.call('ZRANGEBYLEX', index, '[' .. tag, '(' .. tag .. '~')) do
      local earlier, entry = string.match(member, ' (%d+) (.+)$')
      local is_earlier = tonumber(earlier) < tonumber(seq)
      if is_earlier and (kind == 'deleted' or holds_title(stream, entry)) then
        redis.call('XDEL', stream, entry)
        redis.call('ZREM', index, member)
      end
    end
    redis.call('PUBLISH', forgotten, id)
    if tonumber(seq) > deleted_at then
      redis.call('SET', tombstone, seq, 'EX', {_TOMBSTONE_SECONDS})
    end
  end
  if tonumber(seq) >= deleted_at or kind == 'erased' then
    local entry = redis.call('XADD', stream, '*', 'update', body)
    redis.call('ZADD', index, 0, tag .. ' ' .. seq .. ' ' .. entry)
    redis.call('PUBLISH', channel, body)
    redis.call('INCR', publications)
    if tonumber(seq) > tonumber(redis.call('GET', highest) or 0) then
      redis.call('SET', highest, seq, 'EX', seq_seconds)
    end
  end
end)

each(3, function(key, reply, seconds)
  redis.call('RPUSH', key, reply)
  redis.call('EXPIRE', key, seconds)
end)

each(2, function(name, count) redis.call('HINCRBY', counters, name, count) end)
return tonumber(redis.call('GET', publications) or 0)
"""

# Subscribers learn of lost updates as they learn of those that have aged out.
_MARK_LOSS = """
if tonumber(redis.call('GET', KEYS[1]) or 0) >= tonumber(ARGV[1]) then return end
local time = redis.call('TIME')
local now = tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000)
for i = 2, #KEYS do
  redis.call('DEL', KEYS[i])
  redis.call('SET', KEYS[i], string.format('%.0f-0', now - 1))
end
redis.call('SET', KEYS[1], ARGV[1])
"""

_TRIM = """
for i = 1, #ARGV, 2 do
  redis.call('XDEL', KEYS[1], ARGV[i])
  redis.call('ZREM', KEYS[2], ARGV[i + 1])
end
local newest, marked = ARGV[#ARGV - 1], redis.call('GET', KEYS[3]) or '0-0'
if tonumber(string.match(newest, '%d+')) >= tonumber(string.match(marked, '%d+')) then
  redis.call('SET', KEYS[3], newest)
end
"""


class Relay:
    def __init__(self, redis: Redis, database: Database, keys: Keys, config: Config) -> None:
        self._redis, self._database, self._keys = redis, database, keys
        self._reply_seconds = config.reply_seconds
        self._seq_seconds = math.ceil(config.retention_days * DAY)
        self._publications = 0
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
        sections: list[Sequence[tuple[str | int | memoryview, ...]]] = [
            [(keys.lane(lane), " ".join(ids)) for lane, ids in (applied or {}).items() if ids],
            [
                (*self._names(session), seq, kind, body)
                for session, seq, kind, body in (batch.updates if batch else ())
            ],
            [
                (keys.reply(token), _uncopied(reply), self._reply_seconds)
                for token, reply in (*(batch.replies if batch else ()), *replies)
            ],
            list((counts or {}).items()),
        ]
        if any(sections):
            self._run(sections)
        if batch:
            self._sent.append(batch.id)

    def check_for_loss(self) -> None:
        """Tells subscribers if Redis has lost updates. Each `send` does that too."""
        self._run([(), (), (), ()])

    def check_for_earlier_loss(self, *, started: float) -> None:
        """Tells subscribers if Redis was emptied while no worker ran."""
        with self._database.read() as tx:
            # Until the first update, Redis has neither a count nor a stream.
            signs = self._keys.publications, self._keys.updates
            if updates.any_before(tx, started) and not self._redis.exists(*signs):
                self._publications = 1
        self.check_for_loss()

    def published_seqs(self, sessions: Collection[str]) -> dict[str, int]:
        """Returns the highest `seq` that subscribers have lately been sent for each session."""
        names = [self._keys_of(tenant_of(id)).published_seq(plain(id)) for id in sessions]
        found: Any = self._redis.mget(names)
        return {session: int(seq or 0) for session, seq in zip(sessions, found, strict=True)}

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

    def trim(self, tenant: str | None = None, *, seconds: float) -> bool:
        """Removes a run of a tenant's aged updates, and says whether any may be left."""
        keys = self._keys_of(tenant)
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

    def announce_dropped(self, sessions: Iterable[str]) -> None:
        """Tells the processes that cache text of sessions that go with no `deleted` update."""
        with self._redis.pipeline(transaction=False) as commands:
            for id in sessions:
                commands.publish(self._keys.forgotten, id)
            commands.execute()

    def forget_tenant(self, tenant: str) -> None:
        """Deletes all of a tenant's own keys: its updates, and what its renamers hold."""
        for key in self._redis.scan_iter(f"{self._keys_of(tenant).tenant_stem}*", count=10_000):
            self._redis.unlink(key)

    def _keys_of(self, tenant: str | None) -> Keys:
        return self._keys if tenant is None else Keys(self._keys.prefix, tenant)

    def _names(self, id: str) -> tuple[str, ...]:
        keys, session = self._keys_of(tenant_of(id)), plain(id)
        names = keys.channel(session), keys.deleted(session), keys.published_seq(session)
        return keys.updates, keys.update_index, *names, index_tag(session), id

    def _run(self, sections: Sequence[Sequence[tuple[str | int | memoryview, ...]]]) -> None:
        names = [self._keys.counters, self._keys.publications, self._keys.forgotten]
        arguments = list(chain.from_iterable(chain([len(rows)], *rows) for rows in sections))
        while (count := self._send(names, [self._publications, self._seq_seconds, *arguments])) < 0:
            self._mark_loss()
        self._publications = max(self._publications, count)

    def _mark_loss(self) -> None:
        with self._database.read() as tx:
            marks = [self._keys_of(tenant).trimmed for tenant in (None, *tenants.every(tx))]
        names = [self._keys.publications, *marks]
        self._redis.eval(_MARK_LOSS, len(names), *names, self._publications)


def _uncopied(reply: str) -> str | memoryview:
    """The driver copies a string three times as it packs it, and sends a memoryview as it is."""
    return memoryview(reply.encode()) if len(reply) > 2**20 else reply
