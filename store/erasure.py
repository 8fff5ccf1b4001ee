"""Removes what the tables hold of sessions and of tenants."""

import sqlite3
from collections.abc import Sequence
from functools import partial

from sqlalchemy import delete, or_, select, text, true, update

from offturn.jsonio import dumps
from offturn.store import costs, dead_letters, idempotency, tables
from offturn.store.database import Database
from offturn.store.session import Session
from offturn.store.transaction import Transaction
from offturn.tenancy import id_range

_MERGED_PAGES = 500
_s = tables.sessions.c
# The amounts in `calls` outlive their sessions, and `costs` takes the names out of them.
_OF_SESSIONS = [t for t in tables.metadata.sorted_tables if "session" in t.c and t != tables.calls]


def idle_sessions(tx: Transaction, *, tenant: str | None, before: float, limit: int) -> list[str]:
    idle = select(_s.id).where(_s.tenant == tenant, _s.live == true(), _s.updated_at < before)
    return list(tx.execute(idle.limit(limit)).scalars())


def lone_requests(tx: Transaction, *, before: float, limit: int) -> list[str]:
    """Returns proxied sessions of one request that nobody has continued since this time."""
    lone = select(_s.id).where(_s.provisional == true(), _s.live == true(), _s.updated_at < before)
    return list(tx.execute(lone.limit(limit)).scalars())


def parts_of(tx: Transaction, session: Session) -> list[str]:
    """Returns the other sessions that the proxy stored under this one's name, for its owner."""
    tx.save(each for each in tx.sessions.values() if each.part_of == session.id)
    parts = _s.part_of == session.id, _s.owner == session.owner, _s.id != session.id
    return list(tx.execute(select(_s.id).where(*parts)).scalars())


def empty_session(tx: Transaction, id: str) -> None:
    """Removes the session's text from every table but its own row."""
    for table in _OF_SESSIONS:
        if table not in (tables.updates, tables.dead_letters, tables.jobs):
            tx.execute(delete(table).where(table.c.session == id), table)
    # These rows stay, so that `seq` has no gap and an event that is replayed is not applied.
    updates = tables.updates
    tx.execute(update(updates).where(updates.c.session == id).values(body=None), updates)
    dead_letters.drop_text(tx, session=id)
    idempotency.erase(tx, id)
    costs.forget_session(tx, id)


def descendants(tx: Transaction, session: Session) -> list[str]:
    """Returns the live sessions of the same owner that descend from this one by `parent`."""
    tx.save(each for each in tx.sessions.values() if each.parent is not None)
    # UNION drops repeats, which ends the walk even where parents form a cycle.
    family = select(_s.id).where(_s.parent == session.id).cte(recursive=True)
    family = family.union(select(_s.id).join(family, _s.parent == family.c.id))
    own = _s.id != session.id, _s.live == true(), _s.owner == session.owner
    return list(tx.execute(select(_s.id).where(_s.id.in_(select(family.c.id)), *own)).scalars())


def forget_askers(tx: Transaction, session: Session, positions: Sequence[int]) -> None:
    """Takes the author's name out of the column that tells whose turn each message began."""
    m = tables.messages.c
    asks = m.session == session.id, tx.among(m.position, positions), m.asker.is_not(None)
    tx.execute(update(tables.messages).where(*asks).values(asker=dumps("")), tables.messages)
    if session.asker and session.spans[-1][1] in positions:
        session.asker = ""


def sessions_of_tenant(tx: Transaction, tenant: str, *, limit: int) -> list[str]:
    """Returns ids of the tenant's sessions, deleted ones included."""
    first, beyond = id_range(tenant)
    query = select(_s.id).where(_s.id > first, _s.id < beyond).limit(limit)
    return list(tx.execute(query).scalars())


def drop_sessions(tx: Transaction, ids: Sequence[str]) -> None:
    """Removes the rows of these sessions. Unlike a delete, it leaves not even their ids."""
    for table in _OF_SESSIONS:
        tx.execute(delete(table).where(tx.among(table.c.session, ids)), table)
    tx.execute(delete(tables.sessions).where(tx.among(_s.id, ids)))
    for id in ids:
        del tx.sessions[id]


def drop_tenant(tx: Transaction, tenant: str) -> None:
    """Removes the tenant's rows that `drop_sessions` leaves."""
    first, beyond = id_range(tenant)
    for table in _OF_SESSIONS:
        columns = [table.c.session, *([table.c.owner] if table is tables.dead_letters else [])]
        within = or_(*((each >= first) & (each < beyond) for each in columns))
        tx.execute(delete(table).where(within), table)
    idempotency.drop_prefixed(tx, first)
    gate = tables.provider_states.c.provider
    tx.execute(delete(tables.provider_states).where(gate >= f"{tenant}/", gate < f"{tenant}0"))


def purge_files(database: Database) -> None:
    """Takes deleted text out of SQLite's full-text index and its write-ahead log."""
    if not database.is_postgres:
        database.write(partial(merge_index, pages=-_MERGED_PAGES))
        with database.read() as tx:
            tx.execute(text("PRAGMA wal_checkpoint(TRUNCATE)")).close()


def merge_index(tx: Transaction, *, pages: int = _MERGED_PAGES) -> bool:
    """Goes on merging SQLite's full-text index, and says whether there was anything to do.

    Before SQLite 3.42, a deleted word stays in the index until all of its segments are merged. A
    negative number of pages begins such a merge, which a large index needs further calls to end.
    """
    if tx.is_postgres or sqlite3.sqlite_version_info >= (3, 42):
        return False
    changes = text("SELECT total_changes()")
    before: int = tx.execute(changes).scalar_one()
    tx.execute(text(f"INSERT INTO search_terms (search_terms, rank) VALUES ('merge', {pages})"))
    return bool(tx.execute(changes).scalar_one() > before + 1)
