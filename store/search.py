"""The full-text index: FTS5 on SQLite, and a GIN index on PostgreSQL.

The index holds no text. A term is stored as a hash of itself and its scope, which is the session's
owner, or the session if it has no owner. So a look-up reads only that scope's entries however large
the database is, and no query reaches either database's query syntax.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import delete, func, insert, select, text, true

from offturn.jsonio import dumps
from offturn.store.session import Session
from offturn.store.tables import search_passages, search_progress, sessions
from offturn.store.transaction import Transaction, per_statement

MAX_MATCHES = 1000
"""A term is looked up in only this many passages, the ones indexed last."""

_ROWS_PER_INSERT = 500
_p, _done, _s = search_passages.c, search_progress.c, sessions.c
_WITH_PROGRESS = sessions.outerjoin(search_progress, _done.session == _s.id)
_IS_BEHIND = _done.revision.is_distinct_from(_s.revision) | _done.owner.is_distinct_from(_s.owner)

_SQLITE_MATCHES = text(f"""
    SELECT query.key, p.session, p.number, p.words, p.position, p.result
    FROM json_each(:queries) AS query CROSS JOIN search_passages AS p
    WHERE p.id IN (
        SELECT rowid FROM search_terms WHERE search_terms MATCH query.value
        ORDER BY rowid DESC LIMIT {MAX_MATCHES}
    )
""")
# Ordering by `id + 0` keeps the planner from walking the whole table by its primary key.
_POSTGRES_MATCHES = text(f"""
    SELECT query.key - 1, p.*
    FROM json_array_elements_text(CAST(:queries AS json)) WITH ORDINALITY AS query (value, key),
    LATERAL (
        SELECT session, number, words, position, result FROM search_passages
        WHERE terms @@ CAST(query.value AS tsquery) ORDER BY id + 0 DESC LIMIT {MAX_MATCHES}
    ) AS p
""")


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far a session has been indexed."""

    owner: str | None = None
    """The owner under whom its terms were hashed."""
    revision: int = -1
    """The revision at which the index last held all of the session."""
    upto: int = 0
    """The position of the last message that was indexed, wholly or in part."""
    unfinished: int = 0
    """How many passages of that message are indexed, if more of them remain, and otherwise 0."""
    passages: int = 0


class Span(NamedTuple):
    """Where a passage lies in a session's messages."""

    position: int
    result: int
    """The number of the tool result that holds it, from 1, or 0 for the rest of the message."""
    start: int
    stop: int


class Passage(NamedTuple):
    span: Span
    words: int
    hashes: str
    """What `hashed` gives for its terms."""


class Match(NamedTuple):
    """A passage that holds a term."""

    session: str
    number: int
    """A session's passages are numbered in order from 0, so neighbours differ by one."""
    words: int
    position: int
    result: int


def hashed(session: Session, terms: Iterable[str]) -> str:
    """Returns a passage's terms as the index stores them."""
    # No term is empty, so the empty one can mark every passage of the session.
    scope = _scope(session.id, session.owner)
    return " ".join([*_hashes(scope, terms), *_hashes(session.id, [""])])


def progress(tx: Transaction, session: str) -> Progress:
    query = select(_done.owner, _done.revision, _done.upto, _done.unfinished, _done.passages)
    row = tx.execute(query.where(_done.session == session), search_progress).mappings().first()
    return Progress(**row) if row else Progress()


def set_progress(tx: Transaction, session: str, done: Progress) -> None:
    tx.put(search_progress, {"session": session, **vars(done)})


def add(tx: Transaction, session: str, passages: Sequence[Passage], *, first_number: int) -> None:
    rows = [
        {"session": session, "number": number, **span._asdict(), "words": words, "terms": hashes}
        for number, (span, words, hashes) in enumerate(passages, first_number)
    ]
    for run in per_statement(rows, _ROWS_PER_INSERT):
        tx.execute(insert(search_passages).values(run))


def remove(tx: Transaction, session: str, *, after: int) -> None:
    """Removes the passages of the messages after a position."""
    tx.execute(delete(search_passages).where(_p.session == session, _p.position > after))


