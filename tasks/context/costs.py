"""Accounts for each reported call of the chat model, and answers the `costs` event."""

from collections.abc import Sequence

from offturn.context import happenings as told
from offturn.context.costs import MILLION, ModelCall, Request, Totals, account_for
from offturn.context.state import EpochReason, Serving
from offturn.errors import NotFound
from offturn.jsonio import Json
from offturn.messages import Message
from offturn.messages.formats.usage import Usage
from offturn.store import costs
from offturn.tasks.context.executor import Executor, state_of
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.tool_names import retrieval_tool_name
from offturn.wire.events import GetCosts, Turn

# The transcript itself would have lost the cache to these.
_GATEWAYS_DOING = (EpochReason.REWIND, EpochReason.SYSTEM, EpochReason.TOOLS, EpochReason.FORMAT)
_COUNTED = ("calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


def record_call(
    context: Executor, event: Turn, usage: Usage, serving: Serving | None, answer: Sequence[Message]
) -> None:
    """Adds a call to the session's totals. `serving` is the context that it was made from."""
    work, state, previous = context.work, context.state, context.state.last_request
    if serving and previous and not event.context_id and previous.context_id == serving.context_id:
        serving = None  # The gateway has called its model again without asking for a context.
    request, we_broke_cache = None, False
    if serving:
        request = Request(
            context_id=serving.context_id,
            epoch=serving.epoch,
            at=work.now if serving.at is None else serving.at,
            tokens=serving.tokens,
            raw_tokens=serving.raw_tokens,
        )
        is_new_epoch = previous is not None and previous.epoch != serving.epoch
        we_broke_cache = is_new_epoch and serving.epoch_reason not in _GATEWAYS_DOING
    called = [call.name for message in answer for call in message.calls]
    cached = state.totals.cache_read_tokens + state.totals.cache_write_tokens
    call = ModelCall(
        usage=usage,
        request=request,
        previous=previous,
        we_broke_cache=we_broke_cache,
        only_fetches=bool(called) and all(map(retrieval_tool_name, called)),
        is_shadow=event.shadow,
        has_cache=bool(cached or usage.cache_read or usage.cache_write),
    )
    added = account_for(call, context.settings)
    context.tell(told.ModelCalled(added=added, request=request))
    costs.put(work.tx, context.session, context.state.totals)
    # A counter must never fall, so the metrics give both sides, for a query to subtract.
    work.counts.update({f"chat_{name}": getattr(added, name) for name in _COUNTED})
    work.counts.update(
        chat_billed_tokens=added.billed_with,
        chat_billed_tokens_without_offturn=added.billed_without,
        chat_cost_millionths=added.cost - call.is_shadow * added.saving,
        chat_cost_millionths_without_offturn=added.cost + (not call.is_shadow) * added.saving,
    )


def report(work: UnitOfWork, event: GetCosts) -> Json:
    if event.session is None:
        return _described(work, *costs.summed(work.tx, owner=event.owner))
    session = work.existing(event.session)
    if event.owner not in (None, session.owner):
        raise NotFound("That owner has no such session.")
    own = session.model_calls, session.input_tokens, session.output_tokens
    return _described(work, state_of(session).totals, own)


def _described(work: UnitOfWork, totals: Totals, own: Sequence[int]) -> Json:
    calls, read, written = own
    config, own_cost = work.config, None
    if config.model_input_price is not None:
        own_cost = read * config.model_input_price + written * (config.model_output_price or 0)
    is_priced = totals.priced_calls > 0
    without = totals.billed_without
    return {
        **{name: getattr(totals, name) for name in (*_COUNTED, "shadow_calls", "tokens_saved")},
        "input_share_saved": round(1 - totals.billed_with / without, 4) if without else None,
        "priced_calls": totals.priced_calls,
        "cost": totals.cost / MILLION if is_priced else None,
        "own_calls": calls,
        "own_input_tokens": read,
        "own_output_tokens": written,
        "own_cost": None if own_cost is None else round(own_cost) / MILLION,
        "saving": round(totals.saving - (own_cost or 0)) / MILLION if is_priced else None,
    }
