"""What the loopback Discord and Telegram servers share: HTTP, a record of calls, and faults."""

import json
import threading
import time
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Call:
    method: str
    path: str
    headers: dict
    body: dict
    at: float = field(default_factory=time.monotonic)
    status: int | None = None


@dataclass
class Answer:
    status: int
    body: object
    """JSON, or a string to send as a web page."""
    headers: dict = field(default_factory=dict)


HANG_UP = Answer(0, "")
"""As a fault: the call takes effect, and the connection closes before its answer."""


class Window:
    """At most `count` calls for each key in any `seconds`."""

    def __init__(self, count, seconds):
        self.count, self.seconds, self.spent = count, seconds, defaultdict(list)

    def spend(self, key):
        """Counts a call and returns 0, or returns the seconds until one is allowed."""
        now = time.monotonic()
        spent = self.spent[key] = [at for at in self.spent[key] if at > now - self.seconds]
        if len(spent) >= self.count:
            return spent[0] + self.seconds - now
        spent.append(now)
        return 0


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Tests kill clients in the middle of a call.
            super().handle()

    def serve(self):
        address = urlsplit(self.path)
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        is_json = self.headers.get_content_type() == "application/json"
        body = json.loads(text) if is_json and text else dict(parse_qsl(text or address.query))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.platform.receive(
            Call(self.command, unquote(address.path), headers, body)
        )
        if answer is HANG_UP:
            self.close_connection = True
            return
        is_page = isinstance(answer.body, str)
        content = (answer.body if is_page else json.dumps(answer.body)).encode()
        self.send_response(answer.status)
        self.send_header("Content-Type", "text/html" if is_page else "application/json")
        for name, value in {"Content-Length": len(content), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = serve

    def log_message(self, *_):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128


class PlatformServer:
    """A subclass gives `answer(call)` and `is_rename(call)`."""

    def __init__(self):
        self.calls = []
        self.faults = deque()
        """Answers that the next renames get in place of the real one."""
        self.renames = defaultdict(list)
        """The names that each thread was given through the API, in order."""
        self.changed = threading.Condition()
        self._stalled = set()

    def __enter__(self):
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        self._listener.platform = self
        self.origin = f"http://127.0.0.1:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown()
        self._listener.server_close()

    @property
    def rename_calls(self):
        return [call for call in self.calls if self.is_rename(call)]

    @contextmanager
    def stalling(self, matches):
        """Holds the calls that match, unanswered and without effect, until the block ends."""
        with self.changed:
            self._stalled.add(matches)
        try:
            yield
        finally:
            with self.changed:
                self._stalled.remove(matches)
                self.changed.notify_all()

    def receive(self, call):
        with self.changed:
            self.calls.append(call)
            self.changed.wait_for(lambda: not any(matches(call) for matches in self._stalled))
            fault = self.faults.popleft() if self.faults and self.is_rename(call) else None
            if fault is HANG_UP:
                self.answer(call)
            answer = fault or self.answer(call)
            call.status = answer.status
            return answer
