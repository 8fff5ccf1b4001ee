"""fakeredis on a loopback port, for embedded mode.

Its own TCP server writes to a non-blocking socket, which drops the connection on a reply of a
few megabytes, and it polls for pushed messages every 10 ms. This one keeps its commands, and
gives each connection a blocking reader and writer.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any

from fakeredis import FakeRedis, FakeRedisConnection, FakeServer

from offturn.errors import Unavailable
from offturn.workers import resp

_END = object()


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Connection)
        self.data = FakeServer()
        self.peers: set[socket.socket] = set()
        self._own_client = FakeRedis(server=self.data)

    def service_actions(self) -> None:
        # fakeredis frees an expired key only when it is asked for, or when the keys are counted.
        self._own_client.dbsize()


class _Connection(BaseRequestHandler):
    server: _Server

    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.server.peers.add(self.request)
        client: Any = FakeRedisConnection(server=self.server.data, protocol=2)
        commands = client.get_socket()
        replies = commands.responses
        threading.Thread(target=self._write, args=(replies,), daemon=True).start()
        try:
            # Anything that is not Redis's protocol, such as a web page's request, ends here.
            with suppress(Exception):
                while data := self.request.recv(2**22):
                    commands.sendall(data)
        finally:
            replies.put(_END)
            client.disconnect()
            self.server.peers.discard(self.request)

    def _write(self, replies: Any) -> None:
        protocol = 2
        with suppress(OSError):
            while (reply := replies.get()) is not _END:
                protocol = resp.protocol_agreed(reply) or protocol
                self.request.sendall(resp.encode(reply, protocol))


@contextmanager
def loopback_redis(port: int) -> Iterator[str]:
    try:
        server = _Server(port)
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on 127.0.0.1:{port}: {error.strerror}. Choose another --redis-port."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"redis://127.0.0.1:{server.server_address[1]}/0"
        finally:
            server.shutdown()
            for peer in server.peers.copy():
                with suppress(OSError):
                    peer.shutdown(socket.SHUT_RDWR)
