"""The digest: a summary that needs no model, in a size that is given.

The person's words get room first. The rest goes to the notes' forms by priority, which age lowers.
The digest ends by saying what found no room, and how to get it.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import log2

from msgspec.structs import replace

from offturn.context.compaction.digest.note_taking import Noted, take_notes
from offturn.context.compaction.digest.notes import LEDGER, Kind, Note, Notes
from offturn.context.compaction.summariser import Source, Summariser
from offturn.context.tokens.sizes import shorten, text_tokens
from offturn.messages import parse
from offturn.titles.settings import TitleSettings

# Forms below this priority are optional, and may use only 75% of the budget.
_NEEDED_PRIORITY = 7.0
_OPTIONAL_SHARE = 0.75
_UNSHOWN_LEDGER_NOTES = 500
# In a smaller digest, saying how to fetch would displace what a person said.
_SMALL_DIGEST_TOKENS = 150

_HEADINGS = {
    Kind.ACTION: "Actions already taken:",
    Kind.FILE: "Files changed:",
    Kind.COMMAND: "Commands, with their last result:",
    Kind.ERROR: "Failed, and not since repeated with success:",
}
_NOUNS = {
    Kind.WORDS: ("user message", "user messages"),
    Kind.REPLY: ("reply", "replies"),
    Kind.NOTICE: ("notice", "notices"),
    Kind.LOOKUP: ("look-up", "look-ups"),
    Kind.ACTION: ("action", "actions"),
    Kind.FILE: ("changed file", "changed files"),
    Kind.COMMAND: ("command", "commands"),
    Kind.ERROR: ("failure", "failures"),
}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How much room a digest has, and what it must tell the model beside its notes."""

    tokens: int
    """The size of the whole digest."""
    words_tokens: int
    """The part of that which the person's words get before anything else."""
    other_tokens: int | None = None
    """A lower limit on all the rest."""
    open_task: str | None = None
    """The ref of an ask that has work done on it but no answer yet."""
    pinned: Collection[int] = ()
    """The positions of messages that stand whole after the digest, so a short form will do."""
    fetch_tool: str | None = None
    search_tool: str | None = None


