"""The far side of a model call: Anthropic's and OpenAI's HTTP APIs on loopback.

    with ModelServer() as models:
        # ANTHROPIC_BASE_URL is models.url; an OpenAI base URL is models.url + "/v1".
        # Any API key will do, but /v1/messages needs one.
        models.respond = lambda body: titled("Reset router")    # text, or an Answer
        models.respond = in_turn(Answer(status=529), "Fine.")   # the last one repeats
        with models.holding():                                  # or hold() and release()
            ...
            eventually(lambda: models.in_flight == 1)

`respond` gets the parsed request and runs on the request's thread, before any hold. By default a
title prompt gets a title that differs for each ask, and anything else a short sentence.

`requests` has the bodies of the valid requests, `headers` their headers, and `refusals` the cause
of each request that a real API would refuse (see `model_rules`). `delay` adds seconds to every
answer, and `most_in_flight` is the most requests that were open at once.
"""

import json
import sys
import threading
import zlib
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_rules import Refusal, check_chat_request, check_messages_request

_FINISH_REASONS = {
    "end_turn": "stop",
    "max_tokens": "length",
    "refusal": "content_filter",
    "tool_use": "tool_calls",
}
_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}


@dataclass(frozen=True)
class Answer:
    text: str = ""
    """With an error status, the error's message."""
    status: int = 200
    stop_reason: str | None = None
    """In Anthropic's words, for both APIs. Default: `end_turn`, or `tool_use` with a call."""
    headers: dict = field(default_factory=dict)
    thinking: str | None = None
    tool_use: dict | None = None
    """A call, as `{"id", "name", "input"}`."""
    error_code: str | None = None
    input_tokens: int | None = None
    """Default, as for `output_tokens`: a quarter of the characters."""
    output_tokens: int | None = None
    raw: bytes | None = None
    """A body to send as it is."""
    trickle: bool = False
    """Sends spaces for ever in place of a body."""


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


class ModelServer:
    def __init__(self, respond=default_answer, *, delay=0.0):
        self.respond, self.delay = respond, delay
        self.requests, self.headers, self.refusals = [], [], []
        self.in_flight = self.most_in_flight = 0
        self.closed = threading.Event()
        self._lock, self._released = threading.Lock(), threading.Event()
        self.release()

    def __enter__(self):
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.models = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.release()
        self._http.shutdown()
        self._http.server_close()

    def hold(self):
        self._released.clear()

    def release(self):
        self._released.set()

    @contextmanager
    def holding(self):
        self.hold()
        try:
            yield self
        finally:
            self.release()

    def answer(self, path, headers, body):
        check = {"/v1/messages": check_messages_request, "/v1/chat/completions": check_chat_request}
        if path not in check:
            return self._refuse(404, "Not found")
        key = headers.get("x-api-key") or headers.get("authorization", "")[len("Bearer ") :]
        if not key and (path == "/v1/messages" or body.get("model", "").startswith("gpt-")):
            return self._refuse(401, "An API key is required")
        try:
            check[path](body)
        except Refusal as refusal:
            return self._refuse(400, str(refusal))
        with self._lock:
            self.headers.append(headers)
            self.requests.append(body)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            answer = self.respond(body)
            self._released.wait()
            self.closed.wait(self.delay)
        finally:
            with self._lock:
                self.in_flight -= 1
        return Answer(answer) if isinstance(answer, str) else answer

    def _refuse(self, status, cause):
        self.refusals.append(cause)
        return Answer(cause, status=status)


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Callers time out and get killed.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length, models = int(self.headers["content-length"]), self.server.models
        sent = self.rfile.read(length)
        if len(sent) < length:
            raise ConnectionResetError
        body, path = json.loads(sent), self.path.partition("?")[0]
        answer = models.answer(path, {k.lower(): v for k, v in self.headers.items()}, body)
        payload = answer.raw or json.dumps(_render(path, answer, body, length)).encode()
        self.send_response(answer.status)
        size = 2**30 if answer.trickle else len(payload)
        headers = {"content-type": "application/json", "content-length": size, **answer.headers}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        while answer.trickle and not models.closed.wait(0.02):
            self.wfile.write(b" ")
        self.wfile.write(payload)

    def log_message(self, *_):
        pass


def _render(path, answer, body, length):
    if answer.status != 200:
        kind = "api_error" if answer.status >= 500 else "invalid_request_error"
        error = {"type": _ERROR_TYPES.get(answer.status, kind), "message": answer.text}
        if answer.error_code:
            error |= {"code": answer.error_code, "details": {"error_code": answer.error_code}}
        return {"type": "error", "error": error}
    read = length // 4 if answer.input_tokens is None else answer.input_tokens
    wrote = len(answer.text) // 4 + 1 if answer.output_tokens is None else answer.output_tokens
    stop = answer.stop_reason or ("tool_use" if answer.tool_use else "end_turn")
    shape = _message if path == "/v1/messages" else _chat_completion
    return {"model": body["model"], **shape(answer, stop, read, wrote)}


def _message(answer, stop, read, wrote):
    blocks = [
        answer.thinking and {"type": "thinking", "thinking": answer.thinking, "signature": "c2ln"},
        answer.text and {"type": "text", "text": answer.text},
        answer.tool_use and {"type": "tool_use", **answer.tool_use},
    ]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "content": list(filter(None, blocks)),
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": {"input_tokens": read, "output_tokens": wrote},
    }


def _chat_completion(answer, stop, read, wrote):
    message = {"role": "assistant", "content": answer.text or None}
    if answer.thinking:
        message["reasoning_content"] = answer.thinking
    if call := answer.tool_use:
        function = {"name": call["name"], "arguments": json.dumps(call["input"])}
        message["tool_calls"] = [{"id": call["id"], "type": "function", "function": function}]
    finish = _FINISH_REASONS.get(stop, stop)
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": read, "completion_tokens": wrote, "total_tokens": read + wrote},
    }
