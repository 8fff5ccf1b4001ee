"""Starts a fork's context from its source's, so that it keeps the summaries and the cache."""

from offturn.context import happenings as told
from offturn.context.records import read_view, write_view
from offturn.context.views import View
from offturn.store import compactions, windows
from offturn.store.session import Session
from offturn.tasks.context.executor import Executor, new_change, state_of
from offturn.tasks.unit_of_work import UnitOfWork


def after_fork(work: UnitOfWork, source: Session, session: Session, *, offset: int = 0) -> None:
    """Call this once the messages are copied, each to its old position plus `offset`.

    Shrunk output and summaries name messages by their positions. So where those have moved, the
    fork takes neither, and makes its own.
    """
    tx, upto = work.tx, session.last_position - offset
    for position, record, stub in windows.active_views(tx, source.id, upto=upto):
        if offset:
            view = read_view(record)
            record, stub = write_view(View(basis=view.basis, format=view.format)), None
        windows.put_view(tx, session.id, position + offset, record, stub)
    standing = [row for row in compactions.history(tx, source.id) if row.active]
    copied = [row for row in standing if row.upto <= upto and not offset]
    for row in copied:
        compactions.put(tx, session.id, row)
    retired = None
    if first := next((row for row in standing if row not in copied), None):
        retired = told.Retired(
            first=first.number,
            tokens_before=first.body["provenance"]["tokens_before"],
            last_left=copied[-1].number if copied else 0,
        )
    forked = told.Forked(source=state_of(source), retired=retired, change=new_change(0))
    Executor(work, session).tell(forked)
