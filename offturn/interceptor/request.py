"""Reads the caller's request, and writes what goes to the provider in its place."""

import gzip
import io
import re
import zlib
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import httpx2
import zstandard
from msgspec import Raw

from offturn.client import Prepared
from offturn.interceptor.identity import OWNER_HEADER, SESSION_HEADER
from offturn.interceptor.response import READABLE_ENCODINGS
from offturn.jsonio import Json
from offturn.messages import Message, parse
from offturn.messages.formats import traits
from offturn.messages.formats.http.caching import with_cache_marks
from offturn.messages.formats.http.refusals import Refusal
from offturn.messages.formats.http.requests import Endpoint, ModelRequest, endpoint_of, read_opening
from offturn.messages.formats.placement import pads_reasoning, with_reasoning_padded
from offturn.prompt import OWN_CALL_HEADER
from offturn.tool_names import FETCH_TOOL, SEARCH_TOOL

_MOST_BYTES = 64 * 2**20
_RECENT = 40
_SIGNING_SCHEME = re.compile(r"AWS4|Signature |\S*HMAC", re.IGNORECASE)
_BODY_HASHES = ("content-digest", "repr-digest", "digest", "content-md5", "x-amz-content-sha256")
_ABOUT_HISTORY = re.compile(r"\bmessages\b|\binput[.\[]|tool_(use|result|call)|reasoning_content")
_ABOUT_TOOLS = re.compile(rf"\b(tool|function)|{FETCH_TOOL}|{SEARCH_TOOL}", re.IGNORECASE)
_ABOUT_ACCOUNT = re.compile(r"credit balance|billing|quota|usage limit|api.key", re.IGNORECASE)
# An error may use these words without meaning the field of that name.
_COMMON_WORDS = ("model", "system", "user", "input", "text", "thinking", "reasoning", "tools", "n")


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One try at a model call."""

    history: list[Json]
    """The messages to send. It is the request's own list if they go as they came."""
    context: Prepared | None = None
    """The context that they were made from, without its messages."""
    is_rewritten: bool = False
    """Whether they differ from the caller's by more than cache marks."""
    is_callers: bool = False
    """Whether the caller's own body goes, without even our tools."""
    refusals: Mapping[Refusal, httpx2.Response] = field(default_factory=dict)
    """What the provider said to the attempts before this one."""


def endpoint_called(request: httpx2.Request) -> Endpoint | None:
    """Says which API the request calls, or None if it is not ours to change.

    That goes for offturn's own model calls, and for a request whose signature covers its body.
    """
    headers = request.headers
    is_signed = _SIGNING_SCHEME.match(headers.get("authorization", "")) or any(
        name in headers for name in _BODY_HASHES
    )
    if request.method != "POST" or is_signed or OWN_CALL_HEADER in headers:
        return None
    return endpoint_of(request.url.path)


async def read_body(request: httpx2.Request) -> bytes:
    """`aread` would keep the body on the request for as long as the answer streams."""
    if isinstance(request.stream, AsyncIterable):
        return b"".join([chunk async for chunk in request.stream])
    return request.read()


def parse_body(
    endpoint: Endpoint, headers: httpx2.Headers, body: bytes
) -> tuple[ModelRequest, list[Raw]] | None:
    """Decompresses a body for `read_opening`. What only the provider can judge gives None."""
    try:
        match headers.get("content-encoding", "").strip().lower():
            case "zstd":
                reader = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
                body = reader.read(_MOST_BYTES)
            case "gzip":
                body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(_MOST_BYTES)
            case "deflate":
                body = zlib.decompressobj().decompress(body, _MOST_BYTES)
    except (zstandard.ZstdError, zlib.error, OSError, EOFError):
        return None
    return read_opening(endpoint, body)


def attempt_with(
    context: Prepared, request: ModelRequest, marked: Sequence[int], *, will_continue: bool
) -> Attempt:
    """Puts the context in the place of the history. `marked` are the indexes of its cache marks."""
    if context.source == "history":
        return Attempt(history=request.history)
    # Where the prompt is the first message, the caller's own is sent instead.
    start = int(not traits(request.format).system_is_a_field and bool(request.system.strip()))
    messages, origins = context.messages[start:], context.origins[start:]
    is_rewritten = len(messages) != len(request.history) or None in origins
    if not is_rewritten:
        messages = request.history
    elif pads_reasoning(_recent_replies(request)):
        pairs = zip(messages, origins, strict=True)
        messages = [_padded(each) if origin is None else each for each, origin in pairs]
    places = {at: _last_index(origins, at) for at in marked}
    cached = max(0, context.cached - start) if context.cached and is_rewritten else None
    return Attempt(
        history=with_cache_marks(
            request, messages, places, will_continue=will_continue, cached=cached
        ),
        context=_emptied(context),
        is_rewritten=is_rewritten,
    )


def _last_index(origins: list[int | None], origin: int) -> int | None:
    """Searches from the end, where a client puts its marks."""
    for index in reversed(range(len(origins))):
        if (each := origins[index]) is not None and each <= origin:
            return index if each == origin else None
    return None


def _recent_replies(request: ModelRequest) -> list[Message]:
    recent = request.history[-_RECENT:] if traits(request.format).reasoning_is_a_field else []
    return [parse(each) for each in recent if each.get("role") == "assistant"]


def _padded(raw: Json) -> Json:
    return with_reasoning_padded(parse(raw)).raw if raw.get("role") == "assistant" else raw


def _emptied(context: Prepared) -> Prepared:
    """Returns the context without its messages, as it is kept for as long as the answer streams."""
    return context.model_copy(update={"messages": [], "origins": [], "system": None})


def plainer_attempt(
    refused: Attempt, refusal: Refusal, error: str, request: ModelRequest
) -> Attempt | None:
    """Returns an attempt without what the provider has refused, if that may be our doing."""
    if refusal is Refusal.TOO_LONG:
        return None
    if refusal is Refusal.STALE_REASONING:
        # In an outage, thinking that followed a context may be sent after the whole history.
        stripped = (parse(raw).without_signed_reasoning for raw in refused.history)
        plain = [each.raw for each in stripped if each.parts or each.role != "assistant"]
        return None if plain == refused.history else Attempt(history=plain, is_rewritten=True)
    if refusal is Refusal.CACHE_MARKS:
        may_be_ours = refused.history is not request.history
    else:
        may_be_ours = refused.is_rewritten and not _blames_the_rest(error, request.body)
    return Attempt(history=request.history) if may_be_ours else None


def blames_tools(error: str) -> bool:
    """Says whether an error may be about the tools that we added, or about their calls."""
    return bool(_ABOUT_TOOLS.search(error))


def _blames_the_rest(error: str, body: Json) -> bool:
    """Says whether an error is about the account or about a field, such as `temperature`."""
    if _ABOUT_HISTORY.search(error):
        return False
    fields = body.keys() & set(re.findall(r"\w+", error))
    return bool(fields.difference(_COMMON_WORDS) or _ABOUT_ACCOUNT.search(error))


def outgoing(request: httpx2.Request, body: bytes, *, is_ours: bool) -> httpx2.Request:
    """Returns the request with this body, asking only for encodings that we can read."""
    headers = request.headers.copy()
    for name in (SESSION_HEADER, OWNER_HEADER, "transfer-encoding"):
        headers.pop(name, None)
    if is_ours:
        headers.pop("content-encoding", None)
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
