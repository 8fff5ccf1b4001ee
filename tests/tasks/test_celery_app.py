"""Celery only carries calls to drain a queue, so losing one is no fault."""

from offturn.keys import Keys
from offturn.tasks.celery_app import Broker


def test_a_call_that_arrives_while_the_worker_stops_is_dropped():
    drained = []
    pool = Broker(None, Keys()).consumer(drained.append, name="worker", threads=1).pool
    pool.start()
    pool.apply_async(drained.append, ("early",), callback=lambda _: None).get()
    pool.close()
    pool.stop()
    pool.apply_async(drained.append, ("late",))
    assert drained == ["early"]
