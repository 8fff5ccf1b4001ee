"""A model provider on loopback, with Messages, Chat Completions and Responses, whole or streamed.

    with Provider() as provider:
        # Anthropic's base URL is provider.url, and OpenAI's is provider.url + "/v1".
        provider.script = [Reply(calls=[("weather", {"city": "Oslo"})]), Reply("It rains.")]
        provider.respond = lambda body: titled("Reset router")      # text, or a Reply
        provider.respond = in_turn(Reply(status=529), "Fine.")      # the last one repeats
        with provider.holding():                                    # or hold() and release()
            eventually(lambda: provider.in_flight == 1)

The script answers first, and then `respond`, which runs on the request's thread before any hold. By
default a title prompt gets a title that differs for each ask, and anything else a sentence that
differs too. It refuses what the real APIs do (see `provider_rules`), and more than `window` tokens.
Other routes answer with a description of the request.
"""

import json
import select
import sys
import threading
import zlib
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from tests.support import provider_rules as rules
from tests.support import provider_streams as streams
from tests.support.provider_rules import as_the_model_reads as as_the_model_reads
from tests.support.provider_rules import cache_marks as cache_marks
from tests.support.provider_streams import Reply

FORMATS = {
    "/v1/messages": "anthropic",
    "/v1/chat/completions": "openai",
    "/v1/responses": "responses",
}
_OWN_CALL = "x-offturn-own-call"


@dataclass
class Received:
    """One request, and what became of it."""

    path: str
    headers: dict
    raw: bytes
    sent: bytearray = field(default_factory=bytearray)
    refusal: str | None = None
    hung_up: bool = False

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def history(self):
        return self.body.get("messages") or self.body["input"]


def titled(title):
    return json.dumps({"title": title})


def wants_title(body):
    form = body.get("output_config", {}).get("format") or {}
    form = body.get("response_format", {}).get("json_schema", form)
    return "title" in form.get("schema", {}).get("properties", {})


def prompt_of(body):
    """The text of the request's last message, without the order that closes a title's prompt."""
    content = body["messages"][-1]["content"]
    text = content if isinstance(content, str) else "".join(b.get("text", "") for b in content)
    return text.partition("\n\nDo not answer that. ")[0]


def default_answer(body):
    mark = f"{zlib.crc32(prompt_of(body).encode()):08x}"
    return titled(f"Model title {mark}") if wants_title(body) else f"Model answer {mark}."


def in_turn(*answers):
    waiting, lock = list(answers), threading.Lock()

    def respond(_body):
        with lock:
            return waiting.pop(0) if len(waiting) > 1 else waiting[0]

    return respond


