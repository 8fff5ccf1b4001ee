"""A session's compactions, and the record of the contexts that it was served."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select, update

from offturn.jsonio import Json, dumps
from offturn.store import records
from offturn.store.tables import compactions, servings
from offturn.store.transaction import Transaction

_c, _s = compactions.c, servings.c


@dataclass(frozen=True, kw_only=True)
class Row:
    number: int
    upto: int
    """The position of the last message that it covers."""
    active: bool
    """False once a message that it covers has been undone or replaced."""
    body: Json


def put(tx: Transaction, session: str, row: Row) -> None:
    tx.put(compactions, {"session": session, **vars(row), "body": dumps(row.body)})


def numbered(tx: Transaction, session: str, numbers: Collection[int]) -> list[Row]:
    return _load(tx, session, _c.number.in_(numbers)) if numbers else []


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


def put_serving(tx: Transaction, session: str, number: int, body: Json, *, now: float) -> None:
    row = {"session": session, "number": number, "body": records.dump(body), "created_at": now}
    tx.put(servings, row)


def served(tx: Transaction, session: str, *, first: int, last: int) -> list[Json]:
    query = select(_s.body).where(_s.session == session, _s.number.between(first, last))
    return [json.loads(body) for body in tx.execute(query.order_by(_s.number), servings).scalars()]


def _load(
    tx: Transaction, session: str, chosen: ColumnElement[bool], *, limit: int | None = None
) -> list[Row]:
    query = select(compactions).where(_c.session == session, chosen).order_by(_c.number)
    return [
        Row(number=row.number, upto=row.upto, active=row.active, body=json.loads(row.body))
        for row in tx.execute(query.limit(limit), compactions)
    ]
