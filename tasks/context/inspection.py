"""Describes a context for `inspect`: the next one, or the one that an answer was written from."""

from bisect import bisect_left
from dataclasses import replace

from msgspec import structs

from offturn.context.entries import HistoryEntry
from offturn.context.measure import Fitted, measure
from offturn.context.options import FitOptions
from offturn.context.render.explain import what_is_lost
from offturn.context.state import CompactionState, ServedContext
from offturn.errors import NotFound
from offturn.jsonio import Json
from offturn.messages import parse
from offturn.store import compactions, messages
from offturn.store.session import Session
from offturn.tasks.context import cache, provenance
from offturn.tasks.context.session_context import SessionContext, state_of
from offturn.tasks.unit_of_work import UnitOfWork

_SERVED_SHOWN = 500
_COMPACTIONS_SHOWN = 100
_SERVED_FIELDS = ("number", "context_id", "epoch", "epoch_reason", "tokens", "raw_tokens")


def describe(context: SessionContext, fitted: Fitted) -> Json:
    """Returns the reply to `inspect`: a context, what it lacks, and those that came before it."""
    tx, id, state, rendered = context.work.tx, context.session.id, context.state, fitted.rendered
    rows = compactions.history(tx, id, after=state.compactions.count - _COMPACTIONS_SHOWN)
    last = state.served.count
    servings = compactions.served(tx, id, first=last - _SERVED_SHOWN + 1, last=last)
    return {
        "messages": rendered.messages,
        "system": rendered.system,
        "format": rendered.format,
        "tokens": fitted.tokens,
        "marks": rendered.marks,
        "refusal": fitted.refusal and fitted.refusal.to_wire(),
        **what_is_lost(fitted.history, rendered),
        "compactions": provenance.described(state, rows),
        "served": [{name: getattr(each, name) for name in _SERVED_FIELDS} for each in servings],
    }


def describe_earlier(context: SessionContext, message_id: str, format: str | None) -> Json:
    """Rebuilds the context of an answer, followed by what the proxy fetched for that answer.

    Contexts are not stored, but their hashes are, so the reply says whether the result is exact.
    """
    tx, session = context.work.tx, context.session
    named = messages.named(tx, session.id, message_id)
    answer = next((each for each in named if parse(each.message).role == "assistant"), None)
    if answer is None:
        raise NotFound("No active answer of this session has that id.")
    served = _last_before(context, answer.position)
    if served is None or served.compaction is None:
        raise NotFound("The context of that answer is not on record.")
    then = CompactionState(in_use=served.compaction, shows_last_user=served.shows_last_user)
    state = structs.replace(context.state, compactions=then)
    upto = _end_of_fetches(context, served, answer.position)
    cached = cache.refreshed(
        tx, structs.replace(session, last_position=upto), state, None, max_bytes=None
    )
    options = context.options(cached, format or served.format)
    history = cached.history.with_entries(
        _as_stored(each, options)
        for each in cached.history.entries
        if each.overlay.changed_after >= served.number and each.position <= served.upto
    )
    fitted = measure(history, options)
    is_exact = fitted.rendered.begins_with(served.system_hash, served.hash)
    return {**describe(context, fitted), "context_id": served.context_id, "exact": is_exact}


def compaction_page(
    work: UnitOfWork, session: Session, *, after: int, limit: int
) -> tuple[list[Json], bool]:
    """Returns the compactions after the one with this number, and whether more follow."""
    rows = compactions.history(work.tx, session.id, after=after, limit=limit + 1)
    return provenance.described(state_of(session), rows[:limit]), len(rows) > limit


def _last_before(context: SessionContext, position: int) -> ServedContext | None:
    """Returns the last context that was served before a message was stored."""

    def numbered(number: int) -> ServedContext | None:
        found = compactions.served(context.work.tx, context.session.id, first=number, last=number)
        return found[0] if found else None  # Old records are pruned.

    numbers = range(1, context.state.served.count + 1)
    count = bisect_left(numbers, position, key=lambda n: each.upto if (each := numbered(n)) else 0)
    return numbered(count)


def _end_of_fetches(context: SessionContext, served: ServedContext, answer: int) -> int:
    """Returns the position of the answer's last hidden fetch, or else the end of its context."""
    end, has_replied = served.upto, False
    for each in messages.forwards(context.work.tx, context.session.id, after=served.upto):
        message = parse(each.message)
        if each.position >= answer:
            break
        if message.is_hidden and message.results:
            end = each.position
        elif has_replied and message.role != "assistant":
            raise NotFound("That answer was written without a context of offturn's.")
        has_replied = has_replied or message.role == "assistant"
    return end


def _as_stored(entry: HistoryEntry, options: FitOptions) -> HistoryEntry:
    """Undoes a later reduction of the message. `measure` then shrinks it as it did at first."""
    overlay = replace(entry.overlay, rules=None, results={}, arguments={}, media={})
    return entry.with_overlay(overlay, entry.original(options.load_original))
