"""Bills each reported call of the chat model, with an estimate of what offturn saved on it."""

from collections.abc import Sequence

import msgspec

from offturn.context.costs import LastCall, ModelCall, Served, Totals, account_for
from offturn.context.state import EpochReason, ServedContext
from offturn.jsonio import Json
from offturn.messages import Message
from offturn.messages.formats.usage import Usage, read_usage
from offturn.models import ModelFacts, facts_of
from offturn.store import costs
from offturn.tasks.context.session_context import SessionContext
from offturn.tasks.costs import COUNTED, payer_of
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.tool_names import retrieval_tool_name
from offturn.wire.events import Turn
from offturn.wire.events.costs import BillCall

# The whole history would have lost its cache to these too.
_CALLERS_DOING = (EpochReason.REWIND, EpochReason.SYSTEM, EpochReason.TOOLS, EpochReason.FORMAT)
_PRICE_SETTINGS = {"input_price", "output_price", "cache_read_multiplier", "cache_write_multiplier"}


def record_call(
    context: SessionContext,
    event: Turn,
    usage: Usage,
    served: ServedContext | None,
    answer: Sequence[Message],
) -> None:
    """Bills the call that a turn reports. `serving` is the context that it was made from."""
    work, session = context.work, context.session
    last, model = _last_call(context), context.state.model
    if served and last and not event.context_id and last.context_id == served.context_id:
        served = None  # The gateway has called its model again without asking for a context.
    fetches = [retrieval_tool_name(call.name) for message in answer for call in message.calls]
    call = ModelCall(
        model=model.name or "",
        rounds=[usage, *map(read_usage, event.later_usage or ())],
        served=_served(context, served),
        added_tokens=event.added_tokens or 0,
        only_fetches=bool(fetches) and all(fetches) and not event.later_usage,
        is_shadow=event.shadow,
    )
    at = work.now if event.at is None else event.at
    totals, last = account_for(call, _facts(context, call.model, at), last)
    session.last_call = msgspec.to_builtins(last) or {}
    session.tokens_saved += totals.tokens_saved
    _add(work, payer_of(session), totals, call, at)


def bill(work: UnitOfWork, event: BillCall) -> Json:
    """Bills a call beside the conversation, which the next call's estimate does not build on."""
    session = work.session(event.session)
    context = SessionContext(work, session)
    call = ModelCall(
        model=event.model or context.state.model.name or "",
        rounds=[read_usage(each) for each in (event.usage, *event.later_usage)],
        served=_served(context, context.served_context(event.context_id))
        if event.context_id
        else None,
        added_tokens=event.added_tokens,
    )
    at = work.now if event.at is None else event.at
    totals, _ = account_for(call, _facts(context, call.model, at), _last_call(context))
    payer = payer_of(session, by_name=session.live or session.is_blank)
    if session.live:
        session.tokens_saved += totals.tokens_saved
    if payer.session and event.owner:
        payer = payer._replace(owner=payer.owner or event.owner)
    _add(work, payer, totals, call, at)
    return {}


def _served(context: SessionContext, served: ServedContext | None) -> Served | None:
    if served is None:
        return None
    calibration, window = (
        context.state.estimate.calibration,
        context.state.model.facts.context_window,
    )
    return Served(
        context_id=served.context_id,
        epoch=served.epoch,
        at=context.work.now if served.at is None else served.at,
        tokens=served.estimate,
        left_out=calibration.to_estimate(served.raw_tokens)
        - calibration.to_estimate(served.tokens),
        caller_began_epoch=served.epoch_reason in _CALLERS_DOING,
        scale=calibration.scale,
        window=max(context.limits.limit, window or 0),
    )


def _last_call(context: SessionContext) -> LastCall | None:
    record = context.session.last_call
    return msgspec.convert(record, LastCall) if record else None


def _facts(context: SessionContext, model: str, at: float) -> ModelFacts:
    """Returns a model's facts at a time, with any prices that the user set for the chat model."""
    settings, facts = context.settings, facts_of(model, at=at)
    chat_model = context.state.model
    if facts.input_price is not None and chat_model.name and not chat_model.is_like(model):
        return facts  # A client has asked a cheaper model for something on the side.
    chosen = _PRICE_SETTINGS & settings.model_fields_set
    prices = {name: getattr(settings, name) for name in chosen}
    return facts.overridden(cache_seconds=settings.cache_seconds, **prices)


def _add(work: UnitOfWork, payer: costs.Payer, totals: Totals, call: ModelCall, at: float) -> None:
    costs.add(work.tx, payer, totals, model=call.model, at=at)
    # A counter must never fall, so the metrics give both sides, for a query to subtract.
    work.counts.update({f"chat_{name}": getattr(totals, name) for name in COUNTED})
    work.counts.update(
        chat_unpriced_calls=totals.calls - totals.priced_calls,
        chat_billed_tokens=totals.billed_with,
        chat_billed_tokens_without_offturn=totals.billed_without,
        chat_cost_millionths=totals.cost - call.is_shadow * totals.saving,
        chat_cost_millionths_without_offturn=totals.cost + (not call.is_shadow) * totals.saving,
    )
