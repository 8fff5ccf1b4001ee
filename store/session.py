"""A session's row, as handlers see it.

To store something more about a session, add a field to `Session`, and a line for it to both
`_read_state` and `_state`. The keys in those two functions are the stored format: never rename one.
"""

from dataclasses import dataclass, field
from typing import Self

from offturn.jsonio import Json
from offturn.store import records, tables
from offturn.store.records import Unreadable, checked, optional, required
from offturn.store.titling import Titling
from offturn.tenancy import tenant_of

_STATE_VERSION = 1
_COLUMNS = [
    column.name for column in tables.sessions.columns if column.name not in ("state", "tenant")
]


@dataclass(kw_only=True)
class Waiter:
    """An event whose reply waits for a job."""

    event: Json
    """The event's fields, as on the wire."""
    has_receipt: bool
    """Whether the event is a change, whose reply is stored for its repeats."""
    tokens: list[str] = field(default_factory=list)
    """Where to send the reply."""
    repeat_tokens: list[str] = field(default_factory=list)
    """Where to send the reply to repeats of the event."""

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        event = required(stored, "event", dict)
        required(event, "id", str)
        return cls(
            event=event,
            has_receipt=required(stored, "change", bool),
            tokens=required(stored, "tokens", list),
            repeat_tokens=optional(stored, "repeats", list, []),
        )

    def to_json(self) -> Json:
        return {
            "event": self.event,
            "change": self.has_receipt,
            "tokens": self.tokens,
            "repeats": self.repeat_tokens,
        }


@dataclass(kw_only=True)
class PendingJob:
    """The job of one kind that a session waits for. Any other job of that kind is superseded."""

    id: str
    waiters: list[Waiter] = field(default_factory=list)
    deadline: float | None = None
    """When the job's fallback answers the waiters instead."""
    kinds_to_retry: list[str] = field(default_factory=list)
    """For an operator's retry, the kinds of job to start again."""

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        waiters = optional(stored, "waiters", list, [])
        return cls(
            id=required(stored, "id", str),
            waiters=[Waiter.from_json(checked(each, dict)) for each in waiters],
            deadline=optional(stored, "deadline", float, None),
            kinds_to_retry=optional(stored, "kinds", list, []),
        )

    def to_json(self) -> Json:
        stored = {
            "id": self.id,
            "waiters": [each.to_json() for each in self.waiters],
            "deadline": self.deadline,
            "kinds": self.kinds_to_retry,
        }
        return {key: value for key, value in stored.items() if value}


@dataclass(frozen=True)
class Damage:
    """Why a session's state cannot be read, and that state, which is kept for a repair."""

    cause: str
    state: str


@dataclass(kw_only=True)
class Session:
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
    """Set if the `state` column cannot be read. The fields below then hold their defaults."""

    # No query needs the rest, so it shares the `state` column.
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
    last_position: int = 0
    spans: list[list[int]] = field(default_factory=list)
    """The first and last position of each run of active messages."""
    turn: int = -1
    asker: str | None = None
    jobs: dict[str, PendingJob] = field(default_factory=dict)
    """The pending job of each kind."""
    titling: Titling = field(default_factory=Titling)
    context: Json = field(default_factory=dict)
    late_reply: str | None = None
    """On a deleted session, which replies may still be in flight: `any`, or `ownerless` ones."""
    last_call: Json = field(default_factory=dict)
    """What the cost report remembers of the session's latest model call."""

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
            session = cls(**columns)
            session._read_state(records.load(row["state"], version=_STATE_VERSION))
        except Unreadable as error:
            return cls(**columns, damage=Damage(error.message, row["state"]))
        return session

    def to_row(self) -> Json:
        values = self.__dict__
        row = {name: values[name] for name in _COLUMNS}
        row["tenant"] = self.tenant
        row["state"] = self.damage.state if self.damage else records.dump(self._state())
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
        self.__dict__.update(Session(**{name: getattr(self, name) for name in kept}).__dict__)

    def _read_state(self, state: Json) -> None:
        self.owner_is_inferred = optional(state, "owner_is_inferred", bool, False)
        self.title_source = optional(state, "title_source", str, None)
        self.title_origin = optional(state, "title_origin", str, None)
        self.route = optional(state, "route", dict, None)
        self.rename_note = optional(state, "rename_note", str, None)
        self.settings = optional(state, "settings", dict, {})
        self.system = optional(state, "system", str, None)
        self.tools = optional(state, "tools", str, None)
        self.syncing = optional(state, "syncing", dict, {})
        self.last_position = required(state, "last_position", int)
        self.spans = optional(state, "spans", list, [])
        self.turn = optional(state, "turn", int, -1)
        self.asker = optional(state, "asker", str, None)
        self.jobs = {
            kind: PendingJob.from_json(checked(job, dict))
            for kind, job in optional(state, "jobs", dict, {}).items()
        }
        self.titling = Titling.from_json(optional(state, "titling", dict, {}))
        self.context = optional(state, "context", dict, {})
        self.late_reply = optional(state, "late_reply", str, None)
        self.last_call = optional(state, "last_call", dict, {})

    def _state(self) -> Json:
        state = {
            "v": _STATE_VERSION,
            "owner_is_inferred": self.owner_is_inferred or None,
            "title_source": self.title_source,
            "title_origin": self.title_origin,
            "route": self.route,
            "rename_note": self.rename_note,
            "settings": self.settings,
            "system": self.system,
            "tools": self.tools,
            "syncing": self.syncing,
            "last_position": self.last_position,
            "spans": self.spans,
            "turn": self.turn,
            "asker": self.asker,
            "jobs": {kind: job.to_json() for kind, job in self.jobs.items()},
            "titling": self.titling.to_json(),
            "context": self.context,
            "late_reply": self.late_reply,
            "last_call": self.last_call or None,
        }
        return {key: value for key, value in state.items() if value is not None}
