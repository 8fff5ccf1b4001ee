"""Estimates what a replayed conversation's model calls would cost, with offturn and without.

No model is called, so we imitate a provider's prompt cache and apply the rules of the `costs`
event to its usage. That usage is never sent to the service, where it would pass for a real
provider's in the deployment's own costs.
"""

from dataclasses import dataclass
from itertools import takewhile

from offturn.context.costs import LastCall, ModelCall, Served, Totals, account_for
from offturn.context.settings import ContextSettings
from offturn.context.tokens.sizes import content_tokens, count_messages
from offturn.messages.formats.usage import Usage
from offturn.models import ModelFacts
from offturn.wire.replies import Context, Inspection


@dataclass(frozen=True)
class _Call:
    context_id: str
    at: float
    usage: Usage
    broke_cache: bool


class Bill:
    def __init__(self, settings: ContextSettings) -> None:
        self.totals = Totals()
        self.uncounted: list[_Call] = []
        """The calls for which we do not yet know the size of the whole history."""
        self._settings = settings
        self._last_sent: tuple[Context, float] | None = None
        self._last_counted: LastCall | None = None
        named = ("cache_seconds", "cache_read_multiplier", "cache_write_multiplier")
        self._facts = ModelFacts().overridden(**{name: getattr(settings, name) for name in named})

    def add_call(self, context: Context, at: float) -> None:
        """Notes that the model was sent this context."""
        cached, broke_cache, lifetime = 0, False, self._settings.cache_seconds
        if self._last_sent and lifetime and at - self._last_sent[1] <= lifetime:
            before = self._last_sent[0]
            broke_cache = before.epoch != context.epoch
            cached = _shared_start(before, context) if broke_cache else before.tokens
            cached = min(cached, context.tokens)
        rest = context.tokens - cached
        usage = Usage(cache_read=cached, cache_write=rest) if lifetime else Usage(input=rest)
        self.uncounted.append(_Call(context.context_id, at, usage, broke_cache))
        self._last_sent = context, at

    def count(self, inspection: Inspection) -> None:
        """Adds the uncounted calls to the totals. The inspection must still list their contexts."""
        servings = {each.context_id: each for each in inspection.served}
        for call in self.uncounted:
            serving = servings[call.context_id]
            left_out = max(0, min(serving.raw_tokens, self._settings.limit) - serving.tokens)
            served = Served(
                call.context_id, serving.epoch, call.at, serving.tokens, left_out, False
            )
            model_call = ModelCall("", [call.usage], served)
            totals, self._last_counted = account_for(model_call, self._facts, self._last_counted)
            self.totals = self.totals.plus(totals)
        self.uncounted.clear()


def _shared_start(before: Context, after: Context) -> int:
    """Returns the tokens up to the first message in which two contexts differ."""
    if before.system != after.system:
        return 0
    pairs = zip(before.messages, after.messages, strict=False)
    same = [message for message, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    return content_tokens(after.system) + count_messages(same)
