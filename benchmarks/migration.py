"""Times the upgrade of a database of the last release that holds a million messages.

The database is the recorded one of `tests/release`, with its ordinary and its proxied sessions
copied again and again. The baseline is one plain read of every message.
"""

import gzip
import time
from contextlib import closing
from pathlib import Path

import psycopg

from benchmarks.rig import report
from offturn.store.database import Database

DUMP = Path(__file__).parents[1] / "tests/release/62d8301/postgresql.sql.gz"
MESSAGES = 1_000_000
_COPIED = "NOT IN ('heavy', 'fetching', 'pending')"  # Their few messages are unusually large.
_RENAMED = ("id", "session", "parent", "owner", "title_claim", "title_stem", "key", "name")


def run(rig):
    url = rig.postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(gzip.decompress(DUMP.read_bytes()))
    with psycopg.connect(url, autocommit=True) as connection:
        _multiply(connection)
        connection.execute("VACUUM ANALYZE")
        counts = "SELECT count(*), count(DISTINCT session), sum(length(body)) FROM messages"
        began = time.perf_counter()
        messages, sessions, _ = connection.execute(counts).fetchone()
        reading = time.perf_counter() - began
    with closing(Database(url)) as database:
        began = time.perf_counter()
        database.migrate()
        migrating = time.perf_counter() - began
    figures = ("upgrading", migrating), ("reading them once", reading)
    report(f"{messages:,} messages in {sessions:,} sessions", *figures, unit="s", target="none")


def _multiply(connection):
    (each,) = connection.execute(
        f"SELECT count(*) FROM messages WHERE session {_COPIED}"
    ).fetchone()
    tables = connection.execute(
        "SELECT table_name, array_agg(column_name::text) FROM information_schema.columns"
        " WHERE table_schema = 'public' GROUP BY table_name"
    )
    for table, columns in tables.fetchall():
        if table in ("jobs", "refusals") or not (table == "sessions" or "session" in columns):
            continue
        names = [name for name in columns if (table, name) != ("search_passages", "id")]
        values = (f"'c' || copy || \"{x}\"" if x in _RENAMED else f'"{x}"' for x in names)
        connection.execute(
            f"""INSERT INTO {table} ("{'", "'.join(names)}") SELECT {", ".join(values)}"""
            f" FROM {table}, generate_series(1, {MESSAGES // each}) AS copy"
            f" WHERE {'id' if table == 'sessions' else 'session'} {_COPIED}"
        )
