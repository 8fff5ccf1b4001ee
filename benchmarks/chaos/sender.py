"""Publishes the script's events, choosing lanes as the first release's client does."""

import threading
import time
import zlib
from contextlib import suppress

import redis

from tests.support.waiting import eventually

_RUNS_A_SECOND = 40
_MOST_WAITING = 2000
"""A run waits while its first lane holds more events, so a slow machine only takes longer."""

# Of a run that is sent again, only the last event is repeated, as by a gateway that sends them one
# by one. The script's refused events would succeed if they came again after later ones.
_PUBLISH = """
local prefix, run, most = ARGV[1], ARGV[2], tonumber(ARGV[3])
local lanes = tonumber(redis.call('GET', prefix .. ':lanes') or 16)
local function lane(at) return string.format('%s:events:%d', prefix, tonumber(ARGV[at]) % lanes) end
if redis.call('XLEN', lane(4)) > most then return false end
local is_repeat = redis.call('SET', 'last-run', run, 'GET') == run
for at = is_repeat and #ARGV - 1 or 4, #ARGV, 2 do
  redis.call('XADD', lane(at), '*', 'event', ARGV[at + 1])
end
return 1
"""


class Sender:
    def __init__(self, wire):
        self._wire = wire
        self.sent = 0
        self.pause = threading.Lock()
        """Nothing is sent while someone else holds this."""

    def send(self, sends, per_second):
        """Publishes in short runs, since Redis syncs each write to disk."""
        length = max(1, per_second // _RUNS_A_SECOND)
        while run := sends[self.sent : self.sent + length]:
            due = time.monotonic() + len(run) / per_second
            with self.pause:
                eventually(lambda run=run: self._try(run), 120, interval=0.1)
            self.sent += len(run)
            time.sleep(max(0.001, due - time.monotonic()))

    def _try(self, run):
        wire = self._wire
        events = [x for session, raw in run for x in (zlib.crc32(session.encode()), raw)]
        with suppress(redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError):
            return wire.redis.eval(_PUBLISH, 0, wire.prefix, self.sent, _MOST_WAITING, *events)
