"""Relays a provider's response to the caller, and reads the model's answer from a copy of it."""

import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing

import httpx2

from offturn.messages.formats.http.answers import MALFORMED, Answer, new_gatherer
from offturn.messages.formats.http.events import FrameSplitter
from offturn.messages.parts import Format

READABLE_ENCODINGS = ("gzip", "deflate", "identity")

_MOST_BYTES = 64 * 2**20
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_UNREADABLE = (*MALFORMED, zlib.error)


def relayed(
    response: httpx2.Response, format: Format, record: Callable[[Answer], Awaitable[None]]
) -> httpx2.Response:
    """Returns a response that passes each chunk on as it comes, and calls `record` once.

    That happens before the caller has the last chunk, so that its next request finds the reply.
    If the response is an error or is closed early, `record` gets as much as is known.
    """
    return with_stream(response, _Relay(response, AnswerReader(format, response.headers), record))


async def read_error(response: httpx2.Response) -> tuple[httpx2.Response, str]:
    """Reads an error response. Returns one that can still be relayed, and its text."""
    stream = httpx2.ByteStream(b"".join([chunk async for chunk in response.aiter_raw()]))
    try:
        text = with_stream(response, stream).read().decode(errors="replace")
    except httpx2.DecodingError:
        text = ""
    return with_stream(response, stream), text


def with_stream(
    response: httpx2.Response, stream: httpx2.AsyncByteStream | httpx2.SyncByteStream
) -> httpx2.Response:
    status, headers, extensions = response.status_code, response.headers, response.extensions
    return httpx2.Response(status, headers=headers, stream=stream, extensions=extensions)


class _Relay(httpx2.AsyncByteStream):
    def __init__(
        self,
        response: httpx2.Response,
        reader: "AnswerReader",
        record: Callable[[Answer], Awaitable[None]],
    ) -> None:
        self._response, self._reader, self._record = response, reader, record
        self._is_recorded = False

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async with aclosing(self._response.aiter_raw()) as chunks:
            async for chunk in chunks:
                if self._response.is_success and not self._is_recorded:
                    self._reader.feed(chunk)
                if self._reader.ended or not self._response.is_success:
                    await self._end()
                yield chunk

    async def aclose(self) -> None:
        try:
            await self._response.aclose()
        finally:
            await self._end()

    async def _end(self) -> None:
        if not self._is_recorded:
            self._is_recorded = True
            await self._record(self._reader.answer())


class AnswerReader:
    """Follows one response. What it cannot read gives an empty answer, and never an error."""

    def __init__(self, format: Format, headers: Mapping[str, str]) -> None:
        self._gatherer = new_gatherer(format)
        self._is_stream = "event-stream" in headers.get("content-type", "").lower()
        encoding = headers.get("content-encoding", "identity").lower()
        self._inflater = None if encoding == "identity" else zlib.decompressobj(_GZIP_OR_ZLIB)
        length = headers.get("content-length", "")
        self._bytes_due = int(length) if length.isdecimal() else None
        self._room = _MOST_BYTES
        self._splitter, self._body = FrameSplitter(), bytearray()
        self._gave_up = False

    @property
    def ended(self) -> bool:
        """Whether the caller will have the whole answer once it has the bytes fed so far."""
        return self._gatherer.ended or self._bytes_due == 0

    def feed(self, chunk: bytes) -> None:
        if self._bytes_due is not None:
            self._bytes_due -= len(chunk)
        if self._gave_up:
            return
        try:
            text = self._inflater.decompress(chunk, self._room) if self._inflater else chunk
            self._room -= len(text)
            self._gave_up = self._room <= 0
            if not self._is_stream:
                self._body += text
                return
            for frame in self._splitter.feed(text):
                if frame.data:
                    self._gatherer.add_event(frame.data)
        except _UNREADABLE:
            self._gave_up = True

    def answer(self) -> Answer:
        if self._gave_up:
            return Answer()
        try:
            if not self._is_stream:
                self._gatherer.add_body(bytes(self._body))
            return self._gatherer.answer()
        except _UNREADABLE:
            return Answer()
