"""The request that goes to the provider in place of the caller's."""

from collections.abc import AsyncIterator, Iterator

import httpx2

from offturn.interceptor.identity import SESSION_HEADER
from offturn.interceptor.listener import READABLE_ENCODINGS
from offturn.jsonio import Json
from offturn.messages import parse
from offturn.messages.formats.comparison import comparison_key
from offturn.messages.formats.http.requests import ModelRequest


def split_context(request: ModelRequest, context: list[Json]) -> tuple[list[Json], list[Json]]:
    """Returns the caller's own messages for as long as the context agrees, and then the rest.

    The caller's copies carry its cache marks, and are what the provider has cached if the request
    before this one was forwarded untouched.
    """
    if request.format == "openai" and request.system.strip():
        context = context[1:]  # The prompt comes first, and the caller's own is sent instead.
    same = 0
    for theirs, ours in zip(request.history, context, strict=False):
        if theirs != ours and comparison_key(parse(theirs)) != comparison_key(parse(ours)):
            break
        same += 1
    return request.history[:same], context[same:]


def without_signed_reasoning(history: list[Json]) -> list[Json]:
    stripped = (parse(raw).without_signed_reasoning for raw in history)
    return [message.raw for message in stripped if message.parts or message.role != "assistant"]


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
