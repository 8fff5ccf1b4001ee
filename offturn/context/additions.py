"""Text that is added to a message when it is first served: recalled messages, and volatile text.

It then stays with that message. Moving it would break the prompt cache and signed reasoning.
"""

from offturn.context.entries import WindowEntry, pairing_from
from offturn.context.views import Recalled
from offturn.context.window import Window


def with_volatile(window: Window, text: str, *, served_upto: int) -> Window:
    """Puts the text after the newest message that can carry it, unless the model has it already."""
    entries, note = window.entries, f"[From the application, not the user: {text.strip()}]"
    latest = next((each.view.volatile for each in reversed(entries) if each.view.volatile), "")
    if note == latest or not text.strip():
        return window
    for index in reversed(range(len(entries))):
        entry = entries[index]
        if entry.position <= max(served_upto, window.compaction.upto):
            break
        if (entry.user_content or entry.results) and _takes_text(window, index):
            noted = entry.with_additions(recalled=entry.view.recalled, volatile=note)
            # A result that can only be a screenshot has no place for text.
            if noted.served != entry.served:
                return window.with_entries([noted])
    return window


def _takes_text(window: Window, index: int) -> bool:
    """Whether the model would read text that follows the entry, and nothing would break.

    A result may be stray or go to running code, and text would interrupt a provider's own call.
    """
    pairing, first = pairing_from(window.entries[: index + 1], index)
    places = [(index - first, number) for number in range(len(window.entries[index].results))]
    are_read = all(pairing.call_for(place) and not pairing.is_exact(place) for place in places)
    return are_read and not pairing.open_server_calls


def with_recalled(window: Window, recalled: Recalled | None) -> Window:
    """Quotes earlier messages in front of the latest user message."""
    ask = window.latest_user
    if ask is None or ask.view.recalled == recalled:
        return window
    return window.with_entries([ask.with_additions(recalled=recalled, volatile=ask.view.volatile)])


def without_old_additions(window: Window) -> Window:
    """Drops what earlier moments needed, for when a compaction breaks the cache anyway."""
    noted = [each for each in window.entries if each.view.volatile]
    changed: list[WindowEntry] = []
    for entry in window.entries:
        recalled = entry.view.recalled if entry is window.latest_user else None
        volatile = entry.view.volatile if noted and entry is noted[-1] else ""
        if (recalled, volatile) != (entry.view.recalled, entry.view.volatile):
            changed.append(entry.with_additions(recalled=recalled, volatile=volatile))
    return window.with_entries(changed)


def without_additions(window: Window) -> Window:
    """Leaves the latest user message as it was sent, for when nothing more fits beside it."""
    ask = window.latest_user
    if ask is None or not (ask.view.recalled or ask.view.volatile):
        return window
    return window.with_entries([ask.with_additions(recalled=None, volatile="")])
