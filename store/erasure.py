"""Removes what the tables hold of sessions and of tenants."""

from collections.abc import Sequence

from sqlalchemy import delete, or_, select, true

from offturn.store import receipts, tables
from offturn.store.session import Session
from offturn.store.transaction import Transaction
from offturn.tenancy import id_range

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


def sessions_of_tenant(tx: Transaction, tenant: str, *, limit: int) -> list[str]:
    """Returns ids of the tenant's sessions, deleted ones included."""
    first, beyond = id_range(tenant)
    query = select(_s.id).where(_s.id > first, _s.id < beyond).limit(limit)
    return list(tx.execute(query).scalars())


def drop_sessions(tx: Transaction, ids: Sequence[str]) -> None:
    """Removes the rows of these sessions. Unlike a delete, it leaves not even their ids."""
    for table in _OF_SESSIONS:
        tx.execute(delete(table).where(table.c.session.in_(ids)), table)
    tx.execute(delete(tables.sessions).where(_s.id.in_(ids)))
    for id in ids:
        del tx.sessions[id]


def drop_tenant(tx: Transaction, tenant: str) -> None:
    """Removes the tenant's rows that `drop_sessions` leaves."""
    first, beyond = id_range(tenant)
    for table in _OF_SESSIONS:
        columns = [table.c.session, *([table.c.owner] if table is tables.refusals else [])]
        within = or_(*((each >= first) & (each < beyond) for each in columns))
        tx.execute(delete(table).where(within), table)
    receipts.drop_prefixed(tx, first)
    gate = tables.provider_states.c.provider
    tx.execute(delete(tables.provider_states).where(gate >= f"{tenant}/", gate < f"{tenant}0"))
