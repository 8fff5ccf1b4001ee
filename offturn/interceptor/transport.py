"""The interceptor as a transport of `httpx2`, the HTTP library of the anthropic and openai SDKs."""

import os
import weakref
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import partial

import httpx2

from offturn.client.connection import finish
from offturn.interceptor.flow import Interceptor
from offturn.interceptor.options import Options
from offturn.interceptor.response import with_stream

TENANT_EXTENSION = "offturn_tenant"
"""The proxy names each request's tenant under this key of the request's `extensions`."""

_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=100)


class Transport(httpx2.BaseTransport):
    """Sends an SDK's model calls through offturn: `http_client=httpx2.Client(transport=…)`.

    `url`, `prefix` and `tenant` are as for `Client`. `shadow`, `deadline` and `context_window`
    default to OFFTURN_PROXY_SHADOW, OFFTURN_PROXY_DEADLINE_SECONDS and OFFTURN_CONTEXT_WINDOW.
    `upstream` makes the calls to the provider, and is closed with the transport.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        prefix: str | None = None,
        tenant: str | None = None,
        shadow: bool | None = None,
        deadline: float | None = None,
        context_window: int | None = None,
        upstream: httpx2.Client | None = None,
    ) -> None:
        self._interceptor = _interceptor_of(
            self, url, prefix, shadow, deadline, context_window, blocking=True
        )
        self._tenant = _tenant(tenant)
        self._upstream = upstream or httpx2.Client(limits=_LIMITS)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        response = finish(self._interceptor.handle(request, self._send, self._tenant))
        return with_stream(response, _Blocking(response))

    def close(self) -> None:
        self._upstream.close()
        finish(self._interceptor.service.close())

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        response = self._upstream.send(request, stream=True)
        return with_stream(response, _NeverSuspending(response))


class AsyncTransport(httpx2.AsyncBaseTransport):
    """`Transport` for `httpx2.AsyncClient`. One instance serves any number of tasks on one loop."""

    def __init__(
        self,
        url: str | None = None,
        *,
        prefix: str | None = None,
        tenant: str | None = None,
        shadow: bool | None = None,
        deadline: float | None = None,
        context_window: int | None = None,
        upstream: httpx2.AsyncClient | None = None,
    ) -> None:
        self.interceptor = _interceptor_of(
            self, url, prefix, shadow, deadline, context_window, blocking=False
        )
        self._tenant = _tenant(tenant)
        self._upstream = upstream or httpx2.AsyncClient(limits=_LIMITS)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        tenant = request.extensions.get(TENANT_EXTENSION, self._tenant)
        return await self.interceptor.handle(
            request, partial(self._upstream.send, stream=True), tenant
        )

    async def aclose(self) -> None:
        await self._upstream.aclose()
        await self.interceptor.service.close()


class _NeverSuspending(httpx2.AsyncByteStream):
    """A blocking response's body, for the flow to read as it reads an asynchronous one."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self._response.iter_raw():
            yield chunk

    async def aclose(self) -> None:
        self._response.close()


class _Blocking(httpx2.SyncByteStream):
    """The body of the flow's response, for a blocking caller."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response, self._chunks = response, response.aiter_raw()

    def __iter__(self) -> Iterator[bytes]:
        with suppress(StopAsyncIteration):
            while True:
                yield finish(self._chunks.__anext__())

    def close(self) -> None:
        finish(self._chunks.aclose())
        finish(self._response.aclose())


def _interceptor_of(
    transport: object,
    url: str | None,
    prefix: str | None,
    shadow: bool | None,
    deadline: float | None,
    context_window: int | None,
    *,
    blocking: bool,
) -> Interceptor:
    options = Options.from_environment(
        proxy_shadow=shadow, proxy_deadline_seconds=deadline, context_window=context_window
    )
    interceptor = Interceptor(url, prefix, options, blocking=blocking)
    weakref.finalize(transport, interceptor.service.stop_listening)
    return interceptor


def _tenant(given: str | None) -> str | None:
    return given or os.environ.get("OFFTURN_TENANT", "").strip() or None
