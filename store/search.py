"""The full-text index: FTS5 on SQLite, and a GIN index on PostgreSQL.

The index holds no text. A term is stored as a hash, so no query reaches either database's query
syntax. Each passage also has the markers of its session, its owner and its tenant. A look-up asks
for a term together with one marker, and both databases then skip the passages that lack either.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Literal, NamedTuple

from sqlalchemy import delete, func, insert, select, text, true

from offturn.context.overlays import Source
from offturn.jsonio import dumps
from offturn.store.session import Session
from offturn.store.tables import search_passages, search_progress, sessions
from offturn.store.transaction import Transaction, per_statement

VERSION = 2
"""How terms are made and hashed. A session that was indexed otherwise is indexed again."""
MAX_MATCHES = 1000
"""A query gives only this many passages, the ones indexed last."""

Query = Sequence[Sequence[str]]
"""Groups of terms. A passage matches if it holds a term of every group."""

_ROWS_PER_INSERT = 500
_p, _done, _s = search_passages.c, search_progress.c, sessions.c
_WITH_PROGRESS = sessions.outerjoin(search_progress, _done.session == _s.id)
_IS_BEHIND = (
    _done.revision.is_distinct_from(_s.revision)
    | _done.owner.is_distinct_from(_s.owner)
    | _done.version.is_distinct_from(VERSION)
)

_SQLITE_MATCHES = text("""
    SELECT query.key, p.words, p.session, p.position, p.result, p.start, p.stop
    FROM json_each(:queries) AS query CROSS JOIN search_passages AS p
    WHERE p.id IN (
        SELECT rowid FROM search_terms WHERE search_terms MATCH query.value
        ORDER BY rowid DESC LIMIT :limit
    )
""")
# Ordering by `id + 0` keeps the planner from walking the whole table by its primary key.
_POSTGRES_MATCHES = text("""
    SELECT query.key - 1, p.*
    FROM json_array_elements_text(CAST(:queries AS json)) WITH ORDINALITY AS query (value, key),
    LATERAL (
        SELECT words, session, position, result, start, stop FROM search_passages
        WHERE terms @@ CAST(query.value AS tsquery) ORDER BY id + 0 DESC LIMIT :limit
    ) AS p
""")


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far a session has been indexed."""

    owner: str | None = None
    """The owner whose marker its passages have."""
    revision: int = -1
    """The revision at which the index last held all of the session."""
    upto: int = 0
    """The position of the last message that was indexed, wholly or in part."""
    unfinished: int = 0
    """How many passages of that message are indexed, if more of them remain, and otherwise 0."""
    passages: int = 0
    version: int | None = VERSION


class Scope(NamedTuple):
    """The sessions that a look-up reads."""

    kind: Literal["session", "owner", "tenant", "all"]
    id: str | None = None
    """The id of the session or the owner, or the tenant's name, which is None for the default."""
    named_only: bool = False
    """Whether to leave out the sessions whose owner the proxy has only inferred."""

    def holds(self, session: Session) -> bool:
        ids = {"session": session.id, "owner": session.owner, "tenant": session.tenant, "all": None}
        return ids[self.kind] == self.id and not (self.named_only and session.owner_is_inferred)

    @property
    def marker(self) -> str:
        return f"{self.kind} {self.id or ''}"  # No term holds a space.


class Passage(NamedTuple):
    source: Source
    words: int
    terms: Iterable[str]


class Match(NamedTuple):
    """A passage that a query found."""

    source: Source
    words: int


def progress(tx: Transaction, session: str) -> Progress:
    columns = [each for each in _done if each is not _done.session]
    query = select(*columns).where(_done.session == session)
    row = tx.execute(query, search_progress).mappings().first()
    return Progress(**row) if row else Progress()


def set_progress(tx: Transaction, session: str, done: Progress) -> None:
    tx.put(search_progress, {"session": session, **vars(done)})


