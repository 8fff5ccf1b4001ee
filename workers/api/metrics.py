"""Prometheus metrics: this process's own, and the whole deployment's from its status."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from offturn.tasks.operations.status import Backlog, Status

_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)
_COUNTERS = {
    "model_calls": "Calls of offturn's own models, for titles and summaries.",
    "input_tokens": "Tokens that offturn's own models read.",
    "output_tokens": "Tokens that offturn's own models wrote.",
    "chat_calls": "Calls of the chat model whose usage was reported.",
    "chat_unpriced_calls": "Those of them that had no price, which the costs leave out.",
    "chat_input_tokens": "The chat model's input that did not go through its cache.",
    "chat_cache_read_tokens": "The chat model's input that was read from its cache.",
    "chat_cache_write_tokens": "The chat model's input that was written to its cache.",
    "chat_output_tokens": "Tokens that the chat model wrote.",
    "chat_billed_tokens": "The chat model's input, with each token weighted by its price.",
    "chat_billed_tokens_without_offturn": "The same for whole histories. Less ours, the saving.",
    "chat_cost_millionths": "The chat model's cost, in millionths of the prices' currency.",
    "chat_cost_millionths_without_offturn": "The same for whole histories. Less ours, the saving.",
}


class Metrics:
    def __init__(self, streams: Callable[[], int]) -> None:
        own = self._registry = CollectorRegistry()
        ProcessCollector(registry=own)
        self._requests = Counter(
            "offturn_http_requests", "Requests answered.", ["route", "status"], registry=own
        )
        self._seconds = Histogram(
            "offturn_http_request_seconds",
            "Time until an answer begins.",
            ["route"],
            buckets=_BUCKETS,
            registry=own,
        )
        self.stalled = Counter(
            "offturn_http_stalled_readers", "Readers dropped for taking nothing.", registry=own
        )
        Gauge("offturn_http_streams", "Open update streams.", registry=own).set_function(streams)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def render(self, healthy: bool, status: Status | None) -> bytes:
        return generate_latest(_Deployment(healthy, status)) + generate_latest(self._registry)


@dataclass(frozen=True)
class _Deployment(Collector):
    healthy: bool
    status: Status | None

    def collect(self) -> Iterator[Metric]:
        yield _gauge("healthy", "1 while /healthz answers 200.", self.healthy)
        if (status := self.status) is None:
            return
        yield _gauge("needs_attention", "1 with any warning or failed job.", status.needs_attention)
        yield _gauge("warnings", "Warnings in the status.", len(status.warnings))
        yield _gauge("workers", "Workers that are running.", len(status.workers))
        yield _gauge("failed_jobs", "Jobs that ran out of attempts.", status.failed_job_count)
        yield _gauge("refused_events", "Refused events that are kept.", status.refused_event_count)
        backlogs: dict[str, Backlog] = {"events": status.events, "outbox": status.outbox}
        backlogs |= status.queues
        waiting = {name: each.waiting for name, each in backlogs.items()}
        ages = {name: each.oldest_seconds for name, each in backlogs.items()}
        running = {name: each.running for name, each in status.queues.items()}
        lanes = {str(lane): each.waiting for lane, each in enumerate(status.lanes)}
        yield _gauges("backlog", "Work that waits.", "queue", waiting)
        yield _gauges("backlog_age_seconds", "How long the oldest has waited.", "queue", ages)
        yield _gauges("running_jobs", "Jobs under way.", "queue", running)
        yield _gauges("lane_length", "Events that wait in each lane.", "lane", lanes)
        paused = status.paused_providers
        yield _gauges("provider_pause_seconds", "What is left of a back-off.", "provider", paused)
        failing = dict.fromkeys(status.provider_errors, 1)
        yield _gauges("provider_failing", "1 while its calls fail.", "provider", failing)
        for name, count in status.counters.items():
            meaning = _COUNTERS.get(name, "Counted over all workers.")
            yield CounterMetricFamily(f"offturn_{name}", meaning, count)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"offturn_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"offturn_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