def remove_message(tx: Transaction, session: str, position: int) -> Sequence[int]:
    """Removes the passages of one message, and returns their numbers."""
    chosen = delete(search_passages).where(_p.session == session, _p.position == position)
    return tx.execute(chosen.returning(_p.number)).scalars().all()


def behind(tx: Transaction, *, owner: str, limit: int) -> list[str]:
    """Returns the owner's sessions that have changed since they were indexed."""
    tx.save(each for each in tx.sessions.values() if each.owner == owner)
    query = select(_s.id).select_from(_WITH_PROGRESS).where(_s.owner == owner, _IS_BEHIND)
    return list(tx.execute(query.limit(limit), search_progress).scalars())


def behind_between(tx: Transaction, since: float, until: float, *, limit: int) -> dict[str, float]:
    """Returns the sessions that are behind and were last active between two times, oldest first.

    Each is given with the time of that activity.
    """
    chosen = _s.live == true(), _s.updated_at.between(since, until), _IS_BEHIND
    query = select(_s.id, _s.updated_at).select_from(_WITH_PROGRESS).where(*chosen)
    rows = tx.execute(query.order_by(_s.updated_at).limit(limit))
    return {row.id: row.updated_at for row in rows}


def passage_count(tx: Transaction, *, owner: str | None) -> int:
    """Counts an owner's passages, or with None all that there are."""
    query = select(func.sum(_done.passages))
    query = query if owner is None else query.where(_done.owner == owner)
    return int(tx.execute(query, search_progress).scalar() or 0)


def matches_in_session(
    tx: Transaction, session: Session, terms: Sequence[str]
) -> list[list[Match]]:
    """Returns the matches of each term."""
    (marker,) = _hashes(session.id, [""])
    both = " & " if tx.is_postgres else " AND "
    hashes = _hashes(_scope(session.id, session.owner), terms)
    found = _matches(tx, [each + both + marker for each in hashes])
    return [[each for each in matches if each.session == session.id] for matches in found]


def matches_of_owner(tx: Transaction, owner: str, terms: Sequence[str]) -> list[list[Match]]:
    """Returns the matches of each term. A session among them may since have changed owners."""
    return _matches(tx, _hashes(f"owner:{owner}", terms))


def matches_of_latest(tx: Transaction, terms: Sequence[str], *, limit: int) -> list[list[Match]]:
    """Returns the matches of each term in the scopes of so many of the latest sessions."""
    query = select(_s.id, _s.owner).where(_s.live == true()).order_by(_s.updated_at.desc())
    scopes = {_scope(id, owner) for id, owner in tx.execute(query.limit(limit))}
    if not scopes:
        return [[] for _ in terms]
    by_term = zip(*(_hashes(scope, terms) for scope in scopes), strict=True)
    return _matches(tx, [(" | " if tx.is_postgres else " OR ").join(each) for each in by_term])


def spans(tx: Transaction, session: str, numbers: Collection[int]) -> dict[int, Span]:
    query = select(_p.number, _p.position, _p.result, _p.start, _p.stop)
    rows = tx.execute(query.where(_p.session == session, _p.number.in_(numbers)))
    return {number: Span(*span) for number, *span in rows}


def passages_upto(tx: Transaction, session: str, position: int) -> int:
    """Returns how many passages the messages up to a position have."""
    query = select(_p.number).where(_p.session == session, _p.position <= position)
    last = tx.execute(query.order_by(_p.number.desc()).limit(1)).scalar()
    return 0 if last is None else int(last) + 1


def _matches(tx: Transaction, queries: Sequence[str]) -> list[list[Match]]:
    found: list[list[Match]] = [[] for _ in queries]
    statement = _POSTGRES_MATCHES if tx.is_postgres else _SQLITE_MATCHES
    for index, *match in tx.execute(statement, queries=dumps(queries)).all():
        found[index].append(Match(*match))
    return found


def _scope(session: str, owner: str | None) -> str:
    return f"session:{session}" if owner is None else f"owner:{owner}"


def _hashes(scope: str, terms: Iterable[str]) -> list[str]:
    key = blake2b(scope.encode(), digest_size=16).digest()
    # A scope's terms share a prefix, so that indexing a session writes to few pages of the index.
    prefix = key[:2].hex()
    return [prefix + blake2b(term.encode(), digest_size=5, salt=key).hexdigest() for term in terms]
