"""Publishes the script's events, choosing lanes as the first release's client does."""

import threading
import time
import zlib
from contextlib import suppress

import redis

from tests.support.waiting import eventually

_PUBLISH = """
local lanes = tonumber(redis.call('GET', ARGV[1] .. ':lanes') or 16)
local lane = string.format('%d', tonumber(ARGV[2]) % lanes)
return redis.call('XADD', ARGV[1] .. ':events:' .. lane, '*', 'event', ARGV[3])
"""


class Sender:
    def __init__(self, wire):
        self._wire = wire
        self.pause = threading.Lock()
        """Nothing is sent while someone else holds this."""

    def send(self, sends, per_second):
        for session, raw in sends:
            with self.pause:
                eventually(lambda s=session, r=raw: self._try(s, r), 120)
            time.sleep(1 / per_second)

    def _try(self, session, raw):
        wire = self._wire
        with suppress(redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError):
            return wire.redis.eval(_PUBLISH, 0, wire.prefix, zlib.crc32(session.encode()), raw)
