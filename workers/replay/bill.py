"""Estimates what a replayed conversation's model calls would cost, with offturn and without.

No model is called, so we imitate a provider's prompt cache and apply the rules of the `costs`
event to its usage. That usage is never sent to the service, where it would pass for a real
provider's in the deployment's own costs.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from offturn.client.tools import retrieval_tools
from offturn.context.costs import LastCall, ModelCall, Served, Totals, account_for
from offturn.context.tokens.sizes import content_tokens, count_messages, text_tokens, tools_tokens
from offturn.jsonio import dumps
from offturn.messages import Message
from offturn.messages.formats.usage import Usage
from offturn.models import ModelFacts
from offturn.wire.replies import Context, Inspection

# A name or an id that a model cannot guess: it has a digit, an underscore or an inner capital.
_IDENTIFIER = re.compile(r"\b(?=\w{6})[^\W\d]\w*?(?:[\d_]|[a-z][A-Z])\w*")
_FETCH_CALL_TOKENS = 50


@dataclass(frozen=True)
class _Call:
    context_id: str
    at: float
    rounds: list[Usage]
    added_tokens: int


class Bill:
    def __init__(self, facts: ModelFacts, *, can_fetch: bool) -> None:
        self.totals = Totals()
        self.fetches = 0
        self.too_long = 0
        """How many calls the provider would have refused, had they held the whole history."""
        self.uncounted: list[_Call] = []
        """The calls for which we do not yet know the size of the whole history."""
        self._facts, self._can_fetch = facts, can_fetch
        # A request that gets our tools has some already, so only their own size is added.
        tools = retrieval_tools("openai")
        self._tools_tokens = tools_tokens(tools) if can_fetch else 0
        self._results: dict[str, str] = {}
        """For each identifier, the latest tool result that holds it."""
        self._fetched: list[str] = []
        """The results that the model has fetched in this epoch, which its requests still hold."""
        self._last_sent: tuple[Context, float, int] | None = None
        self._last_counted: LastCall | None = None

    def add_call(self, context: Context, at: float, messages: Sequence[Message]) -> None:
        """Notes that the model was sent this context, and the reply and results that followed."""
        cached = self._cached(context, at)
        added = self._tools_tokens + sum(map(text_tokens, self._fetched))
        size, reply = context.tokens + added, [m for m in messages if m.role == "assistant"]
        rounds = [self._usage(min(cached, size), size, output=0)]
        if originals := self._lacking(context, reply):
            self.fetches += 1
            self._fetched += originals
            rounds[0] = self._usage(min(cached, size), size, output=_FETCH_CALL_TOKENS)
            rounds.append(self._usage(size, size + sum(map(text_tokens, originals)), output=0))
        self.uncounted.append(_Call(context.context_id, at, rounds, added))
        self._last_sent = context, at, rounds[-1].total_input
        for result in (each for message in messages for each in message.results):
            self._results |= dict.fromkeys(_IDENTIFIER.findall(result.text), result.text)

    def count(self, inspection: Inspection) -> None:
        """Adds the uncounted calls to the totals. The inspection must still list their contexts."""
        servings = {each.context_id: each for each in inspection.served}
        for call in self.uncounted:
            serving = servings[call.context_id]
            self.too_long += serving.raw_tokens > (self._facts.context_window or serving.raw_tokens)
            served = Served(
                context_id=call.context_id,
                epoch=serving.epoch,
                at=call.at,
                tokens=serving.tokens,
                left_out=serving.raw_tokens - serving.tokens,
                caller_began_epoch=False,
            )
            model_call = ModelCall("", call.rounds, served, call.added_tokens)
            totals, self._last_counted = account_for(model_call, self._facts, self._last_counted)
            self.totals = self.totals.plus(totals)
        self.uncounted.clear()

    def _cached(self, context: Context, at: float) -> int:
        """Returns how much of the request the provider would have in its cache."""
        if self._last_sent is None:
            return 0
        (before, before_at, size), lifetime = self._last_sent, self._facts.cache_seconds
        if before.epoch != context.epoch:
            self._fetched, size = [], self._tools_tokens + _shared_start(before, context)
        return size if lifetime is None or at - before_at <= lifetime else 0

    def _lacking(self, context: Context, reply: Sequence[Message]) -> list[str]:
        """Returns the earlier results from which the reply's calls take what the context lacks."""
        arguments = dumps([call.arguments for message in reply for call in message.calls])
        used = [name for name in _IDENTIFIER.findall(arguments) if name in self._results]
        if not (self._can_fetch and used):
            return []
        seen = dumps([context.messages, self._fetched])
        return list(dict.fromkeys(self._results[name] for name in used if name not in seen))

    def _usage(self, cached: int, size: int, *, output: int) -> Usage:
        if self._facts.cache_seconds == 0:
            return Usage(input=size, output=output)
        return Usage(cache_read=cached, cache_write=size - cached, output=output)


def _shared_start(before: Context, after: Context) -> int:
    """Returns the tokens up to the first message in which two contexts differ."""
    if before.system != after.system:
        return 0
    pairs = zip(before.messages, after.messages, strict=False)
    same = [message for message, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    return content_tokens(after.system) + count_messages(same)
