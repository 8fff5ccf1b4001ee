"""Titles as a platform takes them, and names as the renamers remember them."""

import hashlib

import regex


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def fit(title: str, limit: int) -> str:
    """The title within `limit` UTF-16 units, cut between graphemes. Empty if none fits."""
    if _units(title) <= limit:
        return title
    kept = ""
    for grapheme in regex.finditer(r"\X", title):
        if _units(kept + grapheme[0]) >= limit:
            break
        kept += grapheme[0]
    return kept and kept.rstrip() + "…"


def name_hash(name: str | None) -> str:
    """Recognises a name without keeping its text, whatever a platform does to its spaces."""
    if not (words := " ".join((name or "").split())):
        return ""
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]


def rename_note(thread: str, name: str) -> str:
    """Returns what the database keeps of a name that a renamer gave to a thread."""
    return f"{thread} {name_hash(name)}"


def noted_hash(note: str | None, thread: str) -> str:
    """Returns the hash in a `rename_note`, or "" if the note is of another thread."""
    noted_thread, _, name = (note or "").partition(" ")
    return name if noted_thread == thread else ""
