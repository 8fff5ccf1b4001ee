"""The things that go wrong. They touch only servers and workers that the run itself started."""

import random
import signal
import time
from collections import Counter

from tests.support.model_server import Answer, default_answer


class Faults:
    def __init__(self, seed, cluster, redis_server, postgres, *, pause_seconds):
        self._random = random.Random(seed)
        self._cluster, self._redis_server, self._postgres = cluster, redis_server, postgres
        self._pause_seconds = pause_seconds
        self.done = Counter()

    def deal(self):
        """Every fault once, in a seeded order."""
        deck = [self.kill_worker, self.kill_worker, self.pause_worker, self.drain_worker]
        deck += [self.kill_redis, self.crash_postgres, self.wipe_celery]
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
        time.sleep(self._pause_seconds)
        worker.send_signal(signal.SIGCONT)

    def kill_redis(self):
        self._restart(self._redis_server, signal.SIGKILL)

    def crash_postgres(self):
        self._restart(self._postgres, signal.SIGQUIT)  # No checkpoint, so it recovers from its log.

    def wipe_celery(self):
        redis = self._cluster.wire.redis
        for key in redis.scan_iter(f"{self._cluster.prefix}:celery:*"):
            redis.delete(key)

    def _victim(self):
        return self._random.choice([each for each in self._cluster.workers if each.poll() is None])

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
