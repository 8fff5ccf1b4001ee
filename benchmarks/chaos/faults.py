"""The things that go wrong. They touch only servers and workers that the run itself started."""

import json
import random
import signal
import time
from collections import Counter

from tests.support.model_server import Answer, default_answer
from tests.support.waiting import eventually

_PAUSE_SECONDS = 4.5

# It spares a Redis that holds an event, since nobody promises to keep what Redis itself loses.
_EMPTY_IF_IDLE = """
for _, lane in ipairs(redis.call('KEYS', ARGV[1] .. ':events:*')) do
  if redis.call('XLEN', lane) > 0 then return false end
end
local updates = redis.call('XRANGE', ARGV[1] .. ':updates', '-', '+')
for _, key in ipairs(redis.call('KEYS', '*')) do
  if not string.find(key, ':reply:search-', 1, true) then redis.call('DEL', key) end
end
return {updates}
"""


class Faults:
    def __init__(self, seed, cluster, redis_server, postgres, sender, published):
        self._random = random.Random(seed)
        self._cluster, self._redis_server, self._postgres = cluster, redis_server, postgres
        self._sender, self._published = sender, published
        self.done = Counter()

    def deal(self):
        """Every fault once, in a seeded order."""
        deck = [self.kill_worker, self.kill_worker, self.pause_worker, self.drain_worker]
        deck += [self.kill_redis, self.crash_postgres, self.wipe_celery, self.empty_redis]
        for fault in self._random.sample(deck, len(deck)):
            time.sleep(self._random.uniform(0.2, 1.2))
            fault()
            self.done[fault.__name__] += 1

    def kill_worker(self):
        self._replace(signal.SIGKILL)

    def drain_worker(self):
        assert self._replace(signal.SIGTERM) == 0, "a worker did not drain cleanly"

    def pause_worker(self):
        worker = self._victim()
        worker.send_signal(signal.SIGSTOP)
        time.sleep(_PAUSE_SECONDS)
        worker.send_signal(signal.SIGCONT)

    def kill_redis(self):
        self._restart(self._redis_server, signal.SIGKILL)

    def crash_postgres(self):
        self._restart(self._postgres, signal.SIGQUIT)  # No checkpoint, so it recovers from its log.

    def wipe_celery(self):
        redis = self._cluster.wire.redis
        for key in redis.scan_iter(f"{self._cluster.prefix}:celery:*"):
            redis.delete(key)

    def empty_redis(self):
        """Redis comes back with nothing, and the sender must guess the lane count."""
        wire, workers = self._cluster.wire, self._living()
        with self._sender.pause:
            (entries,) = eventually(
                lambda: wire.redis.eval(_EMPTY_IF_IDLE, 0, wire.prefix), 600, interval=0.2
            )
            for worker in workers:
                worker.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        for worker in workers:
            worker.send_signal(signal.SIGCONT)
        self._published.lost += [json.loads(fields[1]) for _, fields in entries]

    def _living(self):
        return [each for each in self._cluster.workers if each.poll() is None]

    def _victim(self):
        return self._random.choice(self._living())

    def _replace(self, how):
        worker = self._victim()
        worker.send_signal(how)
        code = worker.wait(120)
        self._cluster.start()
        return code

    def _restart(self, server, how):
        server.stop(how)
        time.sleep(self._random.uniform(0.1, 1))
        server.start()


def unreliable_model(seed):
    chance = random.Random(seed)

    def respond(body):
        time.sleep(chance.choice([0.05, 0.1, 0.3, 0.3, 1, 3]))  # The last is past the timeout.
        troubles = [Answer(status=529), Answer(status=429, headers={"retry-after": "1"})]
        troubles += [Answer(status=400), Answer(""), Answer("Half a", stop_reason="max_tokens")]
        return chance.choice(troubles) if chance.random() < 0.15 else default_answer(body)

    return respond
