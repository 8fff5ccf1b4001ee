"""A session's compactions, and the record of the contexts that it was served."""

import json
from dataclasses import dataclass

from sqlalchemy import select

from offturn._json import Json, dumps
from store.tables import compactions, servings
from store.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Row:
    number: int
    upto: int
    """The position of the last message that it covers."""
    active: bool
    body: Json


def put(tx: Transaction, session: str, row: Row) -> None:
    tx.put(compactions, {"session": session, **vars(row), "body": dumps(row.body)})


def history(tx: Transaction, session: str) -> list[Row]:
    query = select(compactions).where(compactions.c.session == session)
    return [
        Row(number=row.number, upto=row.upto, active=row.active, body=json.loads(row.body))
        for row in tx.execute(query.order_by(compactions.c.number), compactions)
    ]


def put_serving(tx: Transaction, session: str, number: int, body: Json, *, now: float) -> None:
    tx.put(servings, {"session": session, "number": number, "body": dumps(body), "created_at": now})
