"""A list of values may be longer than the databases' limits on parameters."""

import pytest
from sqlalchemy import select

from offturn.store import histories, tables, updates
from offturn.store.transaction import per_statement
from tests.support.messages import user

BEYOND_THE_LIMITS = 260_000
"""PostgreSQL takes 65,535 parameters, and SQLite up to 250,000, depending on how it was built."""


def test_a_query_takes_any_number_of_values(manual, database_url):
    run, m = manual(database_url), tables.messages.c
    run.wire.ok("s", "turn", messages=[user("One"), user("Two")], owner="o")
    numbers = range(2, BEYOND_THE_LIMITS)
    names = ["s", *map(str, numbers)]
    with run.service.database.read() as tx:
        chosen = tx.among(m.position, numbers), tx.among(m.session, names)
        assert tx.execute(select(m.position).where(*chosen)).scalars().all() == [2]
        assert tx.execute(select(m.position).where(tx.among(m.position, []))).all() == []
        assert tx.look_up(select(m.position), m.session, names).scalars().all() == [1, 2]
        assert len(histories.kept(tx, "s", upto=2, positions=numbers)) == 1
    run.service.database.write(lambda tx: updates.confirm(tx, names))


@pytest.mark.parametrize(
    ("count", "lengths"), [(0, []), (10_000, [10_000]), (20_001, [10_000, 10_000, 1])]
)
def test_every_value_goes_in_one_statement_in_order(count, lengths):
    values = list(range(count))
    runs = list(per_statement(values))
    assert [len(run) for run in runs] == lengths
    assert [value for run in runs for value in run] == values
