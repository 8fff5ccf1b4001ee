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
                # A reply that only the sync brings was not written after a context of the service.
                shadow=not too_long,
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

    async def smaller_than(self, refused: Attempt) -> Attempt | None:
        deadline = monotonic() + self.options.proxy_deadline_seconds
        smaller = await self.attempt(deadline, too_long=True)
        return smaller if smaller.is_rewritten and smaller.history != refused.history else None


def plainer_than(refused: Attempt, refusal: Refusal, request: ModelRequest) -> Attempt | None:
    """Returns an attempt without what the provider has refused, if that may be our doing."""
    if refusal is Refusal.STALE_REASONING:
        # In an outage, thinking that followed a context may be sent after the whole history.
        sent = refused.history or request.history
        plain = without_signed_reasoning(sent)
        return Attempt(plain, is_rewritten=True) if plain != sent else None
    if refused.is_rewritten or (refusal is Refusal.CACHE_MARKS and refused.history):
        log.warning("The provider refused a context, so the request is sent as it came.")
        return Attempt()
    return None
