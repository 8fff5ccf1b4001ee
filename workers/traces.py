"""Sends a process's traces to the collector that OpenTelemetry's own variables name, if any."""

import os

import structlog
from opentelemetry import trace

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


def export_traces() -> None:
    """Sets the SDK up, unless a wrapper such as `opentelemetry-instrument` already has."""
    is_set_up = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    is_off = os.environ.get("OTEL_TRACES_EXPORTER", "").strip().lower() == "none"
    if is_set_up or is_off or not any(map(os.environ.get, _ENDPOINTS)):
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        # The variables may be meant for other programs, so this does not stop the process.
        structlog.get_logger().warning("no traces are sent: install offturn with its `otel` extra")
        return
    name = os.environ.get("OTEL_SERVICE_NAME") or "offturn"
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
