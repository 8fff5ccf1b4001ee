"""What is sent for one request, and what is sent instead if the provider refuses that."""

import json
import logging
from dataclasses import dataclass

from offturn.client import Prepared
from offturn.jsonio import Json
from offturn.messages import parse
from offturn.messages.formats.comparison import comparison_key
from offturn.messages.formats.http.caching import with_cache_marks
from offturn.messages.formats.http.refusals import Refusal
from offturn.messages.formats.http.requests import ModelRequest, read_request
from offturn.wire.decode import encode

log = logging.getLogger("offturn.interceptor")


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One try at a model call. It holds no parsed messages, as many calls may be waiting."""

    body: bytes | None = None
    """With None the request goes as it came."""
    context: Prepared | None = None
    """The context to record the answer against, without its messages."""
    is_rewritten: bool = False
    """Whether it differs from the caller's request by more than cache marks."""


def attempt_with(
    context: Prepared, request: ModelRequest, *, will_continue: bool, shadow: bool
) -> Attempt:
    """Puts the context in the place of the request's history, changing no more than it must."""
    if context.source == "history":
        return Attempt()
    emptied = context.model_copy(update={"messages": [], "system": None})
    if shadow:
        return Attempt(context=emptied)
    kept, changed = _split(request, context.messages)
    history = with_cache_marks(request, kept, changed, will_continue=will_continue)
    return Attempt(
        body=None if history == request.history else encode(request.with_history(history)),
        context=emptied,
        is_rewritten=bool(changed) or len(kept) < len(request.history),
    )


def plainer_attempt(refused: Attempt, refusal: Refusal, request: ModelRequest) -> Attempt | None:
    """Returns an attempt without what the provider has refused, if that may be our doing."""
    if refusal is Refusal.STALE_REASONING:
        # In an outage, thinking that followed a context may be sent after the whole history.
        sent = (refused.body and read_request(request.format, json.loads(refused.body))) or request
        plain = _without_signed_reasoning(sent.history)
        if plain == sent.history:
            return None
        return Attempt(body=encode(request.with_history(plain)), is_rewritten=True)
    if refused.is_rewritten or (refusal is Refusal.CACHE_MARKS and refused.body):
        log.warning("The provider refused a context, so the request is sent as it came.")
        return Attempt()
    return None


def _split(request: ModelRequest, context: list[Json]) -> tuple[list[Json], list[Json]]:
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


def _without_signed_reasoning(history: list[Json]) -> list[Json]:
    stripped = (parse(raw).without_signed_reasoning for raw in history)
    return [message.raw for message in stripped if message.parts or message.role != "assistant"]
