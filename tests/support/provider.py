"""A chat provider on loopback, with Messages, Chat Completions and Responses, whole or streamed.

    with Provider() as provider:
        # Anthropic's base URL is provider.url, and OpenAI's is provider.url + "/v1".
        provider.script = [Reply(calls=[("weather", {"city": "Oslo"})]), Reply("It rains.")]

Once the script has run out, each reply is a different sentence. Like the real ones, it answers 400
to a history that `validator` refuses, to thinking whose prefix has changed, to misplaced cache
marks, and to more than `window` tokens. Other routes answer with a description of the request.
"""

import json
import select
import threading
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from tests.support import provider_streams as streams
from tests.support import validator
from tests.support.provider_streams import Reply

FORMATS = {
    "/v1/messages": "anthropic",
    "/v1/chat/completions": "openai",
    "/v1/responses": "responses",
}
_STALE = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."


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


def cache_marks(value):
    """Returns the marks in a request or a part of one, in the order of the prompt."""
    if isinstance(value, list):
        return [mark for each in value for mark in cache_marks(each)]
    if not isinstance(value, dict):
        return []
    inner = cache_marks([value.get(name) for name in ("tools", "system", "messages", "content")])
    return inner + ([value["cache_control"]] if "cache_control" in value else [])


def as_the_model_reads(value):
    """Returns messages without cache marks and null fields, and with all content as blocks."""
    if isinstance(value, list):
        return list(map(as_the_model_reads, value))
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("content"), str) and value.get("role") in ("user", "assistant"):
        value = value | {"content": [{"type": "text", "text": value["content"]}]}
    kept = {k: v for k, v in value.items() if k != "cache_control" and v is not None}
    return {k: v if k == "input" else as_the_model_reads(v) for k, v in kept.items()}


class Provider(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, *, strict=True):
        """Unless it is `strict`, it neither checks nor keeps requests, as a benchmark needs."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.strict, self.numbers = strict, count(1)
        self.script, self.received, self.window = [], [], 10**9
        self.flowing = threading.Event()
        """While this is clear, a stream stops after its first event, and a whole body waits."""
        self.flowing.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.flowing.set()
        self.shutdown()
        self.server_close()

    @property
    def refusals(self):
        return [each.refusal for each in self.received if each.refusal]

    def handle_error(self, request, client_address):
        """Callers hang up on purpose."""

    def fault_in(self, format, body, tokens):
        if tokens > self.window:
            if format == "anthropic":
                return f"prompt is too long: {tokens} tokens > {self.window} maximum"
            return f"This model's maximum context length is {self.window} tokens."
        history = body.get("messages") or body["input"]
        if isinstance(history, str) or "previous_response_id" in body:
            return None
        lifetimes = [mark.get("ttl", "5m") for mark in cache_marks(body)]
        if len(lifetimes) > 4 or lifetimes != sorted(lifetimes):
            return "too many cache marks, or a longer lifetime after a shorter one"
        context = _context(format, body, history)
        try:
            validator.check_accepted(context)
        except AssertionError as error:
            return f"invalid history: {error}"
        try:
            if format == "anthropic":
                validator.check_signed(context)
        except AssertionError:
            return _STALE
        return None


def _context(format, body, history):
    system = as_the_model_reads(body.get("system") or body.get("instructions"))
    if format == "responses":
        return {"format": format, "system": system, "messages": history}
    return {"format": format, "system": system, "messages": as_the_model_reads(history)}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.received = Received(self.path, headers, raw)
        if self.server.strict:
            self.server.received.append(self.received)
        if format := FORMATS.get(self.path.partition("?")[0]):
            self._answer(format)
        else:
            self._whole(Reply(), {"method": self.command, "path": self.path, "bytes": len(raw)})

    do_GET = do_DELETE = do_POST

    def _answer(self, format):
        server, tokens = self.server, len(self.received.raw) // 4
        try:
            body = self.received.body
            fault = server.strict and server.fault_in(format, body, tokens)
        except (ValueError, LookupError, TypeError, AttributeError):
            fault = "malformed request"
        if fault:
            self.received.refusal = fault
            return self._whole(Reply(status=400), streams.error_body(fault))
        number = next(server.numbers)
        reply = server.script.pop(0) if server.script else Reply(f"Réponse number {number}.")
        if reply.status != 200:
            return self._whole(reply, streams.error_body(reply.text))
        given = reply, number, body["model"], tokens
        if format == "anthropic":
            context = reply.thinking and _context(format, body, body["messages"])
            signature = context and validator.signature(context["system"], context["messages"])
            whole, events = streams.messages_answer(*given, signature)
        elif format == "openai":
            with_usage = body.get("stream_options", {}).get("include_usage")
            whole, events = streams.chat_answer(*given, with_usage=with_usage)
        else:
            whole, events = streams.responses_answer(*given)
        if body.get("stream"):
            return self._stream(reply, events)
        return self._may_go_on() and self._whole(reply, whole)

    def _whole(self, reply, body):
        data = json.dumps(body, indent=1).encode()
        data = zlib.compress(data, wbits=31) if reply.gzip else data
        self._begin(reply, {"Content-Type": "application/json", "Content-Length": len(data)})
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
