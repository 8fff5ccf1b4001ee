"""The things that go wrong. They touch only servers and workers that the run itself started."""

import json
import random
import signal
import time
from collections import Counter

import psycopg
import redis

from tests.support.provider import Reply, default_answer
from tests.support.servers import PostgresStandby, RedisServer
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
    def __init__(self, seed, cluster, redis_server, pooler, sender, published):
        self._random = random.Random(seed)
        self._cluster, self._redis_server, self._postgres = cluster, redis_server, pooler.server
        self._pooler = pooler
        self._sender, self._published = sender, published
        self.done = Counter()

    def deal(self, calm):
        """Deals every fault once, in a seeded order, about `calm` seconds apart."""
        deck = [self.kill_worker, self.kill_worker, self.pause_worker, self.drain_worker]
        deck += [self.kill_redis, self.crash_postgres, self.wipe_celery, self.empty_redis]
        deck += [self.fail_redis_over, self.fail_postgres_over, self.restart_all_workers]
        for fault in self._random.sample(deck, len(deck)):
            time.sleep(calm * self._random.uniform(0.3, 1.7))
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

    def restart_all_workers(self):
        """A rolling restart: each worker drains once its replacement has joined."""
        for worker in self._living():
            self._cluster.start()
            worker.terminate()
            assert worker.wait(120) == 0, "a worker did not drain cleanly"

    def fail_redis_over(self):
        """A replica takes over. The old primary is read-only at first, and then its address moves.

        The failover waits for the replica, since nobody promises to keep what Redis itself loses.
        """
        old = self._redis_server
        with RedisServer(*old.options) as new:
            _command(old, "CONFIG", "SET", "repl-diskless-sync-delay", 0)
            _command(new, "REPLICAOF", "127.0.0.1", old.port)
            eventually(
                lambda: _command(old, "INFO").get("slave0", {}).get("state") == "online", 300
            )
            eventually(lambda: not _command(new, "INFO")["aof_rewrite_in_progress"], 300)
            _command(old, "FAILOVER")
            eventually(lambda: _command(new, "INFO")["role"] == "master", 300)
            time.sleep(0.5)
            old.stop(signal.SIGKILL)
            _command(new, "CONFIG", "SET", "port", old.port)
            new.port = old.port
            _swap(old, new)

    def fail_postgres_over(self):
        """The primary crashes, its synchronous standby is promoted, and the pooler turns to it."""
        old = self._postgres
        with PostgresStandby(old) as new:
            with psycopg.connect(old.url(), autocommit=True) as connection:
                connection.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
                connection.execute("SELECT pg_reload_conf()")
                state = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"
                eventually(lambda: connection.execute(state).fetchone(), 300)
                # This commit waits until the standby has all that came before it.
                connection.execute("COMMENT ON SCHEMA public IS 'caught up'")
            old.stop(signal.SIGQUIT)
            new.promote()
            _swap(old, new)
        self._pooler.prepare()
        self._pooler.process.send_signal(signal.SIGHUP)

    def wipe_celery(self):
        client = self._cluster.wire.redis
        for key in client.scan_iter(f"{self._cluster.prefix}:celery:*"):
            client.delete(key)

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


def _command(server, *words):
    with redis.Redis.from_url(server.url, protocol=2, socket_timeout=60) as client:
        return client.execute_command(*words)


def _swap(old, new):
    """Makes the run's server object stand for the new server, and the other for the stopped one."""
    old.__dict__, new.__dict__ = new.__dict__, old.__dict__


def unreliable_model(seed):
    chance = random.Random(seed)

    def respond(body):
        time.sleep(chance.choice([0.05, 0.1, 0.3, 0.3, 1, 3]))  # The last is past the timeout.
        troubles = [Reply(status=529), Reply(status=429, headers={"retry-after": "1"})]
        troubles += [Reply(status=400), Reply(""), Reply("Half a", stop_reason="max_tokens")]
        return chance.choice(troubles) if chance.random() < 0.15 else default_answer(body)

    return respond
