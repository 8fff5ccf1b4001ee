"""How long a month's bill takes for 10,000 owners, from the event to its reply.

    python -m benchmarks.costs

Every owner chats on each of 30 days, and is given a title on every third. The period begins and
ends at 23:00 UTC, as a month in Berlin does, so the calls of two days are read one by one.
"""

import time
from contextlib import closing
from statistics import median

from benchmarks.rig import Rig
from offturn import Client
from offturn.context.costs import Totals
from offturn.store.database import Database
from tests.support.service import Cluster

OWNERS, DAYS, CALLS_A_DAY, SAMPLES = 10_000, 30, 5, 3
DAY, FIRST_DAY = 86_400, 20_788
_CALL = Totals(1, 0, 1, 30, 41_000, 2_100, 420, 19_000, 6_800, 9_900, 17_800, 6_200)


def run(rig):
    period = {"since": FIRST_DAY * DAY - 3600, "until": (FIRST_DAY + DAYS) * DAY - 3600}
    urls = {"SQLite": f"sqlite:///{rig.folder}/costs.db", "PostgreSQL": rig.postgres.new_database()}
    for name, url in urls.items():
        _fill(url)
        with Cluster(rig.redis_server.url, url, rig.folder / "workers.log") as cluster:
            cluster.start(1)
            with Client(rig.redis_server.url, prefix=cluster.prefix, timeout=60) as client:
                for by in (None, "owner", "day", "model"):
                    seconds, report = _timed(client, by=by, **period)
                    found = f"{report.calls:,} calls in {len(report.groups):,} groups"
                    print(f"  {name}, by {by or 'nothing'}: {seconds:.2f} s, {found} (target < 1)")


def _timed(client, **fields):
    samples = []
    for _ in range(SAMPLES):
        started = time.perf_counter()
        report = client.costs(**fields)
        samples.append(time.perf_counter() - started)
    return median(samples), report


def _fill(url):
    """Writes the rows in SQL, as sending the calls would take an hour."""
    numbers = (
        f"WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {OWNERS - 1})"
    )
    days = f"(SELECT i + {FIRST_DAY - 1} AS day FROM n WHERE i <= {DAYS}) AS days"
    each_day = ", ".join(str(CALLS_A_DAY * each) for each in _CALL)
    each_call = ", ".join(map(str, _CALL))
    sums = ", ".join(f"sum({name})" for name in Totals._fields)
    statements = [
        f"INSERT INTO bills SELECT 1, day, '', 'owner-' || i, 'chat', false, {each_day}"
        f" FROM {days}, n",
        f"INSERT INTO bills SELECT 1, day, '', 'owner-' || i, 'titles', true, {each_call}"
        f" FROM {days}, n WHERE (day + i) / 3 * 3 = day + i",
        f"INSERT INTO bills SELECT 8, day / 8 * 8, tenant, owner, model, own, {sums}"
        " FROM bills GROUP BY 2, 3, 4, 5, 6",
        # A report reads no call of the days in between, so those are left out.
        f"INSERT INTO calls SELECT day * {DAY}.0 + i * {DAY / OWNERS}, 'c' || k, '', 'owner-' || i,"
        f" 's' || i, 'chat', false, {each_call} FROM {days}, n,"
        f" (SELECT i AS k FROM n WHERE i < {CALLS_A_DAY}) AS each_call"
        f" WHERE day IN ({FIRST_DAY - 1}, {FIRST_DAY + DAYS - 1})",
    ]
    with closing(Database(url)) as database:
        database.migrate()
        with database.engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement.replace("SELECT", f"{numbers} SELECT", 1))
            if database.is_postgres:
                connection.exec_driver_sql("ANALYZE")


if __name__ == "__main__":
    with Rig() as rig:
        run(rig)
