"""One model call, from the caller's request to the recording of its reply.

This is written once, as coroutines. Over a blocking link they never suspend.
"""

import json
import logging
from dataclasses import dataclass
from time import monotonic

import httpx2

from offturn.client import Prepared
from offturn.interceptor.calls import InterceptorCalls
from offturn.interceptor.connection import Connection
from offturn.interceptor.identity import SESSION_HEADER, Identity, identify
from offturn.interceptor.listener import Listener
from offturn.interceptor.outgoing import with_body
from offturn.interceptor.preparation import Attempt, Preparation, plainer_than
from offturn.interceptor.windows import window_of
from offturn.messages import parse
from offturn.messages.formats.http.answers import Answer
from offturn.messages.formats.http.refusals import Refusal, read_refusal
from offturn.messages.formats.http.requests import ModelRequest, format_of_route, read_request
from offturn.wire.decode import encode

log = logging.getLogger("offturn.interceptor")


@dataclass(kw_only=True)
class _Recording:
    """What is needed when the answer ends. It holds no messages, as many answers may stream."""

    calls: InterceptorCalls
    identity: Identity
    session: str
    is_known_chat: bool
    """Whether the same request again is a regeneration, and not another chat that opens alike."""
    ends_with_reply: bool
    """Whether the model is to continue a message, which the caller will join as it sees fit."""
    context: Prepared | None = None


class ModelCall:
    """Call `prepare`, send `outgoing` for as long as `try_again`, pass on `relayed`, and `end`."""

    def __init__(self, connection: Connection, request: httpx2.Request, body: bytes) -> None:
        self._connection, self._options = connection, connection.options
        self._request, self._body = request, body
        self._parsed: ModelRequest | None = None
        self._preparation: Preparation | None = None
        self._attempt = Attempt()
        self._refusals: set[Refusal] = set()
        self._recording: _Recording | None = None
        self._listener: Listener | None = None

    @staticmethod
    def applies_to(request: httpx2.Request) -> bool:
        return request.method == "POST" and format_of_route(request.url.path) is not None

    async def prepare(self) -> None:
        try:
            self._parsed = self._read()
            if self._parsed and (calls := await self._connection.calls()):
                await self._prepare(calls, self._parsed)
        except Exception as error:  # No fault of ours may cost the caller its reply.
            log.warning("Forwarding a request as it came, after %s.", type(error).__name__)

    def outgoing(self) -> httpx2.Request:
        body = self._body
        if self._parsed and self._attempt.history:
            body = encode(self._parsed.with_history(self._attempt.history))
        return with_body(self._request, body)

    async def try_again(self, refused: httpx2.Response) -> bool:
        """Takes a buffered refusal, and says whether there is something else to send."""
        if self._parsed is None or self._options.proxy_shadow:
            return False
        try:
            error = httpx2.Response(400, headers=refused.headers, stream=refused.stream).read()
        except httpx2.DecodingError:
            return False
        refusal = read_refusal(error.decode(errors="replace"))
        if refusal in self._refusals:
            return False
        self._refusals.add(refusal)
        if refusal is not Refusal.TOO_LONG:
            attempt = plainer_than(self._attempt, refusal, self._parsed)
        else:
            attempt = (
                await self._preparation.smaller_than(self._attempt) if self._preparation else None
            )
        self._attempt = attempt or self._attempt
        return attempt is not None

    def relayed(
        self, response: httpx2.Response, stream: httpx2.SyncByteStream | httpx2.AsyncByteStream
    ) -> httpx2.Response:
        """Returns the response for the caller, and lets go of the request."""
        headers = response.headers.copy()
        if preparation := self._preparation:
            headers[SESSION_HEADER] = preparation.session
            if self._recording and response.is_success:
                self._listener = Listener(preparation.request.format, headers)
                if context := self._attempt.context:
                    self._recording.context = context.model_copy(update={"messages": []})
        self._body, self._parsed, self._preparation, self._attempt = b"", None, None, Attempt()
        return httpx2.Response(
            response.status_code, headers=headers, stream=stream, extensions=response.extensions
        )

    def hear(self, chunk: bytes) -> bool:
        """Takes the next bytes of the response, and says whether they complete the answer."""
        if self._listener is None:
            return True
        self._listener.hear(chunk)
        return self._listener.ended

    async def end(self) -> None:
        """Records the answer, if there was one, and frees the session for its next request."""
        recording, listener = self._recording, self._listener
        self._recording = self._listener = None
        if recording:
            try:
                await self._record(recording, listener.answer() if listener else Answer())
            except Exception as error:  # The next sync brings the reply.
                log.warning("A reply was not recorded, after %s.", type(error).__name__)

    def _read(self) -> ModelRequest | None:
        format = format_of_route(self._request.url.path)
        if format is None or "content-encoding" in self._request.headers:
            return None
        try:
            return read_request(format, json.loads(self._body))
        except ValueError:
            return None  # The provider will say what is wrong with it.

    async def _prepare(self, calls: InterceptorCalls, request: ModelRequest) -> None:
        deadline, headers = self._deadline(), self._request.headers
        history = [parse(raw, request.format) for raw in request.history]
        identity = identify(headers, history, has_tools=bool(request.tools))
        is_aside, claimed = identity.is_aside or request.asks_for_compaction, None
        if not is_aside:
            window = window_of(request.model, headers.get("anthropic-beta", ""))
            claimed = await calls.claim(
                identity, of_model=window, override=self._options.context_window, deadline=deadline
            )
        session = claimed.session if claimed else calls.last_session(identity)
        if session is None:
            return
        is_known_chat = identity.is_named or claimed is None or claimed.continued
        if claimed:
            self._recording = _Recording(
                calls=calls,
                identity=identity,
                session=session,
                is_known_chat=is_known_chat,
                ends_with_reply=history[-1].role == "assistant",
            )
        self._preparation = Preparation(
            calls=calls,
            options=self._options,
            request=request,
            identity=identity,
            session=session,
            is_claimed=claimed is not None,
            will_continue=is_known_chat or bool(request.tools),
        )
        self._attempt = await self._preparation.attempt(deadline)

    async def _record(self, recording: _Recording, answer: Answer) -> None:
        calls, identity, deadline = recording.calls, recording.identity, self._deadline()
        reply = [] if recording.ends_with_reply else answer.messages
        keys = identity.keys.after(list(map(parse, reply))) if reply else []
        if recording.is_known_chat or not reply:
            keys.append(identity.keys.request)
        if recording.ends_with_reply and identity.keys.previous_request:
            keys.append(identity.keys.previous_request)
        await calls.bookmark(identity, recording.session, keys, deadline)
        if recording.context is None:
            return
        if reply or answer.usage:
            await calls.record_reply(
                recording.session,
                recording.context,
                reply,
                usage=answer.usage,
                shadow=self._options.proxy_shadow,
                timeout=deadline - monotonic(),
            )
        if read_refusal(answer.error) is Refusal.TOO_LONG and not self._options.proxy_shadow:
            # It came after the status line, too late to try again. The next context is smaller.
            await calls.report_too_long(recording.session, deadline)

    def _deadline(self) -> float:
        return monotonic() + self._options.proxy_deadline_seconds
