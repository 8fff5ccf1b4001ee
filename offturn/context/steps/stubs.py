"""Keeps a client's "unchanged, see the earlier result" true, though we may remove that result."""

from collections.abc import Iterator, Sequence

from offturn.context.compaction.digest.call_notes import ref_of_lookup
from offturn.context.entries import HistoryEntry
from offturn.context.history import History
from offturn.context.options import FitOptions
from offturn.context.overlays import Reduction, ResultOverlay
from offturn.context.steps.markers import Retrieval
from offturn.messages import Call, Pairing, Result, kinds
from offturn.messages.tool_calls import info_of

_GONE = "That earlier result is no longer in this conversation"


def overlay_of_stub(
    stub: Result, call: Call, before: Sequence[HistoryEntry], history: History, options: FitOptions
) -> ResultOverlay | None:
    """Returns the overlay of a result that points back to one among the entries `before` it.

    If the model sees that result, the overlay points to it, which keeps it from being set aside. If
    it was set aside, the overlay brings its text back. If it was compacted, the overlay says so.
    """
    info = info_of(call)
    if kinds.loaded_instructions(info, call):
        return None  # Instructions are never removed.
    for entry, number in _earlier_answers(call, [e for e in before if not history.is_pinned(e)]):
        overlay = entry.overlay.results.get(number)
        earlier = entry.original(options.load_original).results[number]
        if earlier.failed or kinds.points_back(earlier):
            continue
        if overlay and overlay.reduction is Reduction.SET_ASIDE:
            return ResultOverlay(text=f"{stub.text}\n[{_GONE}. It read:]\n{earlier.text}")
        if overlay and not overlay.shows_all:
            return ResultOverlay(text=stub.text, points_to=overlay.points_to)
        return ResultOverlay(text=stub.text, points_to=(entry.ref(number),))
    ref = ref_of_lookup(history.compaction.notes, call)
    if not (ref or (info.reads and history.compaction.upto)):
        return None
    retrieval = Retrieval.of(options.settings, history.tools)
    way = f"[{_GONE}. Get it in another way, such as by a range of lines.]"
    note = retrieval.note(_GONE, ref) if ref and retrieval.tool else way
    return ResultOverlay(text=f"{stub.text}\n{note}")


def _earlier_answers(
    call: Call, entries: Sequence[HistoryEntry]
) -> Iterator[tuple[HistoryEntry, int]]:
    """Yields the entry and number of each result of a call for the same thing, newest first."""
    pairing, wanted = Pairing(each.message for each in entries), _request(call)
    for index, number in reversed(pairing.call_of):
        other = pairing.call_for((index, number))
        if other and other.name == call.name and _request(other) == wanted:
            yield entries[index], number


def _request(call: Call) -> object:
    arguments = call.parsed()
    info = info_of(call)
    return info.reads or info.command or arguments
