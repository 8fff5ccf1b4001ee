"""The request that goes to the provider in place of the caller's."""

from collections.abc import AsyncIterator, Iterator

import httpx2

from offturn.interceptor.identity import SESSION_HEADER
from offturn.interceptor.listener import READABLE_ENCODINGS


def with_body(request: httpx2.Request, body: bytes) -> httpx2.Request:
    """Returns the request with this body, asking only for encodings that we can listen to."""
    headers = request.headers.copy()
    headers.pop(SESSION_HEADER, None)
    headers.pop("transfer-encoding", None)
    headers["content-length"] = str(len(body))
    if offered := headers.get_list("accept-encoding", split_commas=True):
        readable = [each for each in offered if each.lower().startswith(READABLE_ENCODINGS)]
        headers["accept-encoding"] = ", ".join(readable) or "identity"
    stream = _SentOnce(body)
    return httpx2.Request(
        request.method, request.url, headers=headers, stream=stream, extensions=request.extensions
    )


class _SentOnce(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """A body that is let go once it is sent, though its request lives as long as the answer."""

    def __init__(self, body: bytes) -> None:
        self._body = [body]

    def __iter__(self) -> Iterator[bytes]:
        yield self._body.pop()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield self._body.pop()
