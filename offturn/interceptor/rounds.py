"""Answers the model's calls of our own tools and asks it again, within the caller's one response.

A response that calls none of them passes through as it comes. From such a call on, the rest of its
round is held back, and the caller gets pings until the next round speaks.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

import httpx2

from offturn.cached import cached_property
from offturn.client.tools import TOOLS
from offturn.context.shrink.lines import how_to_fetch
from offturn.context.tokens.sizes import text_tokens
from offturn.interceptor.hidden_fetches import Fetcher, refused
from offturn.jsonio import Json
from offturn.messages import Call, Format, Message, check_message, new_message, parse
from offturn.messages.encoding import encode
from offturn.messages.formats.http import follow_ups
from offturn.messages.formats.http.answers import MALFORMED, Answer, read_body, read_events
from offturn.messages.formats.http.events import Frame, FrameSplitter, write_event
from offturn.messages.formats.http.refusals import STATUSES, Refusal, read_error, read_refusal
from offturn.messages.formats.http.requests import ModelRequest, read_request
from offturn.messages.formats.http.splicing import Outcome, Splicer, new_splicer
from offturn.messages.formats.placement import (
    is_about_reasoning_field,
    needs_approval,
    without_reasoning_field,
)
from offturn.messages.formats.tools import describe_tools, full_name
from offturn.messages.hidden import HiddenReply, hide
from offturn.tool_names import FETCH_TOOL

FETCHING_ROUNDS = 3
"""How many rounds of one reply may fetch. Calls in the next are refused, and the one after that
may not call any tool."""
PING_SECONDS = 3.0

NO_MORE = "No more fetches or searches are allowed for this reply. Go on with what you have."
TOO_LARGE = "This does not fit in the context. Ask for a part of it, with `lines` or `search`."
GAVE_UP = "[The model kept asking for earlier messages, and gave no answer. Please ask again.]"

_MOST_CALLS = 32
_MARKER = how_to_fetch("", FETCH_TOOL).encode()

Send = Callable[[bytes], Awaitable[httpx2.Response]]
"""Sends a body to the provider, and returns the response unread."""


class Ending(NamedTuple):
    """What the next request may need of a response that had hidden rounds."""

    reply: HiddenReply
    has_quotes: bool
    ids: Sequence[str]
    """The ids under which the provider may have stored the rounds. The caller knows the first."""
    unanswered: Sequence[Call]
    """Our calls in the last round, whose results the provider has yet to get."""


@dataclass
class _Round:
    """One model call, and what we made of it."""

    data: list[bytes] = field(default_factory=list)
    """The data of its events, or its whole body."""
    is_stream: bool = True
    reply: Sequence[Message] = ()
    ours: Sequence[Call] = ()
    results: Sequence[Message] = ()
    outcome: Outcome = field(default_factory=Outcome)

    def answer(self, format: Format) -> Answer:
        return read_events(format, self.data) if self.is_stream else read_body(format, *self.data)


class Rounds:
    """The model calls that make one response. `follow` takes the first of them."""

    def __init__(
        self,
        request: ModelRequest,
        history: Sequence[bytes],
        *,
        is_prefilled: bool,
        shared_calls: Collection[str],
        tools: Sequence[Json],
        is_ours: Callable[[str], bool],
        fetcher: Fetcher,
        on_end: Callable[[Ending], None],
    ) -> None:
        """`tools` are the definitions that we added.

        `history` has the `loose_hash` of each of the caller's own messages, which is all that is
        kept of them while an answer streams.
        """
        self._format, self._options = request.format, request.with_history([])
        self._history, self._is_prefilled = history, is_prefilled
        self._shared_calls, self._tools = shared_calls, tools
        self._is_ours, self._fetcher, self._on_end = is_ours, fetcher, on_end
        self._rounds: list[_Round] = []
        self._splicer = new_splicer(request.format, is_ours)
        self._is_waiting = False

    @property
    def has_fetched(self) -> bool:
        """Whether the caller gets anything but the first round, so that `turn_fields` apply."""
        return any(each.ours for each in self._rounds)

    def added_tokens(self) -> int:
        """Estimates our tools' definitions, without what a provider adds for having any tools."""
        return text_tokens(describe_tools(self._tools).text)

    def sendable(self, history: list[Json]) -> list[Json]:
        """Mends a history that no context has arranged, in which we and the caller both answer."""
        ids = self._shared_calls
        return follow_ups.with_results_joined(history, ids) if ids else history

    async def follow(
        self, response: httpx2.Response, sent: bytes, send: Send, *, blocking: bool
    ) -> httpx2.Response:
        """Takes the successful response to the body `sent`, and returns the caller's, unread."""
        calls = _Calls(self._format, self._is_ours, response, sent, send, options=self._options)
        if "event-stream" not in response.headers.get("content-type", "").lower():
            async with aclosing(calls):
                return await self._whole(calls)
        chunks = self._streamed(calls)
        # A blocking caller runs the calls itself, so it has no connection to keep alive.
        stream = _Stream(chunks if blocking else self._with_pings(chunks), calls)
        return _like(response, _decoded_headers(response), stream)

    def turn_fields(self) -> Json:
        """Returns the messages and the usage of all the rounds, as fields of a `turn`."""
        usages = [each.answer(self._format).usage for each in self._rounds]
        return {
            "messages": [each.raw for each in self._hidden_messages()],
            "usage": usages[0],
            "later_usage": [each for each in usages[1:] if each],
        }

    async def _whole(self, calls: "_Calls") -> httpx2.Response:
        while True:
            self._rounds.append(round := _Round([await calls.response.aread()], is_stream=False))
            await self._settle(round, calls, has_shown_text=False)
            if not round.outcome.goes_on:
                break
            if failure := await self._ask_again(calls):
                return failure
        body = round.data[0]
        # Our tools are also named in a call that was cut off, and where a response repeats them.
        if self.has_fetched or any(name.encode() in body for name in TOOLS):
            with suppress(*MALFORMED):
                bodies = [(json.loads(each.data[0]), each.outcome) for each in self._rounds]
                body = encode(self._splicer.join(bodies)).data
        return _whole_response(calls.response, body)

    async def _streamed(self, calls: "_Calls") -> AsyncGenerator[bytes, None]:
        splicer = self._splicer
        while True:
            self._rounds.append(round := _Round())
            held: list[tuple[Frame, Json | None]] = []
            has_shown_text = False
            async with aclosing(_frames(calls.response)) as batches:
                async for frames in batches:
                    passed = b""
                    for frame in frames:
                        round.data += [frame.data] if frame.data else []
                        held.append((frame, _noticed(splicer, frame)))
                        if not (splicer.calls_ours or calls.text_must_wait(splicer.text_start)):
                            passed += _shown(splicer, held, round.outcome)
                            held, has_shown_text = [], bool(splicer.text_start)
                    self._is_waiting |= bool(held)
                    yield passed
            if held:
                yield splicer.PING
                await self._settle(round, calls, has_shown_text=has_shown_text)
                yield _shown(splicer, held, round.outcome)
            if not round.outcome.goes_on:
                return
            try:
                failure = await self._ask_again(calls)
            except httpx2.TransportError as error:
                cause = f"The provider could not be reached again ({type(error).__name__})."
                failure = httpx2.Response(502, text=cause)
            if failure:
                await failure.aread()
                yield write_event(splicer.error_event(read_error(failure.text)))
                return
            splicer.begin_round()

    async def _with_pings(self, chunks: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
        """Once anything has been held back, this sends a ping whenever the stream falls silent."""
        due = monotonic() + PING_SECONDS
        async with aclosing(chunks):
            async for chunk in chunks:
                yield chunk
                if self._is_waiting:
                    break
            while self._is_waiting:
                coming = asyncio.ensure_future(anext(chunks, None))
                try:
                    while not (await asyncio.wait([coming], timeout=due - monotonic()))[0]:
                        due = monotonic() + PING_SECONDS
                        yield self._splicer.PING
                finally:
                    coming.cancel()
                    await asyncio.wait([coming])
                if (came := coming.result()) is None:
                    return
                due = monotonic() + PING_SECONDS if came else due
                yield came

    async def _settle(self, round: _Round, calls: "_Calls", *, has_shown_text: bool) -> None:
        """Answers a finished round's calls of our tools, and decides whether another follows."""
        reply = self._reply_of(round)
        made = [call for message in reply for call in message.calls]
        ours = [call for call in made if self._is_ours(full_name(call.raw))]
        if not ours or (calls.wants_json and has_shown_text):
            return  # In the second case the caller has its answer, and another would spoil it.
        number = len(self._rounds)
        answers = [
            await self._fetcher.answer(call)
            if number <= FETCHING_ROUNDS and at < _MOST_CALLS
            else refused(call, NO_MORE)
            for at, call in enumerate(ours)
        ]
        round.reply, round.ours = follow_ups.as_input(reply, calls.request), ours
        round.results = follow_ups.result_messages(answers, self._format)
        # With calls for the caller too, the model gets our results together with the caller's.
        if len(ours) == len(made) and not any(map(needs_approval, reply)):
            goes_on = number <= FETCHING_ROUNDS + 1
            note = "" if goes_on else GAVE_UP
            round.outcome = Outcome(goes_on=goes_on, hides_text=calls.wants_json, note=note)

    async def _ask_again(self, calls: "_Calls") -> httpx2.Response | None:
        """Begins the next round. If that fails, this returns the provider's error response."""
        last, is_last = self._rounds[-1], len(self._rounds) > FETCHING_ROUNDS
        if (failure := await calls.ask(self._said(), is_last=is_last)) is None:
            return None
        error, before = failure.text if failure.status_code in STATUSES else "", self._said()
        if read_refusal(error) is Refusal.TOO_LONG:
            answers = [refused(call, TOO_LARGE) for call in last.ours]
            last.results = follow_ups.result_messages(answers, self._format)
        elif is_about_reasoning_field(error):  # Some servers refuse the field that they sent.
            last.reply = list(map(without_reasoning_field, last.reply))
        if self._said() != before:
            failure = await calls.ask(self._said(), is_last=is_last)
        return failure and _whole_response(failure, failure.content)

    def _said(self) -> list[Message]:
        return [message for each in self._rounds for message in (*each.reply, *each.results)]

    def _reply_of(self, round: _Round) -> list[Message]:
        try:
            return [parse(check_message(each)) for each in round.answer(self._format).messages]
        except ValueError:
            return []

    def _hidden_messages(self) -> Sequence[Message]:
        """Returns the rounds as they are stored, or nothing if the reply was not finished."""
        last = self._rounds[-1]
        ending = [] if last.ours else self._reply_of(last)
        if last.outcome.note:
            ending = [new_message("assistant", last.outcome.note)]
        if last.outcome.goes_on or not (last.ours or ending) or self._is_prefilled:
            return []
        shown = [
            _visible(message, each.ours, with_text=not each.outcome.hides_text)
            for each in self._rounds
            for message in each.reply
        ]
        reply = hide(self._history, [*self._said(), *ending], [*shown, *ending])
        self._on_end(Ending(reply, self._fetcher.has_quoted, self._splicer.ids, last.ours))
        return reply.messages


class _Calls:
    """The requests of one response's rounds, and the provider's response to the latest."""

    def __init__(
        self,
        format: Format,
        is_ours: Callable[[str], bool],
        response: httpx2.Response,
        sent: bytes,
        send: Send,
        *,
        options: Json,
    ) -> None:
        self._format, self._is_ours, self._sent, self._send = format, is_ours, sent, send
        self.response = response
        self.wants_json = follow_ups.wants_json(options)
        self._may_fetch = self.wants_json and _MARKER in sent

    @cached_property
    def request(self) -> ModelRequest:
        """The first request. Few replies fetch, so until then it is kept only as bytes."""
        request = read_request(self._format, json.loads(self._sent))
        assert request
        return request

    def text_must_wait(self, start: str | None) -> bool:
        """Whether text that starts so may turn out not to be the JSON for the caller to parse."""
        if not self.wants_json or start is None:
            return False
        return self._may_fetch or not start.startswith(("{", "["))

    async def ask(self, rounds: Sequence[Message], *, is_last: bool) -> httpx2.Response | None:
        """Asks for the round after these. If that fails, it returns the response, read."""
        await self.aclose()
        body = follow_ups.follow_up(self.request, rounds, self._is_ours, is_last=is_last)
        self.response = await self._send(encode(body).data)
        if self.response.is_success:
            return None
        await self.response.aread()
        return self.response

    async def aclose(self) -> None:
        await self.response.aclose()


class _Stream(httpx2.AsyncByteStream):
    def __init__(self, chunks: AsyncGenerator[bytes, None], calls: _Calls) -> None:
        self._chunks, self._calls = chunks, calls

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._chunks:
            if chunk:
                yield chunk

    async def aclose(self) -> None:
        async with aclosing(self._calls):
            await self._chunks.aclose()


async def _frames(response: httpx2.Response) -> AsyncGenerator[list[Frame], None]:
    splitter = FrameSplitter()
    async with aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            yield splitter.feed(chunk)
    yield splitter.rest()


def _noticed(splicer: Splicer, frame: Frame) -> Json | None:
    """Returns the frame's event, or None if it is a comment, an end mark or malformed."""
    try:
        event: Json = json.loads(frame.data)
        splicer.notice(event)
    except MALFORMED:
        return None
    return event


def _shown(splicer: Splicer, held: Sequence[tuple[Frame, Json | None]], outcome: Outcome) -> bytes:
    chunks = []
    for frame, event in held:
        if event is None:
            chunks += [] if outcome.goes_on else [frame.raw]
            continue
        shown = [event]
        with suppress(*MALFORMED):
            shown = splicer.show(event, outcome)
        chunks += [frame.raw if each is event else write_event(each) for each in shown]
    return b"".join(chunks)


def _visible(message: Message, ours: Sequence[Call], *, with_text: bool) -> Message:
    named = {(call.id, call.name) for call in ours}
    hidden = [call for call in message.calls if (call.id, call.name) in named]
    message = message.with_parts_changed((call, None) for call in hidden)
    return message if with_text or not message.texts else message.with_content("")


def _whole_response(response: httpx2.Response, body: bytes) -> httpx2.Response:
    headers = _decoded_headers(response)
    headers.pop("transfer-encoding", None)
    headers["content-length"] = str(len(body))
    return _like(response, headers, httpx2.ByteStream(body))


def _decoded_headers(response: httpx2.Response) -> httpx2.Headers:
    headers = response.headers.copy()
    for name in ("content-encoding", "content-length"):
        headers.pop(name, None)
    return headers


def _like(
    response: httpx2.Response, headers: httpx2.Headers, stream: httpx2.AsyncByteStream
) -> httpx2.Response:
    status, extensions = response.status_code, response.extensions
    return httpx2.Response(status, headers=headers, stream=stream, extensions=extensions)