class Provider(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, respond=None, *, delay=0.0, strict=True):
        """Each answer takes `delay` seconds. Unless `strict`, no request is checked or kept."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.respond, self.delay, self.strict = respond, delay, strict
        self.script, self.window, self.numbers = [], 10**9, count(1)
        self.received, self.requests, self.headers = [], [], []
        """Every request, and then the body and the headers of each that was not refused."""
        self.in_flight = self.most_in_flight = 0
        self.flowing, self.closed = threading.Event(), threading.Event()
        """While `flowing` is clear, a stream stops after its first event, and a body waits."""
        self._lock = threading.Lock()
        self.release()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.release()
        self.shutdown()
        self.server_close()

    @property
    def refusals(self):
        return [each.refusal for each in self.received if each.refusal]

    def hold(self):
        self.flowing.clear()

    def release(self):
        self.flowing.set()

    @contextmanager
    def holding(self):
        self.hold()
        try:
            yield self
        finally:
            self.release()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Callers hang up on purpose.
            super().handle_error(request, client_address)

    def fault_in(self, format, body, tokens):
        if tokens <= self.window:
            return rules.fault_in_history(format, body)
        if format == "anthropic":
            return f"prompt is too long: {tokens} tokens > {self.window} maximum"
        return f"This model's maximum context length is {self.window} tokens."

    @contextmanager
    def answering(self, received, body, number):
        """Yields the reply to a request, which counts as in flight until the block ends."""
        with self._lock:
            if self.strict:
                self.requests.append(body)
                self.headers.append(received.headers)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            reply = self.script.pop(0) if self.script else None
        try:
            if reply is None and (self.respond or _OWN_CALL in received.headers):
                reply = (self.respond or default_answer)(body)
            reply = f"Réponse number {number}." if reply is None else reply
            yield Reply(reply) if isinstance(reply, str) else reply
        finally:
            with self._lock:
                self.in_flight -= 1


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        if len(raw := self.rfile.read(length)) < length:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.received = Received(self.path, headers, raw)
        if self.server.strict:
            self.server.received.append(self.received)
        if format := FORMATS.get(self.path.partition("?")[0]):
            self._answer(format)
        elif _OWN_CALL in headers:
            self._refuse(rules.Refusal("Not found", 404))
        else:
            self._whole(Reply(), {"method": self.command, "path": self.path, "bytes": len(raw)})

    do_GET = do_DELETE = do_POST

    def _answer(self, format):
        server, received, tokens = self.server, self.received, len(self.received.raw) // 4
        try:
            body = received.body
            if server.strict and _OWN_CALL in received.headers:
                rules.check_own_call(format, received.headers, body)
            if server.strict and (fault := server.fault_in(format, body, tokens)):
                raise rules.Refusal(fault)
        except rules.Refusal as refusal:
            return self._refuse(refusal)
        except (ValueError, LookupError, TypeError, AttributeError):
            return self._refuse(rules.Refusal("malformed request"))
        number = next(server.numbers)
        with server.answering(received, body, number) as reply:
            whole, events = _written(format, body, reply, number, tokens)
            is_stream = events and body.get("stream")
            if not (is_stream or self._may_go_on()):
                return server.flowing.wait()  # The model works on, though its caller has gone.
            server.closed.wait(server.delay)
        return self._stream(reply, events) if is_stream else self._whole(reply, whole)

    def _refuse(self, refusal):
        self.received.refusal = refusal.cause
        self._whole(Reply(status=refusal.status), streams.error_body(refusal.cause, refusal.status))

    def _whole(self, reply, body):
        data = reply.raw or json.dumps(body, indent=1).encode()
        data = zlib.compress(data, wbits=31) if reply.gzip else data
        length = 2**30 if reply.trickle else len(data)
        self._begin(reply, {"Content-Type": "application/json", "Content-Length": length})
        while reply.trickle and not self.server.closed.wait(0.02):
            self.wfile.write(b" ")
        self.received.sent += data
        self.wfile.write(data)

    def _stream(self, reply, events):
        if reply.fails_midway or reply.breaks_midway:
            ending = [streams.error_body(reply.text)] if reply.fails_midway else []
            events = events[: len(events) // 2] + ending
        self._begin(reply, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        packer = zlib.compressobj(wbits=31)
        for data in map(streams.frame, events):
            if reply.gzip:
                data = packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)
            self._chunk(data)
            if not self._may_go_on():
                return
        if reply.gzip:
            self._chunk(packer.flush())
        if reply.breaks_midway:
            self.close_connection = True
        else:
            self._chunk(b"")

    def _begin(self, reply, headers):
        self.send_response(reply.status)
        encoding = {"Content-Encoding": "gzip"} if reply.gzip else {}
        for name, value in {**headers, **encoding, **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _chunk(self, data):
        self.received.sent += data
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _may_go_on(self):
        """Waits while answers are held, and says whether the caller is still there."""
        while not self.server.flowing.wait(0.05 if self.server.strict else None):
            if select.select([self.connection], [], [], 0)[0]:
                self.received.hung_up = self.close_connection = True
                return False
        return True


def _written(format, body, reply, number, tokens):
    """Returns the reply as a whole body, and as the events of a stream unless it is an error."""
    if reply.status != 200:
        return streams.error_body(reply.text, reply.status, reply.error_code), None
    given = (
        reply,
        number,
        body["model"],
        tokens if reply.input_tokens is None else reply.input_tokens,
    )
    if format == "anthropic":
        return streams.messages_answer(*given, reply.thinking and rules.signature(body))
    if format == "openai":
        with_usage = body.get("stream_options", {}).get("include_usage")
        return streams.chat_answer(*given, with_usage=with_usage)
    return streams.responses_answer(*given, body.get("tools") or ())
