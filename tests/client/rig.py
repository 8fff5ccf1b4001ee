import asyncio
import contextlib
import inspect
import select
import socket
import socketserver
import threading
import time

import offturn


class Awaited:
    """Calls an asyncio client or subscription as if it were the blocking one."""

    def __init__(self, inner, loop):
        self._inner, self._loop = inner, loop

    @classmethod
    def client(cls, *args, **options):
        return cls(offturn.AsyncClient(*args, **options), asyncio.new_event_loop())

    def __getattr__(self, name):
        def call(*args, **options):
            work = getattr(self._inner, name)(*args, **options)
            assert inspect.iscoroutine(work)
            result = self._loop.run_until_complete(work)
            is_subscription = isinstance(result, offturn.AsyncSubscription)
            return Awaited(result, self._loop) if is_subscription else result

        return call

    def close(self):
        self.aclose()
        if isinstance(self._inner, offturn.AsyncClient):
            self._loop.close()


class Proxy(socketserver.ThreadingTCPServer):
    """The network between a client and Redis."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Pipe)
        self.target, self.url = port, f"redis://127.0.0.1:{self.server_address[1]}/0"
        self.down = False
        self.stalled = False
        """While this is set, connections stay open and nothing passes through them."""
        self.lose = None
        """The next answer from Redis that holds these bytes is lost with its connection."""
        self.open, self.opened, self.sent = set(), 0, bytearray()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @contextlib.contextmanager
    def outage(self):
        self.down = True
        for each in list(self.open):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        try:
            yield
        finally:
            self.down = False

    def __exit__(self, *_):
        self.down = True
        self.shutdown()
        self.server_close()


class _Pipe(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, near = self.server, self.request
        proxy.open.add(near)
        proxy.opened += 1
        far = socket.create_connection(("127.0.0.1", proxy.target))
        with far, contextlib.suppress(OSError):
            while not proxy.down:
                source = select.select([near, far], [], [])[0][0]
                while proxy.stalled and not proxy.down:
                    time.sleep(0.01)
                if not (data := source.recv(65536)):
                    break
                if source is near:
                    proxy.sent += data
                elif proxy.lose and proxy.lose in data:
                    proxy.lose = None
                    break
                (far if source is near else near).sendall(data)
        proxy.open.discard(near)
