"""A session's row, as handlers see it."""

import json
from dataclasses import dataclass, field, fields

from offturn.jsonio import Json, dumps
from offturn.store import tables


@dataclass(kw_only=True)
class Session:
    id: str
    created_at: float
    updated_at: float
    live: bool = False
    owner: str | None = None
    parent: str | None = None
    revision: int = 0
    seq: int = 0

    title: str | None = None
    title_key: str | None = None
    """The title in the form that is searched."""
    title_claim: str | None = None
    """The owner and the title together, which no other session may have."""
    title_stem: str | None = None
    """The claim before its number was added, if one was."""
    title_number: int = 1
    title_twin: str = ""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    tokens_saved: int = 0

    # No query needs the rest, so it shares the `state` column.
    title_source: str | None = None
    title_origin: str | None = None
    route: Json | None = None
    settings: Json = field(default_factory=dict)
    system: str | None = None
    """The digest of the current system prompt."""
    tools: str | None = None
    """The hash of the current tool definitions."""
    syncing: Json = field(default_factory=dict)
    """What `sync` remembers. It is empty until the session is first synced."""
    last_position: int = 0
    spans: list[list[int]] = field(default_factory=list)
    """The first and last position of each run of active messages."""
    turn: int = -1
    asker: str | None = None
    jobs: dict[str, Json] = field(default_factory=dict)
    """The pending job of each kind: its `id` and the events that wait for it."""
    titling: Json = field(default_factory=dict)
    context: Json = field(default_factory=dict)

    @property
    def turns(self) -> int:
        return self.turn + 1

    @property
    def is_blank(self) -> bool:
        """Nothing has happened to it, so it has no row."""
        return not self.live and not self.seq

    @classmethod
    def from_row(cls, row: Json) -> "Session":
        return cls(**{name: row[name] for name in _COLUMNS}, **json.loads(row["state"]))

    def to_row(self) -> Json:
        values = self.__dict__
        row = {name: values[name] for name in _COLUMNS}
        row["state"] = dumps({name: values[name] for name in _STATE})
        return row

    def reset(self, *keeping: str) -> None:
        """Blanks the session. Its counters run on, so that no number is ever used twice."""
        kept = ("id", "created_at", "updated_at", "revision", "seq", "last_position", *keeping)
        self.__dict__.update(Session(**{name: getattr(self, name) for name in kept}).__dict__)


_COLUMNS = [column.name for column in tables.sessions.columns if column.name != "state"]
_STATE = [each.name for each in fields(Session) if each.name not in _COLUMNS]
