"""One call's events for its session: fetching the context, and recording the answer."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic

from offturn.client import AsyncClient, Prepared
from offturn.client.session_cache import CheckedHistory
from offturn.client.transport import new_id
from offturn.context.tokens.sizes import message_tokens
from offturn.errors import OffturnError
from offturn.interceptor.history import Run
from offturn.interceptor.identity import OWNER_HEADER, SESSION_HEADER, Caller, bookmark_fields
from offturn.interceptor.options import Options
from offturn.interceptor.rounds import Rounds
from offturn.jsonio import Json
from offturn.messages import Message, parse
from offturn.messages.formats.http.answers import Answer
from offturn.messages.formats.http.caching import cache_seconds
from offturn.messages.formats.http.refusals import Refusal, read_refusal
from offturn.messages.formats.http.requests import ModelRequest
from offturn.wire.replies import Claimed

_NO_USAGE = "(no usage reported)"

log = logging.getLogger("offturn.interceptor")


@dataclass(frozen=True, kw_only=True)
class CallSession:
    """It holds no messages, since it lives for as long as the answer streams."""

    client: AsyncClient
    options: Options
    caller: Caller
    claimed: Claimed
    is_confirmed: bool
    """Whether the service gave `claimed`. In an outage it is what this process remembers."""
    model: str | None
    ending: list[Run]
    is_prefilled: bool

    async def context(
        self,
        request: ModelRequest,
        history: CheckedHistory,
        marked: Sequence[int],
        deadline: float,
        refusal: Refusal | None,
    ) -> Prepared | None:
        """Syncs the history and returns its context. A side request's is only read.

        `refusal` is what the provider has said of the context before.
        """
        claimed = self.claimed
        if not claimed.exists:
            return None
        try:
            return await self.client.context_for(
                claimed.session,
                history,
                system=request.system,
                tools=request.tools,
                format=request.format,
                owner=claimed.owner,
                fork_from=claimed.source,
                read_only=claimed.side,
                model=self.model,
                context_window=self.options.context_window or 0,
                cache_seconds=cache_seconds(request, [request.history[at] for at in marked]),
                max_tokens=request.max_tokens,
                client_compacts=self.caller.compacts_by_itself,
                too_long=refusal is Refusal.TOO_LONG,
                thinking_refused=refusal is Refusal.STALE_REASONING,
                # Each reply to a context is recorded at once, so any other was written without one.
                bypassed=True,
                timeout=deadline - monotonic() if self.is_confirmed else 0,
            )
        except OffturnError as error:
            log.warning("A request of %s goes as it came: %s", claimed.session, error.message)
            return None

    async def record(self, answer: Answer, context: Prepared | None, rounds: Rounds | None) -> None:
        """Bills the call and stores its reply. `answer` is what the caller got for `context`."""
        reply = [] if self.is_prefilled else answer.messages
        has_fetched = rounds is not None and rounds.has_fetched
        turn = (
            rounds.turn_fields()
            if rounds and has_fetched
            else {"messages": reply, "usage": answer.usage}
        )
        if not self.is_confirmed:
            return
        if not self.claimed.side:
            await self._bookmark([parse(each) for each in reply])

        is_shadow, transport = self.options.proxy_shadow, self.client.transport
        if answer.messages and not turn["usage"] and context:
            await self._bill_estimate(context, answer)
        turn |= {"model": self.model, "added_tokens": rounds.added_tokens() if rounds else 0}
        if self.claimed.side or context is None or context.source != "service":
            del turn["messages"]
            context_id = context.context_id if context and not is_shadow else None
            if turn["usage"]:
                await transport.try_send(self._event("bill", context_id=context_id, **turn))
            return
        # With `reply_to`, a refused turn is dropped instead of being kept for an operator.
        event = self._event("turn", context_id=context.context_id, reply_to=new_id(), **turn)
        event |= {"expect_revision": context.revision, "skip_if_stale": True, "shadow": is_shadow}
        # An error inside the stream comes too late to try again, but the next context is smaller.
        event["too_long"] = bool(answer.error) and read_refusal(answer.error) is Refusal.TOO_LONG
        if has_fetched:  # The next request may go to another process, which must find the rounds.
            await transport.try_ask(event)
        elif turn["messages"] or turn["usage"] or event["too_long"]:
            await transport.try_send(event)

    def headers(self) -> list[tuple[bytes, bytes]]:
        """Returns the response's headers that name the stored owner and session, in UTF-8."""
        named = [(OWNER_HEADER, self.claimed.owner)]
        if self.claimed.exists or self.caller.is_named:
            named.append((SESSION_HEADER, self.claimed.session))
        return [(name.encode(), value.encode()) for name, value in named]

    async def _bill_estimate(self, context: Prepared, answer: Answer) -> None:
        """Counts a call that reported no usage, as a chat stream does unless it is asked to.

        Nobody knows how much of it was cached, so it is billed to a model that has no price.
        """
        written = sum(message_tokens(parse(each)) for each in answer.messages)
        usage = {"input_tokens": context.tokens, "output_tokens": written}
        await self.client.transport.try_send(self._event("bill", usage=usage, model=_NO_USAGE))

    async def _bookmark(self, reply: list[Message]) -> None:
        if fields := bookmark_fields(self.caller, self.ending, reply):
            fields |= {"session": self.caller.name, "claimed": self.claimed.session}
            await self.client.transport.try_send(self._event("bookmark", **fields))

    def _event(self, type: str, **fields: object) -> Json:
        return {
            "type": type,
            "session": self.claimed.session,
            "owner": self.claimed.owner,
            **fields,
        }
