"""Feeds a worker's lanes to intake: in batches, but one by one where a worker has died."""

from offturn.tasks.intake import batches
from offturn.tasks.intake.lanes import Lanes
from offturn.tasks.intake.poison_events import InFlight
from offturn.tasks.service import Service


def take_in(service: Service, lanes: Lanes, in_flight: InFlight, *, wait: bool = True) -> bool:
    """Applies the next batch, and says whether there was one."""
    batch = lanes.next_batch(wait=wait)
    if not batch:
        return False
    with in_flight.holding(batch) as deaths:
        if not deaths:
            batches.apply(service, batch)
            return True
    for entry in batch:
        lanes.keep()
        # Workers that are killed for hanging on the database must not count against the event.
        service.database.check()
        with in_flight.holding([entry]) as deaths:
            batches.apply(service, [entry], deaths=deaths)
    return True
