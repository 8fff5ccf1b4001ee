"""A frozen worker loses its locks, and a slow one still commits."""

from contextlib import closing

from offturn.store import sessions
from offturn.store.database import Database


def test_slow_work_loses_its_locks_once_and_then_commits(postgres_server):
    url, runs = postgres_server.new_database(), []
    with closing(Database(url, stall_seconds=0.3)) as slow, closing(Database(url)) as other:
        slow.migrate()

        def count(tx):
            tx.lock(["s"], now=0)
            tx.sessions["s"].seq += 1

        def stall(tx):
            count(tx)
            runs.append(tx)
            if len(runs) == 1:
                other.write(count)  # Waits until PostgreSQL has ended this transaction.

        other.write(count)
        slow.write(stall)
        with other.read() as tx:
            assert (len(runs), sessions.peek(tx, "s").seq) == (2, 3)
