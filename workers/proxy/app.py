"""The proxy's ASGI application: it checks a request, forwards it, and relays the response."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from urllib.parse import unquote

import httpx2
import structlog
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from offturn.errors import Unavailable
from offturn.interceptor import AsyncTransport
from offturn.interceptor.flow import BILLED_TO
from offturn.interceptor.request import endpoint_called
from offturn.interceptor.transport import TENANT_EXTENSION
from offturn.messages.formats.http.refusals import error_body
from offturn.tenancy import is_tenant_token
from offturn.workers.http.access import Access
from offturn.workers.proxy.routing import upstream_for
from offturn.workers.proxy.settings import ProxySettings

TOKEN_HEADER = "x-offturn-token"

# These describe one connection, and not the message that travels on it.
_HOP_BY_HOP = (
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization"),
    *(b"proxy-connection", b"te", b"trailer", b"transfer-encoding", b"upgrade"),
)
_FOR_THE_PROXY = (b"host", b"expect", TOKEN_HEADER.encode())
# The caller decides how long to wait for a model, and its hanging up cancels the call.
_TIMEOUT = httpx2.Timeout(None, connect=30).as_dict()

log = structlog.get_logger()


class _Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.response = JSONResponse(error_body(status, f"offturn proxy: {message}"), status)


class App:
    def __init__(
        self,
        transport: AsyncTransport,
        settings: ProxySettings,
        access: Access,
        on_session: Callable[[str], object] | None = None,
    ) -> None:
        self._transport, self._settings, self._access = transport, settings, access
        self._on_session = on_session

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = Headers(scope=scope), scope["path"]
        try:
            if objection := self._access.objection(headers, path, public=path == "/healthz"):
                raise _Refused(403, objection)
            if path == "/healthz":
                # It stays healthy without the service, since it forwards calls all the same.
                await JSONResponse({"ok": True})(scope, receive, send)
                return
            tenant = await self._admit(headers.get(TOKEN_HEADER, ""))
            if headers.get("upgrade", "").lower() == "websocket":
                raise _Refused(426, "WebSockets are not relayed. Use HTTP.")
            upload = _Upload(receive)
            await self._forward_until_hang_up(self._request(scope, upload, tenant), upload, send)
        except _Refused as refused:
            response: Response = refused.response
            await response(scope, receive, send)

    async def _admit(self, token: str) -> str | None:
        """Checks the token, and returns its tenant or None for the default one.

        A tenant's token is checked even where none is needed, so that a wrong one never puts that
        tenant's chats among the default tenant's.
        """
        if not is_tenant_token(token):
            if self._access.accepts(token):
                return None
            raise _Refused(401, "Send the proxy's token in the header X-Offturn-Token.")
        try:
            tenant = await self._transport.interceptor.service.tenant_of(token)
        except Unavailable:
            raise _Refused(503, "Tenants' tokens cannot be checked just now.") from None
        if tenant is None:
            raise _Refused(401, "No tenant has the token in the header X-Offturn-Token.")
        return tenant

    async def _forward_until_hang_up(
        self, request: httpx2.Request, upload: "_Upload", send: Send
    ) -> None:
        forwarding = asyncio.create_task(self._forward(request, send))
        watching = asyncio.create_task(upload.until_hang_up())
        try:
            await asyncio.wait((forwarding, watching), return_when=asyncio.FIRST_COMPLETED)
        finally:
            watching.cancel()
            forwarding.cancel()
            await asyncio.wait((forwarding,))
        if not forwarding.cancelled():
            forwarding.result()

    def _request(self, scope: Scope, upload: "_Upload", tenant: str | None) -> httpx2.Request:
        url, incoming = self._upstream_url(scope), Headers(scope=scope)
        headers = [(b"host", url.netloc), *_end_to_end(scope["headers"], *_FOR_THE_PROXY)]
        if "transfer-encoding" in incoming:
            headers.append((b"transfer-encoding", b"chunked"))
        extensions = {"timeout": _TIMEOUT, TENANT_EXTENSION: tenant}
        request = httpx2.Request(
            scope["method"], url, headers=headers, stream=upload, extensions=extensions
        )
        if endpoint_called(request):  # Other bodies pass through without being held.
            upload.limit(self._settings.proxy_body_bytes, incoming.get("content-length"))
        return request

    def _upstream_url(self, scope: Scope) -> httpx2.URL:
        """Puts the request's path under a base URL from the settings, which it cannot leave."""
        path = scope["raw_path"].decode("latin-1")
        if not path.startswith("/") or ".." in unquote(path).replace("\\", "/").split("/"):
            raise _Refused(400, "The path must begin with a slash, and may not hold `..`.")
        query = scope["query_string"].decode("latin-1")
        if (target := upstream_for(path, query, Headers(scope=scope), self._settings)) is None:
            raise _Refused(
                404, "Only Anthropic's and OpenAI's APIs are relayed, and this is neither."
            )
        try:
            return httpx2.URL(f"{target}?{query}" if query else target)
        except httpx2.InvalidURL:
            raise _Refused(400, "The URL is malformed.") from None

    async def _forward(self, request: httpx2.Request, send: Send) -> None:
        try:
            response = await self._transport.handle_async_request(request)
        except httpx2.TransportError as error:
            cause = type(error).__name__
            log.warning("the provider cannot be reached", host=request.url.host, error=cause)
            raise _Refused(502, f"{request.url.host} cannot be reached ({cause}).") from None
        try:
            if self._on_session and BILLED_TO in response.extensions:
                self._on_session(response.extensions[BILLED_TO])
            start = {"status": response.status_code, "headers": _end_to_end(response.headers.raw)}
            await send({"type": "http.response.start", **start})
            async for chunk in response.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except httpx2.TransportError as error:
            # Returning with the body unfinished breaks the caller's connection as ours was broken.
            log.warning("the provider broke off", host=request.url.host, error=type(error).__name__)
            return
        finally:
            await response.aclose()
        await send({"type": "http.response.body"})


class _Upload(httpx2.AsyncByteStream):
    """A request's body as it arrives, and after that the news that the caller has hung up."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self._over = receive, asyncio.Event()
        self._most_bytes: int | None = None

    def limit(self, most_bytes: int, declared: str | None) -> None:
        self._most_bytes = most_bytes
        self._check(int(declared or 0))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, more = 0, True
        while more:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise _Refused(400, "The request ended before its body did.")
            more, size = message.get("more_body", False), size + len(message.get("body", b""))
            self._check(size)
            yield message.get("body", b"")
        self._over.set()

    async def until_hang_up(self) -> None:
        await self._over.wait()
        while (await self._receive())["type"] != "http.disconnect":
            pass

    def _check(self, size: int) -> None:
        if self._most_bytes is not None and size > self._most_bytes:
            raise _Refused(413, f"The body is larger than {self._most_bytes:,} bytes.")


def _end_to_end(
    headers: Iterable[tuple[bytes, bytes]], *others: bytes
) -> list[tuple[bytes, bytes]]:
    pairs = [(name.lower(), value) for name, value in headers]
    listed = b",".join(value for name, value in pairs if name == b"connection").lower()
    dropped = {*_HOP_BY_HOP, *others, *map(bytes.strip, listed.split(b","))}
    return [(name, value) for name, value in pairs if name not in dropped]
