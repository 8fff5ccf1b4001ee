"""fakeredis on a loopback port, for embedded mode.

Its own TCP server writes to a non-blocking socket, which drops the connection on a reply of a
few megabytes, and it polls for pushed messages every 10 ms. This one keeps its commands and its
encoder, and gives each connection a blocking reader and writer.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any

from fakeredis import FakeRedisConnection, FakeServer
from fakeredis._clients._tcp_server import encode_reply

from offturn.errors import Unavailable

_END = object()


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Connection)
        self.data = FakeServer()
        self.peers: set[socket.socket] = set()


class _Connection(BaseRequestHandler):
    server: _Server

    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.server.peers.add(self.request)
        client: Any = FakeRedisConnection(server=self.server.data, protocol=2)
        commands = client.get_socket()
        replies = commands.responses
        threading.Thread(target=self._write, args=(commands, replies), daemon=True).start()
        try:
            # Anything that is not Redis's protocol, such as a web page's request, ends here.
            with suppress(Exception):
                while data := self.request.recv(2**22):
                    commands.sendall(data)
        finally:
            replies.put(_END)
            client.disconnect()
            self.server.peers.discard(self.request)

    def _write(self, commands: Any, replies: Any) -> None:
        with suppress(OSError):
            while (reply := replies.get()) is not _END:
                # A value sent as a simple string would reach typed clients as a status.
                is_value = isinstance(reply, bytes) and reply not in (b"OK", b"PONG", b"QUEUED")
                protocol = commands._client_info.protocol_version
                self.request.sendall(encode_reply(reply, protocol, nested=is_value))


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
