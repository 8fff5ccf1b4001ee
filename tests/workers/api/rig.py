"""An API in this process, and a reader of its streams."""

import json
import socket
from contextlib import ExitStack

import httpx2

from offturn.discovery import Address
from offturn.tenancy import new_token, token_hash
from offturn.workers.api.server import Api, listen
from offturn.workers.api.settings import ApiSettings
from offturn.workers.http.server import STALL_SECONDS
from offturn.workers.wiring import wire
from tests.support.service import make_settings, new_prefix
from tests.support.wire import Wire

TOKEN = "dummy-token-for-tests"


class Http(ExitStack):
    """The API in front of a `Running` or `Manual` service."""

    def __init__(self, behind, *, database=True, stall_seconds=STALL_SECONDS, **settings):
        super().__init__()
        self.behind, self.wire, self.service = behind, behind.wire, behind.service
        settings = {"token": TOKEN, **settings}
        settings = ApiSettings(**{f"api_{name}": value for name, value in settings.items()})
        listener = self.enter_context(listen(settings, 0))
        self.port = listener.getsockname()[1]
        address = Address(self.wire.url, self.wire.prefix)
        options = {
            "limits": self.service.config.limits,
            "service": self.service if database else None,
            "stall_seconds": stall_seconds,
        }
        self.url = self.enter_context(Api(listener, settings, address, **options)).url
        self.client = self.enter_context(connect(self.url))
        self.get, self.post = self.client.get, self.client.post

    def event(self, kind, session="s", *, params=None, headers=None, **fields):
        body = json.dumps({"session": session, **fields})
        return self.post(f"/v1/events/{kind}", content=body, params=params, headers=headers)

    def ok(self, kind, session="s", **fields):
        response = self.event(kind, session, **fields)
        assert response.status_code == 200, response.text
        return response.json()

    def add_tenant(self, name):
        """Returns the new tenant's token."""
        token = new_token()
        self.ok("tenant_set", None, name=name, create=True, token_hash=token_hash(token))
        return token

    def stream(self, *, resume=None, **params):
        return self.enter_context(Stream(self.client, resume=resume, **params))

    def socket(self, request):
        """A connection that has sent `request`, with the token added, and has read nothing."""
        peer = self.enter_context(socket.socket())
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        peer.settimeout(30)
        peer.connect(("127.0.0.1", self.port))
        peer.sendall(request.replace(b"\r\n", f"\r\nAuthorization: Bearer {TOKEN}\r\n".encode(), 1))
        return peer

    def metric(self, name):
        lines = self.get("/metrics").text.splitlines()
        return next(
            (float(each.split()[-1]) for each in lines if each.startswith(f"{name} ")), None
        )


class Unmigrated(ExitStack):
    """A service on a database in which no worker has made the tables yet."""

    def __init__(self, redis_url, database_url):
        super().__init__()
        prefix = new_prefix()
        settings = make_settings(redis_url=redis_url, database_url=database_url, prefix=prefix)
        self.service, _ = self.enter_context(wire(settings))
        self.wire = Wire(redis_url, prefix)


class Stream(ExitStack):
    def __init__(self, client, *, resume=None, **params):
        super().__init__()
        headers = {} if resume is None else {"Last-Event-ID": resume}
        response = self.enter_context(
            client.stream("GET", "/v1/updates", params=params, headers=headers)
        )
        assert response.status_code == 200, response.read()
        self.lines = response.iter_lines()
        self.id = self._block()["id"]

    def take(self, count):
        """The next events' data. `id` is left at the last one's."""
        found = []
        while len(found) < count:
            if "data" in (block := self._block()):
                self.id = block["id"]
                found.append(json.loads(block["data"]) | {"event": block.get("event")})
        return found

    def titles(self, count):
        return [each["title"] for each in self.take(count)]

    def _block(self):
        return dict(line.partition(": ")[::2] for line in iter(self.lines.__next__, ""))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def connect(url, token=TOKEN):
    headers = bearer(token) if token else {}
    return httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=40)


def refusal(response):
    body = response.json()
    assert body["ok"] is False
    assert body["error"]["message"]
    return response.status_code, body["error"]["code"]
