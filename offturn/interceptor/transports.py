"""The interceptor as a transport of `httpx2`, the HTTP library of the anthropic and openai SDKs."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager

import httpx2

from offturn.client.link import finish
from offturn.interceptor.call import ModelCall, format_of
from offturn.interceptor.connection import Connection
from offturn.interceptor.options import Options
from offturn.messages.formats.http import refusals

_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
_LARGE_BYTES, _LARGE_AT_ONCE = 64 * 1024, 16


class Transport(httpx2.BaseTransport):
    """Sends an SDK's model calls through offturn: `http_client=httpx2.Client(transport=…)`.

    `url` and `prefix` are as for `Client`. `shadow`, `deadline` and `context_window` default to
    OFFTURN_PROXY_SHADOW, OFFTURN_PROXY_DEADLINE_SECONDS and OFFTURN_CONTEXT_WINDOW. `upstream`
    makes the calls to the provider, and is closed with the transport.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        prefix: str | None = None,
        shadow: bool | None = None,
        deadline: float | None = None,
        context_window: int | None = None,
        upstream: httpx2.Client | None = None,
    ) -> None:
        options = Options.from_environment(
            proxy_shadow=shadow, proxy_deadline_seconds=deadline, context_window=context_window
        )
        self._connection = Connection(url, prefix, options, blocking=True)
        self._upstream = upstream or httpx2.Client(limits=_LIMITS)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        if (format := format_of(request)) is None:
            return self._send(request)
        call = ModelCall(self._connection, format, request)
        try:
            finish(call.prepare(request.read()))
            while (response := self._send(call.outgoing())).status_code in refusals.STATUSES:
                response = _buffered(response, b"".join(response.iter_raw()))
                if not finish(call.try_again(response)):
                    break
        except BaseException:
            finish(call.end())
            raise
        return call.relayed(response, _Relay(call, response))

    def close(self) -> None:
        self._upstream.close()
        finish(self._connection.close())

    def _send(self, request: httpx2.Request) -> httpx2.Response:
        return self._upstream.send(request, stream=True)


class AsyncTransport(httpx2.AsyncBaseTransport):
    """`Transport` for `httpx2.AsyncClient`. One instance serves any number of tasks on one loop."""

    def __init__(
        self,
        url: str | None = None,
        *,
        prefix: str | None = None,
        shadow: bool | None = None,
        deadline: float | None = None,
        context_window: int | None = None,
        upstream: httpx2.AsyncClient | None = None,
    ) -> None:
        options = Options.from_environment(
            proxy_shadow=shadow, proxy_deadline_seconds=deadline, context_window=context_window
        )
        self._connection = Connection(url, prefix, options, blocking=False)
        self._upstream = upstream or httpx2.AsyncClient(limits=_LIMITS)
        self._room = asyncio.Semaphore(_LARGE_AT_ONCE)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if (format := format_of(request)) is None:
            return await self._send(request)
        call = ModelCall(self._connection, format, request)
        try:
            async with self._turn(request) as has_turn:
                # `aread` would keep the body on the request for as long as the answer streams.
                await call.prepare(await _joined(request.stream), ask_service=has_turn)
            while (response := await self._send(call.outgoing())).status_code in refusals.STATUSES:
                response = _buffered(response, await _joined(response.aiter_raw()))
                if not await call.try_again(response):
                    break
        except BaseException:
            await call.end()
            raise
        return call.relayed(response, _AsyncRelay(call, response))

    async def aclose(self) -> None:
        await self._upstream.aclose()
        await self._connection.close()

    @asynccontextmanager
    async def _turn(self, request: httpx2.Request) -> AsyncIterator[bool]:
        """Large requests take turns, to bound memory. Yields whether the turn came in time."""
        length = request.headers.get("content-length", "")
        if length.isdecimal() and int(length) < _LARGE_BYTES:
            yield True
            return
        try:
            async with asyncio.timeout(self._connection.options.proxy_deadline_seconds / 2):
                has_turn: bool = await self._room.acquire()
        except TimeoutError:
            has_turn = False
        try:
            yield has_turn
        finally:
            if has_turn:
                self._room.release()

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        return await self._upstream.send(request, stream=True)


class _Relay(httpx2.SyncByteStream):
    """Passes each chunk on as it comes. The reply is recorded before the last one is passed."""

    def __init__(self, call: ModelCall, response: httpx2.Response) -> None:
        self._call, self._response = call, response

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._response.iter_raw():
            if self._call.hear(chunk):
                finish(self._call.end())
            yield chunk

    def close(self) -> None:
        self._response.close()
        finish(self._call.end())


class _AsyncRelay(httpx2.AsyncByteStream):
    def __init__(self, call: ModelCall, response: httpx2.Response) -> None:
        self._call, self._response = call, response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async with aclosing(self._response.aiter_raw()) as chunks:
            async for chunk in chunks:
                if self._call.hear(chunk):
                    await self._call.end()
                yield chunk

    async def aclose(self) -> None:
        try:
            await self._response.aclose()
        finally:
            await self._call.end()


async def _joined(stream: object) -> bytes:
    assert isinstance(stream, AsyncIterable)
    return b"".join([chunk async for chunk in stream])


def _buffered(response: httpx2.Response, raw: bytes) -> httpx2.Response:
    """Returns a response that has been read as one that has not."""
    stream = httpx2.ByteStream(raw)
    return httpx2.Response(
        response.status_code,
        headers=response.headers,
        stream=stream,
        extensions=response.extensions,
    )
