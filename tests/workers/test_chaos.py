"""The promises hold while workers, Redis, PostgreSQL and the model fail."""

import pytest

from benchmarks.chaos.run import run

pytestmark = [pytest.mark.timeout(420), pytest.mark.usefixtures("redis_server", "postgres_server")]


def test_every_promise_holds_through_one_of_each_fault():
    result = run(seed=1, events=600, per_second=40)
    assert result.broken == []
    assert len(result.faults) == 10
    assert min(result.fetches, result.erasures) > 0


def test_the_checker_notices_workers_that_lack_their_guards():
    result = run(seed=1, events=300, without=("idempotency", "rename"), faults=False, patience=20)
    broken = {promise for promise, _ in result.broken}
    assert {"nothing applies twice", "no rename is overwritten"} <= broken
