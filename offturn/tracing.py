"""OpenTelemetry traces, through its API alone. With no SDK set up, no span is made.

Redis and SQL carry no trace context, so a W3C `traceparent` travels in each event and in each
job's row. Spans hold ids and numbers, and never text or an exception's message.
"""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext

from opentelemetry import trace
from opentelemetry.trace import INVALID_SPAN, Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from offturn.errors import OffturnError
from offturn.tenancy import plain, tenant_of

Attributes = Mapping[str, str | int]

_TRACER = trace.get_tracer("offturn")
_W3C = TraceContextTextMapPropagator()
_NO_SPAN = nullcontext(INVALID_SPAN)


def span(
    name: str,
    *,
    parent: str | None = None,
    session: str | None = None,
    kind: SpanKind = SpanKind.CONSUMER,
    attributes: Attributes | None = None,
) -> AbstractContextManager[Span]:
    """Runs a block in a span under the `traceparent` in `parent`, else under the current span.

    Only a server's span may begin a trace, so untraced events and jobs cost next to nothing. A
    process that records nothing still passes a given parent on, to the processes that do.
    """
    if parent is None and kind is not SpanKind.SERVER and trace.get_current_span() is INVALID_SPAN:
        return _NO_SPAN
    named = {"gen_ai.conversation.id": plain(session)} if session else {}
    if session and (tenant := tenant_of(session)):
        named["offturn.tenant"] = tenant
    return _span(name, parent, kind, {**named, **(attributes or {})})


def model_call(provider: str, model: str, session: str) -> AbstractContextManager[Span]:
    """Runs a block in a span that follows OpenTelemetry's conventions for a call of a model."""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
    }
    return span(f"chat {model}", session=session, kind=SpanKind.CLIENT, attributes=attributes)


def headers() -> dict[str, str]:
    """Returns the current span's `traceparent` as a header or an event's field, if there is one."""
    found: dict[str, str] = {}
    if trace.get_current_span().get_span_context().is_valid:
        _W3C.inject(found)
        found.pop("tracestate", None)  # Its values are other vendors' text.
    return found


@contextmanager
def _span(name: str, parent: str | None, kind: SpanKind, attributes: Attributes) -> Iterator[Span]:
    context = _W3C.extract({"traceparent": parent}) if parent else None
    with _TRACER.start_as_current_span(
        name, context, kind, attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            cause = error.code if isinstance(error, OffturnError) else type(error).__name__
            current.set_attribute("error.type", cause)
            current.set_status(StatusCode.ERROR)
            raise
