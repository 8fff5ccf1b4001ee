"""Finds where workers differ in ways that make the service behave differently by lane."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from offturn.jsonio import dumps
from offturn.tasks.cluster import Report
from offturn.tasks.intake.lanes import WorkerInfo

# Jobs are leased for seconds, by the clocks of the workers.
_CLOCK_SECONDS = 2
_LONGEST_VALUE = 60


def disagreements(workers: Sequence[WorkerInfo], reports: Mapping[str, Report]) -> Iterator[str]:
    """Yields a sentence for each model, setting and clock in which the workers differ."""
    for queue in sorted({queue for each in workers for queue in each.models}):
        if lacking := [each.name for each in workers if queue not in each.models]:
            yield f"No model for {queue} on {', '.join(lacking)}; other workers take those jobs."

    holders: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for worker, report in reports.items():
        for name, value in {**report.config, **report.defaults}.items():
            holders[name][dumps(value)].append(worker)
    for name, by_value in sorted(holders.items()):
        if len(by_value) > 1:
            sides = (f"{v[:_LONGEST_VALUE]} on {', '.join(on)}" for v, on in by_value.items())
            yield f"Workers disagree on OFFTURN_{name.upper()}: {'; '.join(sides)}."

    for worker, report in reports.items():
        if abs(report.clock_ahead) >= _CLOCK_SECONDS:
            side = "ahead of" if report.clock_ahead > 0 else "behind"
            yield f"The clock of {worker} is {abs(report.clock_ahead):.0f} s {side} Redis's."
