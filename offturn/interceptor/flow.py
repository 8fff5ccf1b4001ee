"""One model call, from the caller's request to the recording of its reply.

`Interceptor.handle` is the whole path. It is written once, as a coroutine, and over a blocking
connection it never suspends.
"""

import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic

import httpx2

from offturn.client import AsyncClient
from offturn.interceptor import identity
from offturn.interceptor.history import RequestHistory
from offturn.interceptor.identity import Caller
from offturn.interceptor.incremental import Incremental
from offturn.interceptor.memory import LastRequest, Memory
from offturn.interceptor.options import Options
from offturn.interceptor.request import (
    Attempt,
    attempt_with,
    blames_tools,
    endpoint_called,
    outgoing,
    parse_body,
    plainer_attempt,
    read_body,
)
from offturn.interceptor.response import read_error, relayed
from offturn.interceptor.rounds import Rounds
from offturn.interceptor.service import ServiceClient
from offturn.interceptor.session import CallSession
from offturn.messages import Message
from offturn.messages.formats.http.answers import Answer
from offturn.messages.formats.http.refusals import STATUSES, Refusal, read_refusal
from offturn.messages.formats.http.requests import Endpoint, ModelRequest
from offturn.wire.replies import Claimed

Send = Callable[[httpx2.Request], Awaitable[httpx2.Response]]
"""Sends a request to the provider, and returns its response unread."""

BILLED_TO = "offturn_session"
"""The key of a response's `extensions` that names the session which the call is billed to."""

_LONGEST_MODEL_NAME = 200

log = logging.getLogger("offturn.interceptor")


@dataclass(frozen=True, kw_only=True)
class _Call:
    """A request that has been understood."""

    caller: Caller
    history: RequestHistory
    """The caller's own history, by which its session is found."""
    last: LastRequest | None
    incremental: Incremental
    is_side: bool
    request: ModelRequest
    """The request as the model is to get it, until a context takes the place of its history."""
    messages: Sequence[Message]
    """That request's history, parsed."""
    rounds: Rounds | None = None
    """It is set once our tools and the earlier hidden rounds have been put in `request`."""


