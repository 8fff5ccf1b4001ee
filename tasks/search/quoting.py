"""Reads the text of quotations, which are stored only as references to their messages.

So a quotation loses whatever is erased, deleted, undone or given to another owner, in this session
or in any other, and nothing needs to know who has quoted what.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from offturn.context.history import History
from offturn.context.overlays import Recalled, Source
from offturn.context.recall.quotation import Quote
from offturn.context.recall.selection import recalled_text
from offturn.store.session import Session
from offturn.store.transaction import Transaction
from offturn.tasks.search.documents import Document
from offturn.tasks.search.lookup import Reader, owner_scope

_GONE = -1


def with_quotations(tx: Transaction, session: Session, history: History) -> History:
    """Fills in quotations that have no text yet, or that quote a session which has changed."""
    reader, changed = Reader(tx, owner_scope(session)), []
    for entry in history.tally.quoting:
        if (old := entry.overlay.recalled) is None or not old.sources:
            continue
        if old.revisions != _revisions(reader, old.sources):
            new = quoted(reader, session, old.sources)
            changed.append(replace(entry, overlay=replace(entry.overlay, recalled=new)))
    return history.with_entries(changed)


def quoted(reader: Reader, session: Session, sources: Sequence[Source]) -> Recalled:
    """Returns the quotation of those passages that the session may still read."""
    # The session's own passages are stored without its id, so that they hold in a fork as well.
    stored = [each._replace(session="") if each.session == session.id else each for each in sources]
    found = reader.load(each._replace(session=each.session or session.id) for each in sources)
    quotes = [quote_for(session, source, document) for source, document in found.items()]
    return Recalled(
        text=recalled_text(quotes) if quotes else "",
        refs=tuple(dict.fromkeys(each.ref for each in quotes if each.ref)),
        sources=tuple(stored),
        revisions=_revisions(reader, stored),
    )


def quote_for(session: Session, source: Source, document: Document) -> Quote:
    """Returns a passage as this session's model reads it. A ref holds only in its own session."""
    quote = document.quote(source.start, source.stop)
    return quote if source.session == session.id else replace(quote, ref="")


def _revisions(reader: Reader, sources: Iterable[Source]) -> tuple[int, ...]:
    """Returns a revision for each source. A change to the session's own discards its cache."""
    others = (reader.session(each.session) if each.session else None for each in sources)
    return tuple(each.revision if each else _GONE for each in others)
