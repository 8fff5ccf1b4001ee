"""What the service publishes about a session."""

from pydantic import BaseModel, ConfigDict

from offturn.jsonio import Json

BEYOND_ANY_SEQ = 2**53 - 1
"""Asking for the updates after this gives none, and so only the latest `seq`."""


class Model(BaseModel):
    """Keeps fields that it does not know, so an older client reads a newer service."""

    model_config = ConfigDict(extra="allow", frozen=True, use_attribute_docstrings=True)


class ErrorInfo(Model):
    code: str
    """A fixed word for the kind of error, for a program to act on."""
    message: str
    """A sentence about the cause, for a person to read."""


class Update(Model):
    """The fields of every update, and the class of one whose type this version does not know."""

    type: str
    """The kind of update. Ignore one that you do not know."""
    session: str
    """The session that it is about."""
    seq: int
    """Its number within the session, from 1. Updates can repeat or come late, so go by this."""
    route: Json | None = None
    """Where a renamer finds the session's thread, if it has one."""


class TitleChanged(Update):
    """The title was set or cleared. It is sent again when the session's route changes."""

    title: str | None
    """The new title, or null if it was cleared."""
    source: str | None
    """Who made the title: `derived`, `llm` or `user`. It is null if the title was cleared."""
    origin: str | None = None
    """It is `platform` if a person set the name there."""


class TitlePending(Update):
    """A model began or finished work on the title."""

    pending: bool
    """Whether it is still at work, for showing a spinner."""


class TitleSuggested(Update):
    """A `suggest_title` event has its answer."""

    title: str | None
    """The suggestion, or null if there is nothing to title yet."""
    cause: str
    """The id of the event that asked for it."""


class Shrunk(Update):
    """A tool result was rewritten in fewer tokens."""

    ref: str
    """The name by which `original` fetches the whole result."""
    tokens_before: int
    """The result's size as it was sent."""
    tokens_after: int
    """Its size as it is served."""
    echo: bool
    """Whether a reminder of the ask follows it."""


class Compacted(Update):
    """The older messages of the context were replaced by a summary, or trimmed."""

    source: str
    """What made it: `digest`, `llm`, `trim`, or the name of another summariser."""
    source_ids: list[str]
    """The messages that it took out, beyond those of the compaction that it builds on."""
    tokens_before: int
    """The context's size before it."""
    tokens_after: int
    """The context's size after it."""
    reason: str
    """A sentence that says why it happened."""


class Rewound(Update):
    """The end of the transcript was undone."""

    turns_undone: int
    """How many user turns were undone whole."""
    revision: int
    """The session's revision afterwards."""


class Failed(Update):
    """An attempt at a background job failed."""

    job: str
    """The kind of job."""
    error: ErrorInfo
    """The cause, such as a provider's error or a missed deadline."""
    will_retry: bool
    """Whether another attempt follows by itself."""


class Rejected(Update):
    """An event was refused. None is sent for a well-formed read that got the error as its reply."""

    cause: str | None
    """The id of that event, or null if it had none that could be read."""
    error: ErrorInfo
    """Why it was refused."""


class Deleted(Update):
    """The session was deleted."""


class TextErased(Update):
    """Some of the session's messages were erased. Drop any copy of them that you hold."""

    revision: int
    """The session's revision afterwards."""


class Erased(Update):
    """Stands where an update was before a delete or an erasure, so that `seq` has no gap."""


UPDATES: dict[str, type[Update]] = {
    "title": TitleChanged,
    "title.pending": TitlePending,
    "title.suggested": TitleSuggested,
    "shrunk": Shrunk,
    "compacted": Compacted,
    "rewound": Rewound,
    "failed": Failed,
    "rejected": Rejected,
    "deleted": Deleted,
    "messages.erased": TextErased,
    "erased": Erased,
}


def parse_update(fields: Json) -> Update:
    return UPDATES.get(fields["type"], Update).model_validate(fields)