class DigestSummariser(Summariser):
    """Writes the person's words, the replies and look-ups in brief, and a ledger of the work."""

    name = "digest"

    def write(self, source: Source) -> str:
        earlier = shorten(source.previous or "", source.max_tokens // 2)
        digest = digest_of(source, source.max_tokens - text_tokens(earlier) - 2)
        return "\n".join(filter(None, (earlier, digest))) or "Earlier messages are left out."


def digest_of(source: Source, tokens: int) -> str:
    pairs = enumerate(zip(source.ids, source.messages, strict=True))
    history = [Noted(index, id, parse(message)) for index, (id, message) in pairs]
    notes = Notes().followed_by(take_notes(history, TitleSettings(), tokens))
    return write_digest(notes, Layout(tokens=tokens, words_tokens=tokens // 2))[0]


def write_digest(notes: Notes, layout: Layout) -> tuple[str, Notes]:
    """Returns the digest's text, and the notes to keep for the next one."""
    for reserve in (0, text_tokens(_footer(Counter(n.kind for n in notes.kept), notes, layout))):
        chosen = _choose(notes.kept, layout, reserve)
        left_out = Counter(n.kind for index, n in enumerate(notes.kept) if index not in chosen)
        body = _body(notes.kept, chosen, layout)
        text = "\n".join(filter(None, (body, _footer(left_out, notes, layout, body))))
        if text_tokens(text) <= layout.tokens:
            break
    return text if body else "", _carried_over(notes, chosen, layout)


def _choose(notes: Sequence[Note], layout: Layout, reserve: int) -> dict[int, int]:
    """Returns the form in which each note is shown, both by index. It leaves `reserve` unused."""
    chosen: dict[int, int] = {}
    sizes: dict[int, int] = {}
    headed: set[Kind] = set()
    used = 0

    def take(index: int, level: int, limit: float) -> None:
        nonlocal used
        note = notes[index]
        is_repeat = level > 0 and note.kind is Kind.WORDS and note.position in layout.pinned
        if level > chosen.get(index, -1) and not is_repeat:
            size = text_tokens(_line(note, level, layout)) + 1
            heading = 0 if note.kind in headed else text_tokens(_HEADINGS.get(note.kind, ""))
            if used + (more := size - sizes.get(index, 0) + heading) <= limit:
                used += more
                chosen[index], sizes[index] = level, size
                headed.add(note.kind)

    total = layout.tokens - reserve
    for index, level in _words_in_order(notes):
        take(index, level, min(total, layout.words_tokens))
    words = used
    if layout.other_tokens is not None:
        total = min(total, words + layout.other_tokens - reserve)
    for priority, index, level in _by_priority(notes):
        is_optional = priority < _NEEDED_PRIORITY
        take(index, level, words + (total - words) * (_OPTIONAL_SHARE if is_optional else 1))
    return chosen


def _words_in_order(notes: Sequence[Note]) -> list[tuple[int, int]]:
    """Puts the latest ask first and whole, then the opening asks, then the rest, newest first."""
    said = [index for index, note in enumerate(notes) if note.kind is Kind.WORDS]
    order = [*said[-1:], *said[:2], *reversed(said)]
    whole = [(index, len(notes[index].forms) - 1) for index in order]
    return [*whole[:1], *((index, 0) for index in order), *whole]


def _by_priority(notes: Sequence[Note]) -> list[tuple[float, int, int]]:
    """Orders all forms so that, in a long history, recent detail outweighs old outlines."""
    later, ranked = Counter[Kind](), []
    for index in reversed(range(len(notes))):
        note = notes[index]
        later[note.kind] += 1
        fading = 0.6 * log2(later[note.kind]) + min(5, later[note.kind] / 20)
        for level, form in enumerate(note.forms):
            ranked.append((fading - form.priority, -index, level, form.priority))
    return [(priority, -index, level) for _, index, level, priority in sorted(ranked)]


def _line(note: Note, level: int, layout: Layout) -> str:
    line = f"[{note.ref}] {note.forms[level].text}"
    if note.times > 1 and note.kind in LEDGER:
        line += f" ({note.times} {'changes' if note.kind is Kind.FILE else 'runs'})"
    if note.ref == layout.open_task and note.kind is Kind.WORDS:
        line += "\n(This is still open; later refs are work on it.)"
    return line


def _body(notes: Sequence[Note], chosen: dict[int, int], layout: Layout) -> str:
    """Writes the conversation in its order, and then each part of the ledger."""
    sections: dict[str, list[str]] = {"": [], **{heading: [] for heading in _HEADINGS.values()}}
    for index in sorted(chosen):
        note = notes[index]
        sections[_HEADINGS.get(note.kind, "")].append(_line(note, chosen[index], layout))
    written = ("\n".join([heading, *lines]) for heading, lines in sections.items() if lines)
    return "\n".join(written).strip()


def _footer(unshown: Counter[Kind], notes: Notes, layout: Layout, body: str = "…") -> str:
    counts = unshown + Counter(notes.dropped)
    missing = [f"{counts[k]} {nouns[counts[k] > 1]}" for k, nouns in _NOUNS.items() if counts[k]]
    if "…" in body:
        missing.append("text marked …")
    if not missing:
        return ""
    ways = [
        f"see {layout.fetch_tool}" if layout.fetch_tool else "",
        f"search with {layout.search_tool}" if layout.search_tool else "",
    ]
    if layout.tokens < _SMALL_DIGEST_TOKENS:
        ways = []
    return f"({'; '.join(filter(None, ('Left out: ' + ', '.join(missing), *ways)))})"


def _carried_over(notes: Notes, chosen: dict[int, int], layout: Layout) -> Notes:
    """Drops the forms that found no room, and the notes too unless they belong to the ledger."""
    unshown = [i for i, note in enumerate(notes.kept) if i not in chosen and note.kind in LEDGER]
    levels = dict.fromkeys(unshown[-_UNSHOWN_LEDGER_NOTES:], 0) | chosen
    kept, dropped = [], Counter(notes.dropped)
    for index, note in enumerate(notes.kept):
        if note.position in layout.pinned:
            kept.append(note)
        elif index in levels:
            kept.append(replace(note, forms=note.forms[: levels[index] + 1]))
        else:
            dropped[note.kind] += 1
    return Notes(kept, dropped)
