"""A session's compactions, and the record of the contexts that it was served."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, delete, func, select, update

from offturn.context.history import Compaction
from offturn.context.state import ServedContext
from offturn.jsonio import Json, dumps
from offturn.store import records, upgrades
from offturn.store.tables import compactions, servings
from offturn.store.transaction import Transaction
from offturn.store.upgrades import CONTEXT_VERSION

_c, _s = compactions.c, servings.c


@dataclass(frozen=True)
class Row:
    compaction: Compaction
    provenance: Json
    active: bool = True
    """False once a message that it covers has been undone or replaced."""


def put(tx: Transaction, session: str, row: Row) -> None:
    made = row.compaction
    body = {"provenance": row.provenance, "cut": records.write(made, version=CONTEXT_VERSION)}
    columns = {"number": made.number, "upto": made.upto, "active": row.active, "body": dumps(body)}
    tx.put(compactions, {"session": session, **columns})


def numbered(tx: Transaction, session: str, numbers: Collection[int]) -> list[Row]:
    return _load(tx, session, tx.among(_c.number, numbers)) if numbers else []


def history(
    tx: Transaction, session: str, *, after: int = 0, limit: int | None = None
) -> list[Row]:
    return _load(tx, session, _c.number > after, limit=limit)


def retire(tx: Transaction, session: str, *, start: int) -> tuple[int | None, int]:
    """Retires what covers position `start` or later.

    Returns the number of the first that was retired, and of the last that is left or 0.
    """
    active = (_c.session == session, _c.active.is_(True))
    retiring = update(compactions).where(*active, _c.upto >= start).values(active=False)
    retired = tx.execute(retiring.returning(_c.number), compactions).scalars().all()
    left = tx.execute(select(func.max(_c.number)).where(*active)).scalar()
    return min(retired, default=None), left or 0


def remove(tx: Transaction, session: str, *, start: int) -> None:
    """Deletes what covers position `start` or later, whether active or retired."""
    tx.execute(delete(compactions).where(_c.session == session, _c.upto >= start), compactions)


def put_served(
    tx: Transaction, session: str, number: int, served: ServedContext, *, now: float
) -> None:
    body = records.dump(records.write(served, version=CONTEXT_VERSION))
    tx.put(servings, {"session": session, "number": number, "body": body, "created_at": now})


def served(tx: Transaction, session: str, *, first: int, last: int) -> list[ServedContext]:
    query = select(_s.body).where(_s.session == session, _s.number.between(first, last))
    return [
        records.read(
            ServedContext, upgrades.served_context(json.loads(body)), version=CONTEXT_VERSION
        )
        for body in tx.execute(query.order_by(_s.number), servings).scalars()
    ]


def _load(
    tx: Transaction, session: str, chosen: ColumnElement[bool], *, limit: int | None = None
) -> list[Row]:
    query = select(_c.body, _c.active).where(_c.session == session, chosen).order_by(_c.number)
    rows = tx.execute(query.limit(limit), compactions)
    return [_row(json.loads(body), active) for body, active in rows]


def _row(body: Json, active: bool) -> Row:
    made = records.read(Compaction, upgrades.compaction(body["cut"]), version=CONTEXT_VERSION)
    return Row(made, body["provenance"], active)
