"""Keeps a client's "unchanged, see the earlier result" true, though we may remove that result."""

from collections.abc import Iterator, Sequence

from offturn.context.compaction.digest.call_notes import ref_of_lookup
from offturn.context.entries import WindowEntry
from offturn.context.options import FitOptions
from offturn.context.steps.markers import Retrieval
from offturn.context.views import Reduction, ResultView
from offturn.context.window import Window
from offturn.messages import Call, Pairing, Result, kinds
from offturn.messages.tool_calls import describe_call

_GONE = "That earlier result is no longer in this conversation"


def view_of_stub(
    stub: Result, call: Call, before: Sequence[WindowEntry], window: Window, options: FitOptions
) -> ResultView | None:
    """Returns the view of a result that points back to one among the entries `before` it.

    If the model sees that result, the view points to it, which keeps it from being set aside. If it
    was set aside, the view brings its text back. If it was compacted, the view says so.
    """
    info = describe_call(call.name, call.parsed())
    if kinds.loaded_instructions(info, call):
        return None  # Instructions are never removed.
    for entry, number in _earlier_answers(call, [e for e in before if not window.is_pinned(e)]):
        view = entry.view.results.get(number)
        earlier = entry.original(options.load_original).results[number]
        if earlier.failed or kinds.points_back(earlier):
            continue
        if view and view.reduction is Reduction.SET_ASIDE:
            return ResultView(text=f"{stub.text}\n[{_GONE}. It read:]\n{earlier.text}")
        if view and not view.shows_all:
            return ResultView(text=stub.text, points_to=view.points_to)
        return ResultView(text=stub.text, points_to=(entry.ref(number),))
    ref = ref_of_lookup(window.compaction.notes, call)
    if not (ref or (info.reads and window.compaction.upto)):
        return None
    retrieval = Retrieval.of(options.settings, window.tools)
    way = f"[{_GONE}. Get it in another way, such as by a range of lines.]"
    note = retrieval.note(_GONE, ref) if ref and retrieval.tool else way
    return ResultView(text=f"{stub.text}\n{note}")


def _earlier_answers(
    call: Call, entries: Sequence[WindowEntry]
) -> Iterator[tuple[WindowEntry, int]]:
    """Yields the entry and number of each result of a call for the same thing, newest first."""
    pairing, wanted = Pairing(each.message for each in entries), _request(call)
    for index, number in reversed(pairing.call_of):
        other = pairing.call_for((index, number))
        if other and other.name == call.name and _request(other) == wanted:
            yield entries[index], number


def _request(call: Call) -> object:
    arguments = call.parsed()
    info = describe_call(call.name, arguments)
    return info.reads or info.command or arguments
