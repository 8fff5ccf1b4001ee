"""Writes the text that stands in for the part of a history that a compaction covers."""

from dataclasses import dataclass, replace

from offturn.context.compaction.digest.digest import INSTRUCTIONS_SHARE, Layout, write_digest
from offturn.context.compaction.digest.note_taking import Noted, take_notes
from offturn.context.compaction.digest.notes import Kind, Notes
from offturn.context.compaction.llm import OWN_SHARE
from offturn.context.compaction.summariser import summary_message
from offturn.context.entries import HistoryEntry, LoadOriginal
from offturn.context.history import Compaction, History
from offturn.context.options import FitOptions
from offturn.context.steps.markers import Retrieval
from offturn.context.tokens.sizes import message_tokens, shorten, text_tokens
from offturn.messages import Message
from offturn.messages.asks import is_from_person
from offturn.settings import SessionSettings

HEADER_TOKENS = message_tokens(summary_message(""))

_WORDS_SHARE = 0.25
_READ_WHOLE_TOKENS = 6000
_SHORT_CHAT_TOKENS = 150


@dataclass(frozen=True, kw_only=True)
class Written:
    """What a model or a plug-in wrote about the messages up to a position."""

    text: str
    upto: int


def summarised(
    history: History,
    options: FitOptions,
    compaction: Compaction,
    *,
    tokens: int,
    room: int,
    written: Written | None = None,
) -> Compaction:
    """Gives the compaction a summary of at most `tokens`: any written text, then the digest.

    `room` is all that the window has for history. The person's words may take a quarter of it,
    and instructions more, beyond what the setting `summary_tokens` allows.
    """
    settings, before = options.settings, history.compaction
    kept_whole = sum(each.tokens for each in history.entries if each.position in compaction.opening)
    room, tokens = room - kept_whole, max(tokens - kept_whole, tokens // 3) - HEADER_TOKENS
    if written:
        compaction = replace(compaction, written_summary=written.text, written_upto=written.upto)
    else:
        inherited = ("written_summary", "written_upto", "written_in")
        compaction = replace(compaction, **{name: getattr(before, name) for name in inherited})
    new = _unnoted(history, compaction)
    if new:
        # A summary must be smaller than what it replaces, though one-line messages shrink little.
        size = sum(each.tokens for each in new if each.position not in compaction.pinned)
        smaller = max(3 * size // 4, min(size - 5, _SHORT_CHAT_TOKENS)) - HEADER_TOKENS
        tokens = min(tokens, text_tokens(before.summary) + smaller)
    noted = [Noted(each.position, each.id, readable(each, options.load_original)) for each in new]
    notes = take_notes(noted, before.notes, settings, min(tokens, settings.summary_tokens))
    text = compaction.written_summary
    if text and settings.summariser != "llm":
        # A plug-in decides alone what is kept of its messages: it may be there to redact them.
        later = [note for note in notes.kept if note.position > compaction.written_upto]
        earlier = notes.kept[: len(notes.kept) - len(later)]
        notes = Notes([*(note for note in earlier if note.kind is Kind.INSTRUCTIONS), *later])
    # However long the written text is, it leaves the digest its share.
    left = max(tokens - text_tokens(text) - 1, round(tokens * (1 - OWN_SHARE)))
    words = min(int(_WORDS_SHARE * room), int(0.8 * tokens))
    others = settings.summary_tokens - min(
        text_tokens(text), int(settings.summary_tokens * OWN_SHARE)
    )
    retrieval = Retrieval.of(settings, history.tools)
    layout = Layout(
        tokens=max(left, min(words, _words_tokens(notes))),
        instruction_tokens=int(INSTRUCTIONS_SHARE * room),
        words_tokens=words,
        other_tokens=others,
        open_task=_open_task(history, settings, compaction),
        shown_whole={each.id for each in history.entries if each.position in compaction.pinned},
        fetch_tool=retrieval.tool,
        search_tool=retrieval.search_tool,
    )
    digest, notes = write_digest(notes, layout)
    if not written and text:
        most = max(tokens - text_tokens(digest) - 1, min(tokens - layout.tokens, room // 10))
        text = shorten(text, most) if tokens > 0 else ""
    return replace(compaction, summary="\n".join(filter(None, (text, digest))), notes=notes)


def readable(entry: HistoryEntry, load_original: LoadOriginal) -> Message:
    """Returns the message for a summariser: as it was sent, unless its results are very long."""
    if not entry.message.has_results:
        return entry.original(load_original)
    sizes = (each.tokens_before for each in entry.overlay.results.values())
    is_long = any(size > _READ_WHOLE_TOKENS for size in sizes)
    return entry.served if is_long and entry.served else entry.original(load_original)


def _unnoted(history: History, compaction: Compaction) -> list[HistoryEntry]:
    """Returns the messages that the compaction covers and that have no notes yet.

    An ask that stays behind the summary is noted too once work on it is compacted, so that the
    model reads the ask before that work.
    """
    noted = {note.position for note in history.compaction.notes.kept}
    noted |= {compaction.leading_ask, *compaction.opening}
    covered = (each for each in history.entries if each.position <= compaction.upto)
    entries = [each for each in covered if not each.is_system and each.position not in noted]
    while entries and entries[-1].position in compaction.pinned and not entries[-1].results:
        entries.pop()
    return entries


def _words_tokens(notes: Notes) -> int:
    said = (note.forms[-1].text for note in notes.kept if note.kind is Kind.WORDS)
    return sum(text_tokens(text) + 5 for text in said)


def _open_task(history: History, settings: SessionSettings, compaction: Compaction) -> str | None:
    """Returns the ref of the latest ask, if the compaction covers it and it has no answer yet."""
    said = [each for each in history.entries if not each.is_system]
    asks = (x for x in reversed(said) if x.user_content and is_from_person(x.message.raw, settings))
    ask, last = next(asks, None), said[-1].message if said else None
    is_answered = last is not None and last.role == "assistant" and not last.calls
    return ask.id if ask and ask.position <= compaction.upto and not is_answered else None
