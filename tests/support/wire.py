"""A client that knows only the wire contract."""

import json
import uuid
import zlib

import redis

from tests.support.waiting import eventually


class Wire:
    def __init__(self, url, prefix="offturn", *, pump=lambda: None):
        self.url, self.prefix, self._pump = url, prefix, pump
        self.redis = redis.Redis.from_url(url, protocol=2, socket_timeout=60)

    def lane(self, session):
        return zlib.crc32(str(session).encode(errors="replace")) % 16

    def put(self, lane, raw):
        """Publishes any bytes at all."""
        return self.redis.xadd(f"{self.prefix}:events:{lane}", {"event": raw})

    def send(self, session, type, **fields):
        """Publishes without waiting, and returns the event's id."""
        event = {"id": uuid.uuid4().hex, "type": type, "session": session, **fields}
        self.put(self.lane(session), json.dumps(event))
        return event["id"]

    def begin(self, session, type, **fields):
        """Publishes, and returns the token to give to `reply`."""
        token = uuid.uuid4().hex
        self.send(session, type, reply_to=token, **fields)
        return token

    def reply(self, token, wait=40):
        self._pump()
        found = self.redis.blpop([f"{self.prefix}:reply:{token}"], timeout=wait)
        assert found, f"no reply in {wait} s"
        return json.loads(found[1])

    def ask(self, session, type, **fields):
        return self.reply(self.begin(session, type, **fields))

    def ok(self, session, type, **fields):
        reply = self.ask(session, type, **fields)
        assert reply["ok"], reply
        return reply

    def refused(self, session, type, **fields):
        """The error of an event that must be refused."""
        reply = self.ask(session, type, **fields)
        assert not reply["ok"], reply
        return reply["error"]

    def updates(self, session, *types):
        found = self.ok(session, "updates")["updates"]
        return [each for each in found if not types or each["type"] in types]

    def stream(self):
        entries = self.redis.xrange(f"{self.prefix}:updates")
        return [json.loads(fields[b"update"]) for _, fields in entries]

    def counter(self, name):
        return int(self.redis.hget(f"{self.prefix}:counters", name) or 0)

    def settled(self, session):
        """The session once it has no unfinished job."""
        return eventually(lambda: not (got := self.ok(session, "get"))["pending"] and got, 40)
