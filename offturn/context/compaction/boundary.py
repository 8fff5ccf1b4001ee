"""Decides where a compaction cuts a history, what it keeps, and when it may be undone."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from offturn.context.budget import WORTHWHILE, Budget
from offturn.context.entries import HistoryEntry, served
from offturn.context.history import Compaction, History
from offturn.context.library import end_of_first, start_of_last
from offturn.context.steps.echo import UNKNOWN_ASK, excerpt_of_ask
from offturn.context.steps.shrink import latest_ask
from offturn.context.tokens.sizes import text_tokens
from offturn.messages import Pairing, kinds
from offturn.messages.asks import is_from_person
from offturn.settings import SessionSettings

_KEPT_WHOLE = 0.5
"""Pins, and instructions in a trim, stay while they fit in this share of the room."""
_OPEN_CALLS = 32
_ASK_CHARACTERS = 4000


def place(history: History, *, tokens: int, count: int | None) -> int:
    """Returns the position to cut at, keeping the last `count` messages that fit in `tokens`.

    The last exchange stays however large it is, unless `count` is 0 and no call in it is open.
    """
    tail, ask = history.tail, history.latest_user
    messages = served(tail)
    sizes = [0 if e.is_system or (e is ask and not e.results) else e.tokens for e in tail]
    kept = list(accumulate(reversed(sizes), initial=0))[::-1]
    boundaries = Pairing(messages).boundaries()
    spoken = (index for index, each in enumerate(tail) if each.served and not each.is_system)
    last = boundaries[bisect_right(boundaries, max(spoken, default=0)) - 1]
    if count == 0:
        ending = Pairing(messages[last:])
        last = last if ending.open_ids() or ending.open_server_calls else len(tail)
    start = 0 if count is None else min(last, start_of_last(messages, count))
    index = next(at for at in boundaries if at >= start and (kept[at] <= tokens or at == last))
    return tail[index - 1].position if index else history.compaction.upto


def opening(history: History, count: int, tokens: int) -> list[int]:
    """Returns the positions of the first `count` messages, as far as whole exchanges fit."""
    entries = [each for each in history.entries if not each.is_system]
    if history.compaction.upto:
        entries = [each for each in entries if each.position in history.compaction.opening]
    messages = served(entries)
    totals = list(accumulate((each.tokens for each in entries), initial=0))
    wanted = end_of_first(messages, count)
    end = max(at for at in Pairing(messages).boundaries() if at <= wanted and totals[at] <= tokens)
    return [each.position for each in entries[:end]]


def pins(history: History, settings: SessionSettings) -> list[HistoryEntry]:
    """Returns what stays wherever the cut falls, with the latest user message last.

    That may be a machine's notice, so the latest thing that a person said stays too.
    """
    backwards = history.entries[::-1]
    provider_summary = next((each for each in backwards if each.message.compactions), None)
    users = (each for each in backwards if each.user_content)
    person = next((each for each in users if is_from_person(each.message.raw, settings)), None)
    found = {
        each.position: each for each in (provider_summary, person, history.latest_user) if each
    }
    return list(found.values())


def taken(history: History, compaction: Compaction) -> list[HistoryEntry]:
    """Returns the entries that the history shows and the compaction would take out."""
    kept = {*compaction.opening, *compaction.pinned}
    return [
        each
        for each in history.entries
        if each.position <= compaction.upto and each.position not in kept and not each.is_system
    ]


def trimmed(
    history: History,
    settings: SessionSettings,
    *,
    upto: int,
    keep: Sequence[HistoryEntry],
    room: int,
    first: Sequence[int] = (),
) -> Compaction:
    """Returns a compaction up to that position, with no summary.

    It keeps the words of the entries in `keep`, and keeps whole the positions in `first` and the
    exchanges that must stay. `room` is all that the window has for history.
    """
    before = history.compaction
    users = [e.position for e in history.entries if e.position <= upto and e.user_content]
    new = [each for each in history.tail if each.position <= upto and not each.is_system]
    open_calls = [*before.open_calls, *Pairing(each.message for each in new).open_ids()]
    ask = latest_ask(new, settings)
    pinned = [each.position for each in keep if each.position <= upto]
    first_ask = _opening_ask(history)
    whole = {*first, *_must_stay(history, settings, upto, int(_KEPT_WHOLE * room))}
    return Compaction(
        upto=upto,
        opening=sorted(position for position in whole if position <= upto),
        pinned=pinned,
        leading_ask=first_ask if first_ask in pinned and first_ask not in whole else 0,
        last_user=max([before.last_user, *users]),
        ask=(excerpt_of_ask(ask, _ASK_CHARACTERS) or UNKNOWN_ASK) if ask else before.ask,
        open_calls=open_calls[-_OPEN_CALLS:],
        raw_tokens=before.raw_tokens + sum(each.sent_tokens for each in new),
        served_tokens=before.served_tokens + sum(each.tokens for each in new),
    )


def _must_stay(history: History, settings: SessionSettings, upto: int, tokens: int) -> list[int]:
    """Returns the positions of the exchanges to keep whole, newest first while they fit.

    Those are the pinned ones. A trim has no digest to quote instructions, so it keeps theirs too.
    """
    entries = [each for each in history.entries if each.position <= upto and not each.is_system]
    if not (settings.trim or any(each.message.is_pinned for each in entries)):
        return []
    messages, positions = [each.message for each in entries], []
    for exchange in reversed(kinds.exchanges_to_keep(messages, only_pins=not settings.trim)):
        if (size := sum(entries[index].tokens for index in exchange)) <= tokens:
            tokens -= size
            positions += [entries[index].position for index in exchange]
    return positions


def _opening_ask(history: History) -> int:
    """Returns the position of the ask that opened the session, or 0 if the history has none.

    While an agent works on that ask, all that is summarised came after it. In front of the
    summary it reads in order, and stays in the cache.
    """
    if history.compaction.upto:
        return history.compaction.leading_ask
    first = next((each for each in history.entries if not each.is_system), None)
    is_ask = first and first.user_content and not (first.results or first.message.compactions)
    return first.position if first and is_ask else 0


def restorable(compactions: Sequence[Compaction], estimate: int, budget: Budget) -> int | None:
    """Returns the position from which to retire compactions after the window has grown, if any.

    `compactions` are the active ones, oldest first, and `estimate` is the size of the context
    under the last. History comes back only as far as leaves the context room to grow.
    """
    if not compactions:
        return None
    newest, room = compactions[-1], budget.threshold - WORTHWHILE * budget.available_to_threshold
    uncompacted = estimate - text_tokens(newest.summary) + newest.served_tokens
    start = None
    for undone, left in reversed(
        list(zip(compactions, [Compaction(), *compactions], strict=False))
    ):
        if undone.is_final or uncompacted - left.served_tokens + text_tokens(left.summary) > room:
            break
        if left.upto < undone.upto:
            start = undone.upto
    return start
