"""A session's row, as handlers see it.

To store something more about a session, add a field with a default to `State`. The names of the
fields in these records are the stored format: never rename one.
"""

from operator import attrgetter
from typing import Self

from msgspec import Struct, field, structs

from offturn.jsonio import Json
from offturn.store import records, tables, upgrades
from offturn.store.records import Unreadable
from offturn.store.titling import Titling
from offturn.tenancy import tenant_of

_COLUMNS = [
    column.name for column in tables.sessions.columns if column.name not in ("state", "tenant")
]


class Waiter(Struct, kw_only=True):
    """An event whose reply waits for a job."""

    event: Json
    """The event's fields, as on the wire."""
    is_change: bool = field(name="change")
    """Whether the event is a change, whose reply is stored for its repeats."""
    tokens: list[str] = field(default_factory=list)
    """Where to send the reply."""
    repeat_tokens: list[str] = field(default_factory=list, name="repeats")
    """Where to send the reply to repeats of the event."""

    def __post_init__(self) -> None:
        if not isinstance(self.event.get("id"), str):
            raise ValueError("a waiting event has no id")


class PendingJob(Struct, kw_only=True, omit_defaults=True):
    """The job of one kind that a session waits for. Any other job of that kind is superseded."""

    id: str
    waiters: list[Waiter] = field(default_factory=list)
    deadline: float | None = None
    """When the job's fallback answers the waiters instead."""
    kinds_to_retry: list[str] = field(default_factory=list, name="kinds")
    """For an operator's retry, the kinds of job to start again."""


class Damage(Struct, frozen=True):
    """Why a session's state cannot be read, and that state, which is kept for a repair."""

    cause: str
    state: str


class State(Struct, kw_only=True, omit_defaults=True):
    """What no query needs of a session, and so shares the `state` column."""

    owner_is_inferred: bool = False
    """Whether the proxy took the owner from the credential or the request's `user`."""
    title_source: str | None = None
    title_origin: str | None = None
    route: Json | None = None
    rename_note: str | None = None
    """What a renamer last noted of the thread's name, so that it outlasts a loss of Redis."""
    settings: Json = field(default_factory=dict)
    system: str | None = None
    """The hash of the current system prompt."""
    tools: str | None = None
    """The hash of the current tool definitions."""
    syncing: Json = field(default_factory=dict)
    """What `sync` remembers. It is empty until the session is first synced."""
    last_position: int
    spans: list[list[int]] = field(default_factory=list)
    """The first and last position of each run of active messages."""
    turn: int = -1
    asker: str | None = None
    jobs: dict[str, PendingJob] = field(default_factory=dict)
    """The pending job of each kind."""
    titling: Titling = field(default_factory=Titling)
    context: Json = field(default_factory=dict)
    has_erasures: bool = False
    """Whether some of its messages were erased, so that a sync must look out for their text."""
    quotes: list[str] = field(default_factory=list)
    """The labels of the owner's other sessions that its search results quote."""
    late_reply: str | None = None
    """On a deleted session, which replies may still be in flight: `any`, or `ownerless` ones."""
    last_call: Json = field(default_factory=dict)
    """What the cost report remembers of the session's latest model call."""


class Session(State, kw_only=True):
    """The columns of a session's row, together with its state."""

    last_position: int = 0
    id: str
    created_at: float
    updated_at: float
    live: bool = False
    owner: str | None = None
    parent: str | None = None
    part_of: str | None = None
    """If the proxy made the session, the conversation that it is deleted with."""
    provisional: bool = False
    """Whether it is a lone proxied request, which costs no model call and goes after a day."""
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

    damage: Damage | None = None
    """Set if the `state` column cannot be read. The fields of `State` then hold their defaults."""

    @property
    def tenant(self) -> str | None:
        return tenant_of(self.id)

    @property
    def turns(self) -> int:
        return self.turn + 1

    @property
    def is_blank(self) -> bool:
        """Whether nothing has happened to the session yet, so that it has no row."""
        return not self.live and not self.seq

    @classmethod
    def from_row(cls, row: Json) -> Self:
        """Reads a row. A state that cannot be read sets `damage`, so that others' work goes on."""
        columns = {name: row[name] for name in _COLUMNS}
        for name in ("live", "provisional"):
            columns[name] = bool(row[name])  # SQLite has only integers.
        try:
            state = records.read(State, records.load(row["state"]))
        except Unreadable as error:
            return cls(**columns, damage=Damage(error.message, row["state"]))
        state.settings = state.settings and upgrades.settings(state.settings)
        return cls(**columns, **structs.asdict(state))

    def to_row(self) -> Json:
        row = dict(zip(_COLUMNS, _columns_of(self), strict=True))
        row["tenant"] = self.tenant
        if self.damage:
            row["state"] = self.damage.state
        else:
            state = State(**dict(zip(State.__struct_fields__, _state_of(self), strict=True)))
            row["state"] = records.dump(records.write(state))
        return row

    def check_readable(self) -> None:
        if self.damage:
            raise Unreadable(
                f"The session's stored state cannot be read: {self.damage.cause}."
                " Repair its row, or delete the session."
            )

    def reset(self, *keeping: str) -> None:
        """Blanks the session. Its counters run on, so that no number is ever used twice."""
        kept = ("id", "created_at", "updated_at", "revision", "seq", "last_position", *keeping)
        blank = Session(**{name: getattr(self, name) for name in kept})
        for name, value in structs.asdict(blank).items():
            setattr(self, name, value)


_columns_of, _state_of = attrgetter(*_COLUMNS), attrgetter(*State.__struct_fields__)