def add(tx: Transaction, session: Session, passages: Sequence[Passage]) -> None:
    if not passages:
        return
    scopes = [Scope("session", session.id), Scope("tenant", session.tenant)]
    scopes += [] if session.owner is None else [Scope("owner", session.owner)]
    markers = [each.marker for each in scopes]
    last = tx.execute(select(func.max(_p.number)).where(_p.session == session.id)).scalar()
    rows = [
        {
            **source._asdict(),
            "number": number,
            "words": words,
            "terms": " ".join(map(_hash, [*terms, *markers])),
        }
        for number, (source, words, terms) in enumerate(passages, (last or 0) + 1)
    ]
    for run in per_statement(rows, _ROWS_PER_INSERT):
        tx.execute(insert(search_passages).values(run))


def remove_after(tx: Transaction, session: str, position: int) -> int:
    """Removes the passages of the messages after a position, and returns how many they were."""
    chosen = _p.session == session, _p.position > position
    return tx.execute(delete(search_passages).where(*chosen)).rowcount


def remove_at(tx: Transaction, session: str, positions: Sequence[int]) -> int:
    """Removes the passages of these messages, and returns how many they were."""
    statement = delete(search_passages).where(_p.session == session)
    runs = per_statement(positions)
    return sum(tx.execute(statement.where(_p.position.in_(run))).rowcount for run in runs)


def behind(
    tx: Transaction, scope: Scope, *, since: float = 0, limit: int, unlocked_only: bool = False
) -> list[str]:
    """Returns the sessions of an owner or a wider scope that are behind, the latest active first.

    With `unlocked_only` it locks them, and passes over those that another transaction holds.
    """
    tx.save(tx.sessions.values())
    within = [] if scope.kind == "all" else [_s[scope.kind] == scope.id]
    chosen = _s.live == true(), _s.updated_at >= since, *within, _IS_BEHIND
    query = select(_s.id).select_from(_WITH_PROGRESS).where(*chosen)
    query = query.order_by(_s.updated_at.desc()).limit(limit)
    if unlocked_only:
        query = query.with_for_update(of=sessions, skip_locked=True)
    return list(tx.execute(query, search_progress).scalars())


def behind_between(tx: Transaction, since: float, until: float, *, limit: int) -> dict[str, float]:
    """Returns the sessions that are behind and were last active between two times, oldest first.

    Each is given with the time of that activity.
    """
    chosen = _s.live == true(), _s.updated_at.between(since, until), _IS_BEHIND
    query = select(_s.id, _s.updated_at).select_from(_WITH_PROGRESS).where(*chosen)
    rows = tx.execute(query.order_by(_s.updated_at).limit(limit))
    return {row.id: row.updated_at for row in rows}


def passage_count(tx: Transaction, scope: Scope) -> int:
    """Counts a session's or an owner's passages. A wider scope gets an upper bound at once."""
    query = select(func.max(_p.id))
    if scope.kind in ("session", "owner"):
        query = select(func.sum(_done.passages)).where(_done[scope.kind] == scope.id)
    return int(tx.execute(query, search_progress).scalar() or 0)


def matches(
    tx: Transaction, scope: Scope, queries: Sequence[Query], *, limit: int = MAX_MATCHES
) -> list[list[Match]]:
    """Returns the matches of each query. The index may be behind their sessions."""
    either, both = (" | ", " & ") if tx.is_postgres else (" OR ", " AND ")
    within = [] if scope.kind == "all" else [[scope.marker]]
    written = [
        both.join(f"({either.join(map(_hash, group))})" for group in (*query, *within))
        for query in queries
    ]
    found: list[list[Match]] = [[] for _ in queries]
    statement = _POSTGRES_MATCHES if tx.is_postgres else _SQLITE_MATCHES
    for index, words, *source in tx.execute(statement, queries=dumps(written), limit=limit).all():
        found[index].append(Match(Source(*source), words))
    return found


@lru_cache(maxsize=20_000)
def _hash(term: str) -> str:
    return blake2b(term.encode(errors="surrogatepass"), digest_size=7).hexdigest()
