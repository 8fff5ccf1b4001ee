"""One model call, from the caller's request to the recording of its reply.

This is written once, as coroutines. Over a blocking link they never suspend.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic

import httpx2

from offturn.interceptor.attempts import Attempt, plainer_attempt
from offturn.interceptor.calls import InterceptorCalls
from offturn.interceptor.connection import Connection
from offturn.interceptor.conversation import Conversation
from offturn.interceptor.identity import SESSION_HEADER, identify
from offturn.interceptor.listener import Listener
from offturn.interceptor.outgoing import with_body
from offturn.interceptor.windows import window_of
from offturn.messages import parse
from offturn.messages.formats.http.answers import Answer
from offturn.messages.formats.http.refusals import Refusal, read_refusal
from offturn.messages.formats.http.requests import ModelRequest, format_of_route, read_request
from offturn.messages.parts import Format
from offturn.prompt import OWN_CALL_HEADER

log = logging.getLogger("offturn.interceptor")


def format_of(request: httpx2.Request) -> Format | None:
    """Says which API the request calls, or None if it is no model call of a caller's."""
    if request.method != "POST" or OWN_CALL_HEADER in request.headers:
        return None
    return format_of_route(request.url.path)


class ModelCall:
    """Call `prepare`, send `outgoing` for as long as `try_again`, pass on `relayed`, and `end`."""

    def __init__(self, connection: Connection, format: Format, request: httpx2.Request) -> None:
        self._connection, self._options = connection, connection.options
        self._format, self._request, self._body = format, request, b""
        self._conversation: Conversation | None = None
        self._attempt = Attempt()
        self._refusals: set[Refusal] = set()
        self._listener: Listener | None = None

    async def prepare(self, body: bytes, *, ask_service: bool = True) -> None:
        self._body, deadline = body, self._deadline()
        with _never_failing("A request is forwarded as it came"):
            if (request := self._read()) and (calls := await self._connection.calls()):
                found = await self._find(calls, request, deadline if ask_service else None)
                self._conversation = found
                if found:
                    self._attempt = await found.attempt(request, deadline)

    def outgoing(self) -> httpx2.Request:
        return with_body(self._request, self._attempt.body or self._body)

    async def try_again(self, refused: httpx2.Response) -> bool:
        """Takes a buffered refusal, and says whether there is something else to send."""
        with _never_failing("A refusal is relayed"):
            error = httpx2.Response(400, headers=refused.headers, stream=refused.stream).read()
            refusal = read_refusal(error.decode(errors="replace"))
            if self._options.proxy_shadow or refusal in self._refusals:
                return False
            self._refusals.add(refusal)
            if attempt := await self._instead(refusal):
                self._attempt = attempt
                return True
        return False

    def relayed(
        self, response: httpx2.Response, stream: httpx2.SyncByteStream | httpx2.AsyncByteStream
    ) -> httpx2.Response:
        """Returns the response for the caller, and lets go of the request's body."""
        headers = response.headers.copy()
        if self._conversation:
            headers[SESSION_HEADER] = self._conversation.session
            if response.is_success and self._conversation.is_claimed:
                self._listener = Listener(self._format, headers)
        self._body, self._attempt = b"", replace(self._attempt, body=None)
        return httpx2.Response(
            response.status_code, headers=headers, stream=stream, extensions=response.extensions
        )

    def hear(self, chunk: bytes) -> bool:
        """Takes the next bytes of the response, and says whether there is no more to learn."""
        if self._listener is None:
            return True
        self._listener.hear(chunk)
        return self._listener.ended

    async def end(self) -> None:
        """Records the answer, if there was one. Only the first call does anything."""
        conversation, listener = self._conversation, self._listener
        self._conversation = self._listener = None
        if conversation:
            with _never_failing("A reply is left for the next sync"):
                answer = listener.answer() if listener else Answer()
                await conversation.record(answer, self._attempt.context, self._deadline())

    def _read(self) -> ModelRequest | None:
        try:
            return read_request(self._format, json.loads(self._body))
        except ValueError:
            return None  # It is compressed, or else the provider will say what is wrong with it.

    async def _find(
        self, calls: InterceptorCalls, request: ModelRequest, deadline: float | None
    ) -> Conversation | None:
        """Finds the request's session. With no `deadline` it goes by this process's memory."""
        headers, claimed = self._request.headers, None
        history = [parse(raw, request.format) for raw in request.history]
        identity = identify(headers, history, has_tools=bool(request.tools))
        if deadline and not (identity.is_aside or request.asks_for_compaction):
            claimed = await calls.claim(
                identity,
                of_model=window_of(request.model, headers.get("anthropic-beta", "")),
                override=self._options.context_window,
                deadline=deadline,
            )
        session = claimed.session if claimed else calls.last_session(identity)
        if session is None:
            return None
        return Conversation(
            calls=calls,
            identity=identity,
            session=session,
            shadow=self._options.proxy_shadow,
            is_claimed=claimed is not None,
            is_known=identity.is_distinctive or claimed is None or claimed.continued,
            is_prefilled=history[-1].role == "assistant",
        )

    async def _instead(self, refusal: Refusal) -> Attempt | None:
        if (request := self._read()) is None:
            return None
        if refusal is not Refusal.TOO_LONG:
            return plainer_attempt(self._attempt, refusal, request)
        if self._conversation is None:
            return None
        smaller = await self._conversation.attempt(request, self._deadline(), too_long=True)
        return smaller if smaller.is_rewritten and smaller.body != self._attempt.body else None

    def _deadline(self) -> float:
        return monotonic() + self._options.proxy_deadline_seconds


@contextmanager
def _never_failing(consequence: str) -> Iterator[None]:
    """No fault of ours may cost the caller its reply. An error's message may quote the user."""
    try:
        yield
    except Exception as error:
        log.warning("%s, after %s.", consequence, type(error).__name__)
