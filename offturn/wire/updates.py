"""What the service publishes about a session."""

from pydantic import BaseModel, ConfigDict

from offturn.jsonio import Json


class Model(BaseModel):
    """Keeps fields that it does not know, so an older client reads a newer service."""

    model_config = ConfigDict(extra="allow", frozen=True, use_attribute_docstrings=True)


class ErrorInfo(Model):
    code: str
    message: str


class Update(Model):
    """The fields of every update, and the class of one whose type this version does not know."""

    type: str
    session: str
    seq: int
    route: Json | None = None


class TitleChanged(Update):
    title: str | None
    source: str | None
    """`derived`, `llm` or `user`; null when the title was cleared."""
    origin: str | None = None


class TitlePending(Update):
    pending: bool


class TitleSuggested(Update):
    title: str | None
    cause: str


class Shrunk(Update):
    ref: str
    tokens_before: int
    tokens_after: int
    echo: bool


class Compacted(Update):
    source: str
    """`digest`, `llm`, `trim`, or the name of another summariser."""
    source_ids: list[str]
    tokens_before: int
    tokens_after: int
    reason: str


class Rewound(Update):
    turns_undone: int
    revision: int


class Failed(Update):
    job: str
    error: ErrorInfo
    will_retry: bool


class Rejected(Update):
    cause: str | None
    error: ErrorInfo


class Deleted(Update):
    pass


class Erased(Update):
    """Stands where an update was before its session was deleted, so that `seq` has no gap."""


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
    "erased": Erased,
}


def parse_update(fields: Json) -> Update:
    return UPDATES.get(fields["type"], Update).model_validate(fields)
