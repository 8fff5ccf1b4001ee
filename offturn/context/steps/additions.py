"""Text that is added to a message when it is first served: recalled messages, and volatile text.

It then stays with that message. Moving it would break the prompt cache and signed reasoning.
"""

from offturn.context.entries import HistoryEntry, pairing_from
from offturn.context.history import History
from offturn.context.overlays import Recalled


def with_volatile(history: History, text: str, *, served_upto: int) -> History:
    """Puts the text after the newest message that can carry it, unless the model has it already."""
    entries, note = history.entries, f"[From the application, not the user: {text.strip()}]"
    latest = next(
        (each.overlay.volatile for each in reversed(entries) if each.overlay.volatile), ""
    )
    if note == latest or not text.strip():
        return history
    for index in reversed(range(len(entries))):
        entry = entries[index]
        if entry.position <= max(served_upto, history.compaction.upto):
            break
        if (entry.user_content or entry.results) and _takes_text(history, index):
            noted = entry.with_additions(recalled=entry.overlay.recalled, volatile=note)
            # A result that can only be a screenshot has no place for text.
            if noted.served != entry.served:
                return history.with_entries([noted])
    return history


def _takes_text(history: History, index: int) -> bool:
    """Whether the model would read text that follows the entry, and nothing would break.

    A result may be stray or go to running code, and text would interrupt a provider's own call.
    """
    pairing, first = pairing_from(history.entries[: index + 1], index)
    places = [(index - first, number) for number in range(len(history.entries[index].results))]
    are_read = all(pairing.call_for(place) and not pairing.is_exact(place) for place in places)
    return are_read and not pairing.open_server_calls


def with_recalled(history: History, recalled: Recalled | None) -> History:
    """Quotes earlier messages in front of the latest user message."""
    ask = history.latest_user
    if ask is None or ask.overlay.recalled == recalled:
        return history
    return history.with_entries(
        [ask.with_additions(recalled=recalled, volatile=ask.overlay.volatile)]
    )


def without_old_additions(history: History) -> History:
    """Drops what earlier moments needed, for when a compaction breaks the cache anyway."""
    noted = [each for each in history.entries if each.overlay.volatile]
    changed: list[HistoryEntry] = []
    for entry in history.entries:
        recalled = entry.overlay.recalled if entry is history.latest_user else None
        volatile = entry.overlay.volatile if noted and entry is noted[-1] else ""
        if (recalled, volatile) != (entry.overlay.recalled, entry.overlay.volatile):
            changed.append(entry.with_additions(recalled=recalled, volatile=volatile))
    return history.with_entries(changed)


def without_additions(history: History) -> History:
    """Leaves the latest user message as it was sent, for when nothing more fits beside it."""
    ask = history.latest_user
    if ask is None or not (ask.overlay.recalled or ask.overlay.volatile):
        return history
    return history.with_entries([ask.with_additions(recalled=None, volatile="")])
