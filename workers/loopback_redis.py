"""fakeredis on a loopback port, for embedded mode.

Its own TCP server writes to a non-blocking socket, which drops the connection on a reply of a
few megabytes, and it polls for pushed messages every 10 ms. This one keeps its commands, and
gives each connection a blocking reader and writer. It also asks for a password, which fakeredis
never does, and saves waiting events in a spool.
"""

import hmac
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any
from urllib.parse import quote

from fakeredis import FakeRedis, FakeServer
from fakeredis._helpers import OK
from fakeredis._socket import FakeSocket
from redis import AuthenticationError, Redis

from offturn.errors import Unavailable
from offturn.workers import resp
from offturn.workers.spool import Spool

_END = object()
_MOST_BYTES_BEFORE_AUTH = 16 * 1024


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def __init__(self, port: int, password: str, spool: Spool | None) -> None:
        super().__init__(("127.0.0.1", port), _Connection)
        self.data, self.password, self.spool = FakeServer(), password.encode(), spool
        self.peers: set[socket.socket] = set()
        self.own_client = FakeRedis(server=self.data)

    def service_actions(self) -> None:
        # fakeredis frees an expired key only when it is asked for, or when the keys are counted.
        self.own_client.dbsize()


class _Commands(FakeSocket):
    """Runs one connection's commands, once it has given the password."""

    def __init__(self, server: _Server) -> None:
        super().__init__(server.data, db=0, client_class=Redis, client_info={"resp": 2})
        self._password, self._spool = server.password, server.spool
        self.is_authenticated = False

    def _process_command(self, fields: list[bytes]) -> None:
        name = fields[0].upper() if fields else b""
        if name == b"AUTH":
            if self._authenticate(fields[-1]):
                self.put_response(OK.value)
        elif name == b"HELLO" and len(fields) >= 5 and fields[2].upper() == b"AUTH":
            if self._authenticate(fields[4]):
                super()._process_command(fields[:2] + fields[5:])
        elif self.is_authenticated:
            super()._process_command(fields)
        else:
            self.put_response(AuthenticationError("The password is what `offturn token` prints."))

    def _authenticate(self, password: bytes) -> bool:
        self.is_authenticated = hmac.compare_digest(password, self._password)
        if not self.is_authenticated:
            self.put_response(AuthenticationError("invalid username-password pair"))
        return self.is_authenticated

    def _run_command(self, func: Any, sig: Any, args: list[Any], from_script: bool) -> Any:
        """Mirrors changes to the lanes in the spool, before the command is answered."""
        result = super()._run_command(func, sig, args, from_script)
        if self._spool and sig.name == "xadd" and isinstance(result, bytes):
            if b"event" in args[1:-1]:
                self._spool.add(args[0], result, args[args.index(b"event", 1) + 1])
        elif self._spool and sig.name == "xdel":
            for entry in args[1:]:
                self._spool.remove(args[0], entry)
        return result


class _Connection(BaseRequestHandler):
    server: _Server

    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.server.peers.add(self.request)
        commands, received = _Commands(self.server), 0
        replies: Any = commands.responses
        threading.Thread(target=self._write, args=(replies,), daemon=True).start()
        try:
            # Anything that is not Redis's protocol, such as a web page's request, ends here.
            with suppress(Exception):
                while data := self.request.recv(2**22):
                    commands.sendall(data)
                    received += len(data)
                    if received > _MOST_BYTES_BEFORE_AUTH and not commands.is_authenticated:
                        break
        finally:
            replies.put(_END)
            commands.close()
            self.server.peers.discard(self.request)

    def _write(self, replies: Any) -> None:
        protocol = 2
        with suppress(OSError):
            while (reply := replies.get()) is not _END:
                protocol = resp.protocol_agreed(reply) or protocol
                self.request.sendall(resp.encode(reply, protocol))


@contextmanager
def loopback_redis(port: int, password: str, spool: Spool | None = None) -> Iterator[str]:
    """Serves until the block ends, and gives the server's URL."""
    try:
        server = _Server(port, password, spool)
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on 127.0.0.1:{port}: {error.strerror}. Choose another --redis-port."
        ) from None
    with server:
        for lane, entry, event in spool.waiting() if spool else ():
            server.own_client.xadd(lane, {"event": event}, id=entry)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"redis://:{quote(password, safe='')}@127.0.0.1:{server.server_address[1]}/0"
        finally:
            server.shutdown()
            for peer in server.peers.copy():
                with suppress(OSError):
                    peer.shutdown(socket.SHUT_RDWR)
