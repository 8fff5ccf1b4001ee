"""The event with which a renamer keeps its memory of a thread in the database."""

from typing import Annotated, Literal

from pydantic import Field

from offturn.wire.events.base import SessionEvent


class NoteRename(SessionEvent):
    """Keeps a renamer's note of the name that it gave the session's thread."""

    type: Literal["note_rename"] = "note_rename"
    note: Annotated[str, Field(max_length=200)] = Field(
        description="The thread and a hash of its name. `get` and `list` return it."
    )
