"""Decides what to send for one request, and what to send instead if the provider refuses that."""

import logging
from dataclasses import dataclass
from time import monotonic

from offturn.client import Prepared
from offturn.errors import OffturnError
from offturn.interceptor.calls import InterceptorCalls
from offturn.interceptor.identity import Identity
from offturn.interceptor.options import Options
from offturn.interceptor.outgoing import split_context, without_signed_reasoning
from offturn.jsonio import Json
from offturn.messages.formats.http.caching import with_cache_marks
from offturn.messages.formats.http.refusals import Refusal
from offturn.messages.formats.http.requests import ModelRequest

log = logging.getLogger("offturn.interceptor")


@dataclass(frozen=True)
class Attempt:
    """One try at a model call."""

    history: list[Json] | None = None
    """What takes the place of the caller's history. With None the request goes as it came."""
    context: Prepared | None = None
    """The session's context, if the answer is to be recorded against it."""
    is_rewritten: bool = False
    """Whether it differs from the caller's history by more than cache marks."""


@dataclass(frozen=True, kw_only=True)
class Preparation:
    calls: InterceptorCalls
    options: Options
    request: ModelRequest
    identity: Identity
    session: str
    is_claimed: bool
    """Whether the service gave us the session. If not, the last context that we have is used."""
    will_continue: bool
    """Whether another request is likely to begin with this one."""

    async def attempt(self, deadline: float, *, too_long: bool = False) -> Attempt:
        """Syncs the history, and puts the context in its place."""
        request = self.request
        try:
            context = await self.calls.context_for(
                self.session,
                request.history,
                system=request.system,
                tools=request.tools,
                format=request.format,
                too_long=too_long,
                owner=self.identity.owner,
                parent=self.identity.parent,
                timeout=deadline - monotonic() if self.is_claimed else 0,
            )
        except OffturnError as error:
            log.warning("Forwarding a request of %s as it came: %s", self.session, error.message)
            return Attempt()
        if context.source == "history":
            return Attempt()
        if self.options.proxy_shadow:
            return Attempt(context=context)
        kept, changed = split_context(request, context.messages)
        history = with_cache_marks(request, kept, changed, will_continue=self.will_continue)
        is_rewritten = bool(changed) or len(kept) < len(request.history)
        return Attempt(None if history == request.history else history, context, is_rewritten)

    async def instead_of(self, refused: Attempt, refusal: Refusal) -> Attempt | None:
        """Returns an attempt that the provider may take, if we have one that differs."""
        if self.options.proxy_shadow:
            return None
        sent = refused.history or self.request.history
        if refusal is Refusal.TOO_LONG:
            deadline = monotonic() + self.options.proxy_deadline_seconds
            smaller = await self.attempt(deadline, too_long=True)
            return smaller if smaller.is_rewritten and smaller.history != sent else None
        if refusal is Refusal.STALE_REASONING:
            # In an outage, thinking that followed a context may be sent after the whole history.
            plain = without_signed_reasoning(sent)
            return Attempt(plain, is_rewritten=True) if plain != sent else None
        if refused.is_rewritten or (refusal is Refusal.CACHE_MARKS and refused.history):
            log.warning("The provider refused the context of %s, so it is not used.", self.session)
            return Attempt()
        return None
