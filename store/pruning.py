"""Removes bookkeeping rows once they are older than the retention period."""

from sqlalchemy import delete, select, tuple_

from offturn.store import bookmarks, tables
from offturn.store.transaction import Transaction

_BOOKKEEPING = (
    tables.idempotency_records,
    tables.updates,
    tables.servings,
    tables.failures,
    tables.dead_letters,
)


def prune(tx: Transaction, *, before: float, limit: int) -> bool:
    """Removes up to `limit` rows of each table, and says whether any may be left."""
    more = bookmarks.prune_traces(tx, before=before, limit=limit)
    for table in _BOOKKEEPING:
        key, old = table.primary_key.columns, table.c.created_at < before
        chosen = select(*key).where(old).limit(limit).with_for_update(skip_locked=True)
        more |= tx.execute(delete(table).where(tuple_(*key).in_(chosen))).rowcount == limit
    return more
