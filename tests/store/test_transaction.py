"""Long lists of values are split among statements."""

import pytest

from offturn.store.transaction import per_statement


@pytest.mark.parametrize(
    ("count", "lengths"), [(0, []), (10_000, [10_000]), (20_001, [10_000, 10_000, 1])]
)
def test_every_value_goes_in_one_statement_in_order(count, lengths):
    values = list(range(count))
    runs = list(per_statement(values))
    assert [len(run) for run in runs] == lengths
    assert [value for run in runs for value in run] == values
