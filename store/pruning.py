"""Removes bookkeeping rows once they are older than the retention period."""

from sqlalchemy import delete, false, select, tuple_

from store import tables
from store.transaction import Transaction

_BOOKKEEPING = (tables.receipts, tables.updates, tables.servings, tables.failures, tables.refusals)


def prune(tx: Transaction, *, before: float, limit: int) -> bool:
    """Removes up to `limit` rows of each table, and says whether any may be left."""
    choices = [(table, table.c.created_at < before) for table in _BOOKKEEPING]
    # A session that never began has a row only because an event for it was refused.
    s = tables.sessions.c
    unborn = (s.live == false()) & (s.updated_at < before) & (s.revision == 0)
    more = False
    for table, old in [*choices, (tables.sessions, unborn)]:
        key = table.primary_key.columns
        chosen = select(*key).where(old).limit(limit).with_for_update(skip_locked=True)
        more |= tx.execute(delete(table).where(tuple_(*key).in_(chosen))).rowcount == limit
    return more
