"""The schema. A change here needs a migration in `store/migrations/versions`.

Anything that holds users' text is JSON, with its escapes, in a text column, because PostgreSQL's
`text` and `jsonb` both refuse NUL and lone surrogates. Times are seconds since the Unix epoch.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    true,
)
from sqlalchemy.dialects.postgresql import TSVECTOR

metadata = MetaData()

# Ids compare by their bytes, which is quicker than by locale and makes prefix ranges exact.
Key = Text().with_variant(Text(collation="C"), "postgresql")


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _index(name: str, *columns: Column[Any], where: ColumnElement[bool], **more: Any) -> None:
    Index(name, *columns, postgresql_where=where, sqlite_where=where, **more)


# Its one row holds the number of the oldest schema whose code can run on this database.
schema_floor = Table(
    "schema_floor", metadata, Column("number", Integer, primary_key=True, autoincrement=False)
)

sessions = Table(
    "sessions",
    metadata,
    Column("id", Key, primary_key=True),
    # A row is never removed, even if its session is deleted or never began, so `seq` continues.
    _required("live", Boolean),
    Column("owner", Key),
    Column("parent", Key),
    Column("title", Text),
    Column("title_key", Key),
    Column("title_claim", Key),
    Column("title_stem", Key),
    _required("title_number", Integer),
    # The session's id where a duplicate title had to be accepted, else empty.
    _required("title_twin", Key),
    _required("revision", BigInteger),
    _required("seq", BigInteger),
    _required("model_calls", BigInteger),
    _required("input_tokens", BigInteger),
    _required("output_tokens", BigInteger),
    _required("tokens_saved", BigInteger),
    _required("created_at", Double),
    _required("updated_at", Double),
    _required("state", Text),
    # Null for the default tenant. The id says it too, but a list needs an index.
    Column("tenant", Key),
    Column("part_of", Key),
    Column("provisional", Boolean),
)
_s = sessions.c
Index("sessions_by_activity", _s.live, _s.updated_at, _s.id)
_index("sessions_by_owner", _s.owner, _s.updated_at, _s.id, where=_s.owner.is_not(None))
_index("sessions_by_tenant", _s.tenant, _s.live, _s.updated_at, _s.id, where=_s.tenant.is_not(None))
_index("sessions_by_whole", _s.part_of, where=_s.part_of.is_not(None))
_index("sessions_provisional", _s.updated_at, where=_s.provisional == true())
_index("sessions_by_parent", _s.parent, where=_s.parent.is_not(None))
_index(
    "sessions_by_claim",
    _s.title_claim,
    _s.title_twin,
    where=_s.title_claim.is_not(None),
    unique=True,
)
_index("sessions_by_stem", _s.title_stem, _s.title_number, where=_s.title_stem.is_not(None))

tenants = Table(
    "tenants",
    metadata,
    Column("name", Key, primary_key=True),
    _required("body", Text),
    _required("created_at", Double),
)

messages = Table(
    "messages",
    metadata,
    Column("session", Key, primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    _required("active", Boolean),
    _required("is_system", Boolean),
    _required("turn", BigInteger),
    Column("asker", Text),
    Column("meta_id", Key),
    _required("size", Integer),
    _required("body", Text),
    # Null for a message that was stored before messages were dated.
    Column("at", Double),
    # What `sync` compares the caller's history with. Null until the message is first synced.
    Column("content_hash", Key),
    # True for a message that is still active and searchable, but has left the caller's history.
    Column("dropped", Boolean),
)
_m = messages.c
_index("messages_by_turn", _m.session, _m.turn, _m.position, where=_m.asker.is_not(None))
_index("messages_by_meta_id", _m.session, _m.meta_id, where=_m.meta_id.is_not(None))
_index("messages_of_system", _m.session, _m.position, where=_m.is_system == true())

# How a message is served, where that differs from how it was sent.
views = Table(
    "views",
    metadata,
    Column("session", Key, primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    _required("body", Text),
    # The message without the large parts that the view replaces, to be read in its place.
    Column("stub", Text),
)

# Each row says that the history with this hash stands for the messages up to this position.
prefixes = Table(
    "prefixes",
    metadata,
    Column("session", Key, primary_key=True),
    Column("key", Key, primary_key=True),
    _required("position", BigInteger),
)

# The hashes by which the interceptor finds a session from its history.
bookmarks = Table(
    "bookmarks",
    metadata,
    Column("key", Key, primary_key=True),
    Column("session", Key, primary_key=True),
    _required("name", Key),
    _required("open", Boolean),
    _required("created_at", Double),
    Index("bookmarks_by_session", "session", "open"),
)
_index("bookmarks_open", bookmarks.c.key, bookmarks.c.created_at, where=bookmarks.c.open == true())

# How far each session has been indexed for search.
search_progress = Table(
    "search_progress",
    metadata,
    Column("session", Key, primary_key=True),
    Column("owner", Key),
    _required("revision", BigInteger),
    _required("upto", BigInteger),
    _required("unfinished", Integer),
    _required("passages", BigInteger),
    # How its terms were made. A session with an older version is indexed again in the background.
    Column("version", Integer),
    Index("search_progress_by_owner", "owner", "passages"),
)

# The full-text index over `terms`, named `search_terms`, is each database's own: see its migration.
search_passages = Table(
    "search_passages",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _required("session", Key),
    _required("number", BigInteger),
    _required("position", BigInteger),
    _required("result", Integer),
    _required("start", Integer),
    _required("stop", Integer),
    _required("words", Integer),
    _required("terms", Text().with_variant(TSVECTOR, "postgresql")),
    Index("search_passages_in_order", "session", "number", unique=True),
)

prompts = Table(
    "prompts",
    metadata,
    Column("session", Key, primary_key=True),
    Column("digest", Key, primary_key=True),
    _required("body", Text),
)

compactions = Table(
    "compactions",
    metadata,
    Column("session", Key, primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    _required("upto", BigInteger),
    _required("active", Boolean),
    _required("body", Text),
)


def _sums() -> list[Column[Any]]:
    names = (
        *("calls", "shadow_calls", "priced_calls"),
        *("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"),
        *("tokens_saved", "billed_with", "billed_without", "cost", "saving"),
    )
    return [_required(name, BigInteger) for name in names]


# One row for each billed model call. It holds no text, and outlives its session. Here and in the
# next two tables, an empty string stands for no name. `own` marks calls for titles and summaries.
calls = Table(
    "calls",
    metadata,
    Column("at", Double, primary_key=True),
    Column("id", Key, primary_key=True),
    *(_required(name, Key) for name in ("tenant", "owner", "session", "model")),
    _required("own", Boolean),
    *_sums(),
    Index("calls_by_session", "session"),
    Index("calls_by_owner", "owner"),
)

# The sums of `calls` for each day since 1970, in UTC.
bills = Table(
    "bills",
    metadata,
    # How many days the row sums, from `day` on. Rows of several days make a long period quick.
    Column("days", Integer, primary_key=True, autoincrement=False),
    Column("day", Integer, primary_key=True, autoincrement=False),
    *(Column(name, Key, primary_key=True) for name in ("tenant", "owner", "model")),
    Column("own", Boolean, primary_key=True),
    *_sums(),
    Index("bills_by_owner", "owner", "day"),
    sqlite_with_rowid=False,
)

# What each tenant's titles and summaries cost in a month, such as 202612, for its budget.
own_spend = Table(
    "own_spend",
    metadata,
    Column("tenant", Key, primary_key=True),
    Column("month", Integer, primary_key=True, autoincrement=False),
    _required("cost", BigInteger),
)

servings = Table(
    "servings",
    metadata,
    Column("session", Key, primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    _required("body", Text),
    _required("created_at", Double),
    Index("servings_by_age", "created_at"),
)

# The changes already applied, with their first answers.
idempotency_records = Table(
    "receipts",
    metadata,
    Column("key", Key, primary_key=True),
    _required("type", Text),
    _required("digest", Text),
    Column("reply", Text),
    _required("created_at", Double),
    Index("receipts_by_age", "created_at"),
)

dead_letters = Table(
    "refusals",
    metadata,
    Column("id", Key, primary_key=True),
    Column("session", Key),
    _required("error", Text),
    # The event's bytes in base 64, kept only where nobody could be told of the refusal.
    Column("body", Text),
    _required("size", BigInteger),
    _required("created_at", Double),
    Column("owner", Key),
    Index("refusals_by_age", "created_at"),
    Index("refusals_by_session", "session"),
)
_index("refusals_by_owner", dead_letters.c.owner, where=dead_letters.c.owner.is_not(None))
_index(
    "refusals_kept",
    dead_letters.c.created_at,
    dead_letters.c.id,
    where=dead_letters.c.body.is_not(None),
)

updates = Table(
    "updates",
    metadata,
    Column("session", Key, primary_key=True),
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    # Null once the session has been deleted.
    Column("body", Text),
    _required("created_at", Double),
    Index("updates_by_age", "created_at"),
)

# One row for each transaction whose updates Redis has not yet been seen to take.
outbox = Table(
    "outbox",
    metadata,
    Column("id", Key, primary_key=True),
    _required("body", Text),
    _required("due_at", Double),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Key, primary_key=True),
    _required("session", Key),
    Column("owner", Key),
    _required("kind", Text),
    _required("queue", Key),
    _required("attempts", Integer),
    _required("running", Boolean),
    _required("expired", Boolean),
    # When the job may next be claimed. While it runs, this is the end of its lease.
    _required("due_at", Double),
    # Its place in line: one owner's jobs are spread out, so that others' come between them.
    _required("fair_at", Double),
    Column("deadline", Double),
    _required("created_at", Double),
    # The row of `gates` that says when the job's model provider may be called.
    Column("gate", Key),
    # The span that started the job, if it is traced.
    Column("traceparent", Text),
    Index("jobs_by_gate", "queue", "gate", "fair_at"),
)
_j = jobs.c
_index("jobs_by_owner", _j.owner, _j.queue, _j.fair_at, where=_j.owner.is_not(None))
_index("jobs_running", _j.queue, where=_j.running == true())
_index("jobs_by_deadline", _j.deadline, where=_j.deadline.is_not(None))

failures = Table(
    "failures",
    metadata,
    Column("id", Key, primary_key=True),
    _required("session", Key),
    _required("kind", Text),
    _required("error", Text),
    _required("created_at", Double),
    Index("failures_by_age", "created_at"),
    Index("failures_by_session", "session"),
)

# The cluster's shared back-off, one row for each model provider.
provider_states = Table(
    "gates",
    metadata,
    Column("provider", Key, primary_key=True),
    _required("outages", Integer),
    _required("tripped_at", Double),
    _required("paused_until", Double),
    Column("cause", Text),
)
