"""One trace leads from a caller through the event and its job to the model call, with no text."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider

from offturn import Client
from tests.support.messages import user
from tests.support.provider import Provider
from tests.support.proxied import Chat, Proxied
from tests.support.waiting import eventually

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
PARENT = f"00-{TRACE}-{CALLER}-01"


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def collector(stack):
    server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Collector))
    server.bodies = []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return server


def spans_of(collector, trace):
    requests = map(ExportTraceServiceRequest.FromString, collector.bodies)
    scopes = (x for each in requests for found in each.resource_spans for x in found.scope_spans)
    return {x.name: x for scope in scopes for x in scope.spans if x.trace_id.hex() == trace}


def test_a_trace_reaches_the_model_call_from_a_gateway_and_from_the_proxy(
    cluster, stack, collector
):
    model = stack.enter_context(Provider())
    service = cluster(0, model=model, title_model="small")
    service.environment |= {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
        "OTEL_BSP_SCHEDULE_DELAY": "50",
        "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE": "content",
    }
    service.start()
    client = stack.enter_context(Client(service.url, prefix=service.prefix))
    with TracerProvider().get_tracer("gateway").start_as_current_span("message") as gateway:
        client.turn("s", [user("Plan a trip to Zanzibar")])
    trace = f"{gateway.get_span_context().trace_id:032x}"
    spans = eventually(lambda: "job title" in (found := spans_of(collector, trace)) and found)
    event, job, call = (spans[name] for name in ("event turn", "job title", "chat small"))
    assert int(event.parent_span_id.hex(), 16) == gateway.get_span_context().span_id
    assert (job.parent_span_id, call.parent_span_id) == (event.span_id, job.span_id)
    assert model.headers[0]["traceparent"].startswith(f"00-{trace}-{call.span_id.hex()}")
    attributes = {each.key: each.value for each in call.attributes}
    assert attributes["gen_ai.conversation.id"].string_value == "s"
    assert attributes["gen_ai.usage.input_tokens"].int_value > 0

    proxy = stack.enter_context(Proxied(service.url, service.prefix))
    Chat(proxy, headers={"traceparent": PARENT, "X-Offturn-Session": "p"}).say("Zanzibar again")
    eventually(
        lambda: {"event sync", "event turn", "job title"} <= spans_of(collector, TRACE).keys()
    )
    assert b"Zanzibar" not in b"".join(collector.bodies)


def test_a_repeat_under_another_trace_is_the_same_event(manual):
    wire, event = manual().wire, {"id": "1", "messages": [user("Hello")]}
    wire.ok("s", "turn", **event, traceparent=PARENT)
    assert wire.ok("s", "turn", **event, traceparent="malformed")["repeat"]
