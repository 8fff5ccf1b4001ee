"""One call's dealings with its session: fetching the context, and recording the answer."""

import logging
from dataclasses import dataclass
from time import monotonic

from offturn.client import Prepared
from offturn.errors import OffturnError
from offturn.interceptor.attempts import Attempt, attempt_with
from offturn.interceptor.calls import InterceptorCalls
from offturn.interceptor.identity import Identity
from offturn.messages import parse
from offturn.messages.formats.http.answers import Answer
from offturn.messages.formats.http.refusals import Refusal, read_refusal
from offturn.messages.formats.http.requests import ModelRequest

log = logging.getLogger("offturn.interceptor")


@dataclass(frozen=True, kw_only=True)
class Conversation:
    calls: InterceptorCalls
    identity: Identity
    session: str
    shadow: bool
    is_claimed: bool
    """Whether the service gave us the session. If not, we only use the last context we have."""
    is_known: bool
    """Whether the same request again is a regeneration, and not another chat that opens alike."""
    is_prefilled: bool
    """Whether the model is to continue a message, which the caller will join as it sees fit."""

    async def attempt(
        self, request: ModelRequest, deadline: float, *, too_long: bool = False
    ) -> Attempt:
        """Syncs the history, and puts the context in its place."""
        try:
            timeout = deadline - monotonic() if self.is_claimed else 0
            context = await self.calls.context_of(
                request, self.identity, self.session, too_long=too_long, timeout=timeout
            )
        except OffturnError as error:
            log.warning("Forwarding a request of %s as it came: %s", self.session, error.message)
            return Attempt()
        will_continue = self.is_known or bool(request.tools)
        return attempt_with(context, request, will_continue=will_continue, shadow=self.shadow)

    async def record(self, answer: Answer, context: Prepared | None, deadline: float) -> None:
        """Frees the session for its next request, and stores the reply and its usage."""
        if not self.is_claimed:
            return
        reply, keys = [] if self.is_prefilled else answer.messages, self.identity.keys
        bookmarks = keys.after(list(map(parse, reply))) if reply else []
        if self.is_known or not reply:
            bookmarks.append(keys.request)
        if self.is_prefilled and keys.previous_request:
            bookmarks.append(keys.previous_request)
        await self.calls.bookmark(self.identity, self.session, bookmarks, deadline)
        if context and (reply or answer.usage):
            await self.calls.record_reply(
                self.session,
                context,
                reply,
                usage=answer.usage,
                shadow=self.shadow,
                timeout=deadline - monotonic(),
            )
        if context and not self.shadow and read_refusal(answer.error) is Refusal.TOO_LONG:
            # It came after the status line, too late to try again. The next context is smaller.
            await self.calls.report_too_long(self.session, deadline)
