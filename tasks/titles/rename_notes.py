"""The `note_rename` event."""

from offturn.jsonio import Json
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import NoteRename


def note_rename(work: UnitOfWork, event: NoteRename) -> Json:
    """Keeps the note, unless the session was deleted while its thread was being renamed."""
    session = work.session(event.session)
    if session.live:
        session.rename_note = event.note
    return {}
