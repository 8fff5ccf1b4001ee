"""Writes the digest: a summary of a given size that needs no model.

Instructions get room first, then standing orders and lasting facts, then the person's other words.
The rest goes to the notes' forms by priority, which age lowers. The digest ends by saying what
found no room, and how to get it.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import log2

from msgspec.structs import replace

from offturn.context.compaction.digest.note_taking import Noted, take_notes
from offturn.context.compaction.digest.notes import ABRIDGED_WORDS, LEDGER, Kind, Note, Notes
from offturn.context.compaction.summariser import Source, Summariser
from offturn.context.tokens.sizes import shorten, text_tokens
from offturn.messages import parse
from offturn.messages.lasting import Weight
from offturn.titles.settings import TitleSettings

# Forms below this priority are optional, and may use only 75% of the budget.
_NEEDED_PRIORITY = 7.0
_OPTIONAL_SHARE = 0.75
# These shares of the room for a person's words may go to what they said long ago, by its weight.
_LASTING_SHARES = {Weight.HEALTH: 0.6, Weight.ORDER: 0.6, Weight.DETAIL: 0.4, Weight.NOTED: 0.6}
_UNSHOWN_NOTES = 500
# In a smaller digest, saying how to fetch would displace what a person said.
_SMALL_DIGEST_TOKENS = 150

INSTRUCTIONS_SHARE = 0.6
"""Instructions stay word for word while they fit in this share of the room."""

_HEADINGS = {
    Kind.INSTRUCTIONS: "Instructions that still apply:",
    Kind.PLAN: "The plan at that point:",
    Kind.ACTION: "Actions already taken:",
    Kind.FILE: "Files changed:",
    Kind.COMMAND: "Commands, with their last result:",
    Kind.ERROR: "Failed, and not since repeated with success:",
}
_NOUNS = {
    Kind.INSTRUCTIONS: ("set of instructions", "sets of instructions"),
    Kind.WORDS: ("user message", "user messages"),
    Kind.REPLY: ("reply", "replies"),
    Kind.DECISION: ("decision", "decisions"),
    Kind.PLAN: ("plan", "plans"),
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
    """The size of the digest. Instructions may take two thirds of it, and then add to it."""
    instruction_tokens: int
    words_tokens: int
    """The part of that which the person's words get before anything else."""
    other_tokens: int | None = None
    """A lower limit on all the rest."""
    open_task: str | None = None
    """The ref of an ask that has work done on it but no answer yet."""
    shown_whole: Collection[str] = ()
    """The ids of messages that stand whole beside the digest, so that a short form will do."""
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
    notes = take_notes(history, Notes(), TitleSettings(), tokens)
    instructions = int(INSTRUCTIONS_SHARE * tokens)
    layout = Layout(tokens=tokens, instruction_tokens=instructions, words_tokens=tokens // 2)
    return write_digest(notes, layout)[0]


def write_digest(notes: Notes, layout: Layout) -> tuple[str, Notes]:
    """Returns the digest's text, and the notes to keep for the next one."""
    chosen, size = _choose(notes.kept, layout, reserve=0)
    text = _text(notes, chosen, layout)
    if text_tokens(text) > size:
        footer = _footer(Counter(note.kind for note in notes.kept), notes, layout)
        fewer, _ = _choose(notes.kept, layout, reserve=text_tokens(footer))
        words = {index for index, note in enumerate(notes.kept) if note.kind is Kind.WORDS}
        if words <= chosen.keys() and not words <= fewer.keys():
            # In a tiny digest, all of the person's words are worth more than the footer.
            text = _body(notes.kept, chosen, layout)
        else:
            chosen, text = fewer, _text(notes, fewer, layout)
    return text, _carried_over(notes, chosen, layout)


def _text(notes: Notes, chosen: dict[int, int], layout: Layout) -> str:
    """Returns the chosen notes, and a footer that says what is left out."""
    unshown = (note for index, note in enumerate(notes.kept) if index not in chosen)
    left_out = Counter(note.kind for note in unshown if note.ref not in layout.shown_whole)
    body = _body(notes.kept, chosen, layout)
    return body and "\n".join(filter(None, (body, _footer(left_out, notes, layout, body))))


class _Choice:
    """The form in which each note is shown so far, both by index, and the tokens that they take."""

    def __init__(self, notes: Sequence[Note], layout: Layout) -> None:
        self._notes, self._layout = notes, layout
        self._sizes: dict[int, int] = {}
        self._headed: set[Kind] = set()
        self.levels: dict[int, int] = {}
        self.used = 0

    def take(self, index: int, level: int, limit: float) -> bool:
        """Shows a note in at least this form, unless that would pass `limit` tokens in all."""
        note = self._notes[index]
        is_full = note.kind is Kind.WORDS and note.forms[level].priority < ABRIDGED_WORDS
        is_repeat = note.ref in self._layout.shown_whole and (
            is_full or note.kind is Kind.INSTRUCTIONS
        )
        if is_repeat or level <= self.levels.get(index, -1):
            return True
        size = text_tokens(_line(note, level, self._layout)) + 1
        heading = 0 if note.kind in self._headed else text_tokens(_HEADINGS.get(note.kind, ""))
        more = size - self._sizes.get(index, 0) + heading
        if self.used + more > limit:
            return False
        self.used += more
        self.levels[index], self._sizes[index] = level, size
        self._headed.add(note.kind)
        return True


def _choose(notes: Sequence[Note], layout: Layout, reserve: int) -> tuple[dict[int, int], int]:
    """Returns the form of each note to show, and the digest's size, of which `reserve` is free."""
    choice = _Choice(notes, layout)
    instructions = [index for index, note in enumerate(notes) if note.kind is Kind.INSTRUCTIONS]
    # The first are the project's own rules, and the last are the skills that are now in use.
    for index in (*instructions[:1], *reversed(instructions)):
        if not choice.take(index, len(notes[index].forms) - 1, layout.instruction_tokens):
            choice.take(index, 0, layout.instruction_tokens)
    start, size = choice.used, max(layout.tokens, choice.used + layout.tokens // 3)
    total = size - reserve
    for_words = min(total - start, layout.words_tokens)
    for weight, share in _LASTING_SHARES.items():
        # Once one finds no room, no older one is shown, since that one may have changed it.
        for index in reversed(range(len(notes))):
            if notes[index].weight == weight and not choice.take(
                index, 0, start + share * for_words
            ):
                break
    for index, level in _words_in_order(notes):
        choice.take(index, level, start + for_words)
    words = choice.used
    if layout.other_tokens is not None:
        total = min(total, words + layout.other_tokens - reserve)
    for priority, index, level in _by_priority(notes):
        share = _OPTIONAL_SHARE if priority < _NEEDED_PRIORITY else 1
        choice.take(index, level, words + (total - words) * share)
    return choice.levels, size


def _words_in_order(notes: Sequence[Note]) -> list[tuple[int, int]]:
    """Puts the latest ask first and whole, then the opening asks, then the rest, newest first."""
    said = [index for index, note in enumerate(notes) if note.kind is Kind.WORDS]
    order = [*said[-1:], *said[:2], *reversed(said)]
    whole = [(index, len(notes[index].forms) - 1) for index in order]
    abridged = [
        (index, max(0, sum(form.priority >= ABRIDGED_WORDS for form in notes[index].forms) - 1))
        for index in order
    ]
    return [*whole[:1], *abridged, *whole]


def _by_priority(notes: Sequence[Note]) -> list[tuple[float, int, int]]:
    """Orders all forms so that, in a long history, recent detail outweighs old outlines."""
    later, ranked = Counter[tuple[Kind, float]](), []
    for index in reversed(range(len(notes))):
        note = notes[index]
        # Many passing remarks do not age a finding, so replies fade among their like.
        like = note.kind, note.forms[0].priority if note.kind is Kind.REPLY else 0
        later[like] += 1
        fading = 0.6 * log2(later[like]) + min(5, later[like] / 20)
        for level, form in enumerate(() if note.kind is Kind.INSTRUCTIONS else note.forms):
            ranked.append((fading - form.priority, -index, level, form.priority))
    return [(priority, -index, level) for _, index, level, priority in sorted(ranked)]


def _line(note: Note, level: int, layout: Layout) -> str:
    line = f"[{note.ref}] {note.forms[level].text}"
    if note.times > 1 and note.kind in (Kind.FILE, Kind.COMMAND, Kind.ERROR):
        line += f" ({note.times} {'changes' if note.kind is Kind.FILE else 'runs'})"
    if note.ref == layout.open_task and note.kind is Kind.WORDS:
        line += "\n(This is still open; later refs are work on it.)"
    return line


def _body(notes: Sequence[Note], chosen: dict[int, int], layout: Layout) -> str:
    """Writes the instructions, the conversation in its order, and each part of the ledger."""
    first, *others = _HEADINGS.values()
    sections: dict[str, list[str]] = {heading: [] for heading in (first, "", *others)}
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


def without_missing_tools(digest: str, fetch_tool: str | None, search_tool: str | None) -> str:
    """Returns a stored digest whose last line names no tool that the model has since lost."""
    body, opening, footer = digest.rpartition("\n(Left out: ")
    for way, tool in (("see", fetch_tool), ("search with", search_tool)):
        if opening and not tool:
            footer = re.sub(rf"; {way} [^\s;)]+", "", footer)
    return body + opening + footer


def _carried_over(notes: Notes, chosen: dict[int, int], layout: Layout) -> Notes:
    """Drops the forms that found no room, and the notes too unless a later digest may need them."""
    unshown = [
        index
        for index, note in enumerate(notes.kept)
        if index not in chosen and (note.weight or note.kind in (*LEDGER, Kind.DECISION))
    ]
    unshown.sort(key=lambda index: notes.kept[index].weight > Weight.DETAIL)
    levels = dict.fromkeys(unshown[-_UNSHOWN_NOTES:], 0) | chosen
    kept, dropped = [], Counter(notes.dropped)
    for index, note in enumerate(notes.kept):
        if note.ref in layout.shown_whole or note.kind in (Kind.INSTRUCTIONS, Kind.PLAN):
            kept.append(note)
        elif index in levels:
            kept.append(replace(note, forms=note.forms[: levels[index] + 1]))
        else:
            dropped[note.kind] += 1
    return Notes(kept, dropped)
