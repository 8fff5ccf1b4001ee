"""Defines the notes from which a digest is written, and how later ones replace earlier ones.

Notes outlive the messages that they were taken from, so one digest folds into the next without
reading those messages again.
"""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace


class Kind(StrEnum):
    INSTRUCTIONS = "instructions"
    """What the model was set up with, such as a project's rules or a skill."""
    WORDS = "words"
    """What a person wrote."""
    REPLY = "reply"
    """What the assistant wrote."""
    DECISION = "decision"
    """What the assistant wrote, where that includes a choice or its reason."""
    NOTICE = "notice"
    """A user message that no person wrote."""
    LOOKUP = "lookup"
    """A call that only read something."""
    ACTION = "action"
    """Any other call, which may have had an effect."""
    PLAN = "plan"
    FILE = "file"
    COMMAND = "command"
    ERROR = "error"


ABRIDGED_WORDS = 12.0
"""The priority of a person's message in its abridged form."""

LEDGER = (Kind.PLAN, Kind.ACTION, Kind.FILE, Kind.COMMAND, Kind.ERROR)
"""The kinds that record what was done. They are kept even while there is no room to show them."""


class Form(NamedTuple):
    """One way to write a note. Forms with a higher priority get room first."""

    priority: float
    text: str


class Note(Struct, frozen=True, kw_only=True, array_like=True):
    """What a digest knows of one message or call. It is stored as a list, so add fields last."""

    kind: Kind
    position: int
    """Where in the history it belongs."""
    ref: str
    forms: Sequence[Form]
    """Its forms, from the shortest to the fullest."""
    subject: str = ""
    """What it is about, such as a path or a command, if a later note can replace it."""
    times: int = 1
    """How many changes of the file, or runs of the command, it stands for."""
    weight: int = 0
    """The `lasting.Weight` of its first form, if that holds a standing order or a lasting fact."""


class Notes(Struct, frozen=True):
    """The notes on a history, in its order, and how many of each kind have been dropped."""

    kept: Sequence[Note] = ()
    dropped: Mapping[Kind, int] = {}

    def followed_by(self, new: Iterable[Note]) -> "Notes":
        """Adds later notes. Each replaces what it outdates, such as the last run of its command."""
        notes: dict[object, Note] = {}
        for index, note in enumerate(sorted([*self.kept, *new], key=lambda note: note.position)):
            subject = note.subject
            earlier = notes.pop((Kind.ERROR, subject), None)
            if note.kind is Kind.ERROR:
                earlier = notes.pop((Kind.COMMAND, subject), earlier)
            # An action is never outdated: doing it twice has two effects.
            key = (note.kind, subject) if subject and note.kind is not Kind.ACTION else index
            same = notes.pop(key, None)
            counted = same or (earlier if note.kind in (Kind.COMMAND, Kind.ERROR) else None)
            notes[key] = replace(note, times=counted.times + note.times) if counted else note
        return Notes(sorted(notes.values(), key=lambda note: note.position), self.dropped)


def subject_of(text: str) -> str:
    """Returns a short subject for the notes on a call or a text of any length."""
    return sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:12]


def forms(priorities: Iterable[float], texts: Iterable[str]) -> list[Form]:
    """Pairs texts with their priorities. A text that comes twice keeps its first priority."""
    distinct: dict[str, float] = {}
    for priority, text in zip(priorities, texts, strict=True):
        distinct.setdefault(text, priority)
    return [Form(priority, text) for text, priority in distinct.items()]
