"""Where to cut a window, and what then stands in for the messages before the cut."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from offturn.context.entries import WindowEntry, served
from offturn.context.preparation import latest_ask
from offturn.context.summarise import digest
from offturn.context.summarise.summariser import summary_message
from offturn.context.tokens.sizes import message_tokens, shorten, text_tokens
from offturn.context.trim import end_of_first, start_of_last
from offturn.context.window import Compaction, Window
from offturn.history import blocks
from offturn.history.exchanges import Exchanges
from offturn.jsonio import Json
from offturn.messages.asks import is_from_person
from offturn.settings import SessionSettings

HEADER_TOKENS = message_tokens(summary_message(""))

_AWAITED = 32
_ASK_CHARACTERS = 4000
_READ_WHOLE = 20_000
_SHORT_CHAT = 150


@dataclass(frozen=True, kw_only=True)
class Written:
    """What a model or a plug-in wrote of the messages up to a position."""

    text: str
    upto: int


def place(window: Window, *, tokens: int, count: int | None) -> int:
    """The position to cut at, keeping the last `count` messages or as many as are within `tokens`.

    The last exchange stays however large it is, unless `count` is 0 and nothing in it is open.
    """
    tail = window.tail
    messages = served(tail)
    exchanges = Exchanges(messages)
    free = window.latest_user
    sizes = [
        0 if each.is_system or (each is free and not each.results) else each.tokens for each in tail
    ]
    kept = list(accumulate(reversed(sizes), initial=0))[::-1]
    boundaries = exchanges.boundaries()
    said = (index for index, each in enumerate(tail) if each.served and not each.is_system)
    last = boundaries[bisect_right(boundaries, max(said, default=0)) - 1]
    if count == 0 and not Exchanges(messages[last:]).open_ids():
        last = len(tail)
    start = 0 if count is None else min(last, start_of_last(messages, count))
    index = next(at for at in boundaries if at >= start and (kept[at] <= tokens or at == last))
    return tail[index - 1].position if index else window.compaction.upto


def opening(window: Window, count: int, tokens: int) -> list[int]:
    """The first `count` messages, or as many whole exchanges of them as are within `tokens`."""
    entries = [each for each in window.entries if not each.is_system]
    if window.compaction.upto:
        entries = [each for each in entries if each.position in window.compaction.opening]
    messages = served(entries)
    totals = list(accumulate((each.tokens for each in entries), initial=0))
    wanted = end_of_first(messages, count)
    end = max(
        at for at in Exchanges(messages).boundaries() if at <= wanted and totals[at] <= tokens
    )
    return [each.position for each in entries[:end]]


def pins(window: Window, settings: SessionSettings) -> list[WindowEntry]:
    """What stays wherever the cut falls, with the latest user message last.

    That may be a machine's notice, so the latest thing that a person said stays too.
    """
    backwards = window.entries[::-1]
    signed = next((each for each in backwards if blocks.compactions(each.message)), None)
    said = (each for each in backwards if each.user_content)
    person = next((each for each in said if is_from_person(each.message, settings)), None)
    found = {each.position: each for each in (signed, person, window.latest_user) if each}
    return list(found.values())


def taken(window: Window, cut: Compaction) -> list[WindowEntry]:
    """The messages that the window shows and the cut does not."""
    kept = {*cut.opening, *cut.pinned}
    return [
        each
        for each in window.entries
        if each.position <= cut.upto and each.position not in kept and not each.is_system
    ]


def trimmed(
    window: Window,
    settings: SessionSettings,
    *,
    upto: int,
    keep: Sequence[WindowEntry],
    first: Sequence[int] = (),
) -> Compaction:
    """A cut with no summary."""
    before = window.compaction
    covered = [each for each in window.entries if each.position <= upto]
    new = [each for each in window.tail if each.position <= upto and not each.is_system]
    awaited = [*before.open_calls, *Exchanges([each.message for each in new]).open_ids()]
    return Compaction(
        upto=upto,
        opening=[position for position in first if position <= upto],
        pinned=[each.position for each in keep if each.position <= upto],
        last_user=max(
            [before.last_user, *(each.position for each in covered if each.user_content)]
        ),
        ask=latest_ask(new, settings)[:_ASK_CHARACTERS] or before.ask,
        open_calls=awaited[-_AWAITED:],
        raw_tokens=before.raw_tokens + sum(each.tokens + each.saved_tokens for each in new),
    )


def summarised(
    window: Window,
    settings: SessionSettings,
    cut: Compaction,
    *,
    tokens: int,
    written: Written | None = None,
) -> Compaction:
    """The cut with a summary of about `tokens`: what was written, then a digest of the rest."""
    before, tokens = window.compaction, tokens - HEADER_TOKENS
    if written:
        cut, text = (
            replace(cut, written_summary=written.text, written_upto=written.upto),
            written.text,
        )
    else:
        inherited = ("written_summary", "written_upto", "written_in")
        cut = replace(cut, **{name: getattr(before, name) for name in inherited})
        text = shorten(before.written_summary, 2 * tokens // 3) if tokens > 0 else ""
    old = [note for note in before.notes if note.at > cut.written_upto]
    new = [each for each in taken(window, cut) if each.position > cut.written_upto]
    budget = min(settings.summary_tokens, tokens - text_tokens(text))
    if new:
        replaced = sum(text_tokens(note.forms[-1][1]) for note in old)
        size = sum(each.tokens for each in new)
        # One-line messages shrink little, and their asks would not fit in three quarters.
        budget = min(budget, replaced + max(3 * size // 4, min(size, _SHORT_CHAT)) - HEADER_TOKENS)
    fresh = digest.take_notes(
        [readable(each) for each in new],
        [each.id for each in new],
        budget,
        opening=not (before.written_summary or any(map(digest.is_opening, old))),
    )
    notes = [*old, *(note._replace(at=new[note.at].position) for note in fresh)]
    listed, kept = digest.fit(sorted(notes, key=lambda note: note.at), budget)
    return replace(cut, summary="\n".join(filter(None, (text, listed))), notes=kept)


def readable(entry: WindowEntry) -> Json:
    """The message for a summariser: as it was sent, unless its results are very long."""
    long = entry.load or any(len(result.text) > _READ_WHOLE for result in entry.results)
    return entry.served if entry.served and (long or entry.view.arguments) else entry.unmarked