class Interceptor:
    def __init__(
        self, url: str | None, prefix: str | None, options: Options, *, blocking: bool
    ) -> None:
        self._options, self._blocking = options, blocking
        self._memory = Memory()
        timeout = options.proxy_deadline_seconds
        self.service = ServiceClient(url, prefix, self._memory, timeout=timeout, blocking=blocking)

    async def handle(self, http: httpx2.Request, send: Send, tenant: str | None) -> httpx2.Response:
        """Sends a request with its session's context, and returns the response for the caller."""
        if (endpoint := endpoint_called(http)) is None:
            return await send(http)
        post, body = partial(_post, send, http), await read_body(http)

        # Read who is calling, and hash what is new in the history.
        if (call := self._read(endpoint, http.headers, body, tenant)) is None:
            mended = self._memory.hidden.continued(body)
            return await post(mended or body, is_ours=mended is not None)

        # Find the session, add our tools, sync the history, and put the context in its place.
        deadline, session, attempt = self._deadline(), None, None
        with _never_failing("A request goes without its context"):
            client = await self.service.client(tenant)
            session = await self._claim(client, call, deadline) if client else None
            call = await self._with_our_tools(client, call, session, deadline)
            attempt = await self._with_context(call, session, deadline) if session else None
        attempt = attempt or Attempt(history=call.request.history)

        try:
            # Call the provider. Each kind of refusal that may be our doing gets one more try.
            while True:
                ours = _body_of(call, attempt)
                response = await post(ours or body, is_ours=ours is not None)
                if response.status_code not in STATUSES:
                    break
                response, instead = await self._after_refusal(call, session, attempt, response)
                if instead is None:
                    break
                attempt = instead

            # If the model calls our tools, answer them and ask it again, within this response.
            if call.rounds and ours and response.is_success and endpoint.purpose == "reply":
                response = await call.rounds.follow(response, ours, post, blocking=self._blocking)
        except BaseException:
            await _recorder(session, attempt, call.rounds)(Answer())
            raise

        # Relay the answer as it arrives, and record it before the caller has its end.
        if session:
            response = relayed(response, endpoint.format, _recorder(session, attempt, call.rounds))
            response.extensions[BILLED_TO] = session.claimed.session
            response.headers = httpx2.Headers([*response.headers.raw, *session.headers()])
        return response

    def _read(
        self, endpoint: Endpoint, headers: httpx2.Headers, body: bytes, tenant: str | None
    ) -> _Call | None:
        """Returns None if the provider holds the history, or must say what is wrong with it."""
        with _never_failing("A request is forwarded as it came"), suppress(ValueError):
            if found := parse_body(endpoint, headers, body):
                opening, items = found
                caller = identity.identify(headers, opening, tenant)
                last = self._memory.last_request(caller)
                earlier = last.history if last else RequestHistory(caller.salt)
                history = earlier.advanced_to(items, endpoint.format)
                request = replace(opening, history=history.raw)
                return _Call(
                    caller=caller,
                    history=history,
                    last=last,
                    incremental=last.incremental if last else Incremental(),
                    is_side=identity.is_side_request(headers, request, history),
                    request=request,
                    messages=history.messages,
                )
        return None

    async def _claim(self, client: AsyncClient, call: _Call, deadline: float) -> CallSession | None:
        """Asks the service for the call's session. In an outage, this process's memory answers."""
        caller, history, last = call.caller, call.history, call.last
        event = identity.claim_event(caller, call.request, history, side=call.is_side)
        if reply := await client.transport.try_ask(event, deadline - monotonic()):
            claimed = Claimed.model_validate({"owner": caller.owner} | reply)  # A repeat has none.
        elif last and (caller.is_named or history.continues(last.history)):
            changes = {"side": call.is_side, "continued": True, "source": None}
            claimed = last.claimed.model_copy(update=changes)
        else:
            return None
        if not claimed.side:
            self._memory.remember(caller, LastRequest(history, claimed, call.incremental))
        return CallSession(
            client=client,
            options=self._options,
            caller=caller,
            claimed=claimed,
            is_confirmed=reply is not None,
            model=call.request.model[:_LONGEST_MODEL_NAME] or None,
            ending=history.ending,
            is_prefilled=history.is_prefilled,
        )

    async def _with_our_tools(
        self, client: AsyncClient | None, call: _Call, session: CallSession | None, deadline: float
    ) -> _Call:
        if self._options.proxy_shadow:
            return call
        id, source, state = None, None, None
        if session and session.claimed.exists:
            id, source = session.claimed.session, session.claimed.source
            state = session.claimed.hidden if session.is_confirmed else None
            if session.claimed.side and not call.caller.is_named:
                # It may share only a beginning with the session, and so must not fetch from it.
                id, source = None, id
        elif session:
            return call
        expanded = await self._memory.hidden.expand(
            client,
            call.request,
            call.history,
            session=id,
            source=source,
            state=state,
            tenant=call.caller.tenant,
            deadline=deadline,
        )
        return replace(call, **vars(expanded))

    async def _with_context(
        self, call: _Call, session: CallSession, deadline: float, refusal: Refusal | None = None
    ) -> Attempt | None:
        request, claimed = call.request, session.claimed
        marked = call.history.marked_among(call.messages)
        history = call.incremental.checked(request, call.messages)
        context = await session.context(request, history, marked, deadline, refusal)
        if context is None:
            return None
        will_continue = claimed.continued or claimed.side or bool(request.tools)
        attempt = attempt_with(context, request, marked, will_continue=will_continue)
        if self._options.proxy_shadow:
            return Attempt(history=request.history, context=attempt.context)
        return attempt

    async def _after_refusal(
        self, call: _Call, session: CallSession | None, refused: Attempt, response: httpx2.Response
    ) -> tuple[httpx2.Response, Attempt | None]:
        """Returns the error for the caller, and what to send instead if anything may succeed."""
        response, error = await read_error(response)
        refusal, earlier, instead = read_refusal(error), refused.refusals, None
        if refusal is Refusal.TOO_LONG and earlier and refused.context is None:
            # That is about the whole history, which we sent only because of the first error.
            return next(iter(earlier.values())), None
        if self._options.proxy_shadow or refused.is_callers:
            return response, None
        if refusal not in earlier:
            with _never_failing("A refusal is relayed"):
                instead = await self._after_telling(call, session, refused, refusal)
                instead = instead or plainer_attempt(refused, refusal, error, call.request)
        if not instead and call.rounds and refusal is Refusal.OTHER and blames_tools(error):
            instead = Attempt(history=call.history.raw, is_callers=True)
        return response, instead and replace(instead, refusals={**earlier, refusal: response})

    async def _after_telling(
        self, call: _Call, session: CallSession | None, refused: Attempt, refusal: Refusal
    ) -> Attempt | None:
        """Tells the service of a refusal that it must keep to, and returns its next context."""
        is_lasting = refusal in (Refusal.TOO_LONG, Refusal.STALE_REASONING)
        if not (is_lasting and session and refused.context) or session.claimed.side:
            return None
        again = await self._with_context(call, session, self._deadline(), refusal)
        return again if again and again.is_rewritten and again.history != refused.history else None

    def _deadline(self) -> float:
        return monotonic() + self._options.proxy_deadline_seconds


async def _post(
    send: Send, http: httpx2.Request, body: bytes, *, is_ours: bool = True
) -> httpx2.Response:
    return await send(outgoing(http, body, is_ours=is_ours))


def _body_of(call: _Call, attempt: Attempt) -> bytes | None:
    """Returns the attempt's body, or None if the caller's own can go byte for byte."""
    if attempt.is_callers:
        return None
    if call.rounds:
        return call.incremental.body(call.request, call.rounds.sendable(attempt.history))
    if attempt.history is call.request.history:
        return None
    return call.incremental.body(call.request, attempt.history)


def _recorder(
    session: CallSession | None, attempt: Attempt, rounds: Rounds | None
) -> Callable[[Answer], Awaitable[None]]:
    """Returns the function that records the answer. It keeps none of the attempt's messages."""
    context = attempt.context

    async def record(answer: Answer) -> None:
        with _never_failing("A reply is left for the next sync"):
            if session:
                await session.record(answer, context, rounds)

    return record


@contextmanager
def _never_failing(consequence: str) -> Iterator[None]:
    """No fault of ours may cost the caller its reply. An error's message may quote the user."""
    try:
        yield
    except Exception as error:
        log.warning("%s, after %s.", consequence, type(error).__name__)
