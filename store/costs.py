"""The bills: a row for each billed call, and their sums by day, tenant, owner and model.

No row holds text, and none goes with its session. Deleting takes the names off and leaves the
amounts. The sums are kept for single days and for blocks of days. A report reads as much of its
period as it can from the largest of them, and only what is left over from the calls.
"""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from math import ceil, floor
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Integer,
    Select,
    Table,
    case,
    cast,
    delete,
    func,
    literal,
    select,
    union_all,
    update,
)

from offturn.context.costs import MILLION, Totals
from offturn.store import tables
from offturn.store.tables import bills, calls
from offturn.store.transaction import Transaction

DAY = 86_400
_SPANS = (8, 1)
"""How many days a row of `bills` may sum. Its `day` is the first, and a multiple of that."""
REMOVED = "(removed)"
"""It stands for the name of a tenant that was removed, as the empty name is the default's."""

Grouping = Literal["tenant", "owner", "session", "model", "day"]
_OWN_SUMS = ("calls", "priced_calls", "input_tokens", "output_tokens", "cost")


class Payer(NamedTuple):
    """Whom a call is billed to. The empty string stands for no name."""

    tenant: str = ""
    owner: str = ""
    session: str = ""


class Selection(NamedTuple):
    """The calls that a report covers: from `since` up to but not including `until`."""

    tenant: str | None = None
    owner: str | None = None
    session: str | None = None
    model: str | None = None
    since: float | None = None
    until: float | None = None


class Group(NamedTuple):
    key: Any
    chat: Totals
    own: Totals
    """The calls of offturn's own models, for titles and summaries."""


def add(
    tx: Transaction, payer: Payer, totals: Totals, *, model: str, at: float, own: bool = False
) -> None:
    row = {"tenant": payer.tenant, "owner": payer.owner, "model": model, "own": own}
    row |= totals._asdict()
    tx.add(calls, {**row, "at": at, "id": secrets.token_urlsafe(9), "session": payer.session})
    for days in _SPANS:
        tx.increment(bills, {**row, "days": days, "day": int(at // (days * DAY)) * days})
    if own and totals.cost:
        spend = {"tenant": payer.tenant, "month": _month(at), "cost": totals.cost}
        tx.increment(tables.own_spend, spend)


def own_spend(tx: Transaction, tenant: str | None, now: float) -> float:
    """Returns what a tenant's titles and summaries have cost in this calendar month, in UTC."""
    spend = tables.own_spend
    query = select(spend.c.cost).where(spend.c.tenant == (tenant or ""))
    return (tx.execute(query.where(spend.c.month == _month(now)), spend).scalar() or 0) / MILLION


def forget_session(tx: Transaction, session: str) -> None:
    tx.execute(update(calls).where(calls.c.session == session).values(session=""), calls)


def forget_owner(tx: Transaction, owner: str) -> None:
    _rename(tx, "owner", owner, owner="")


def forget_tenant(tx: Transaction, tenant: str) -> None:
    _rename(tx, "tenant", tenant, tenant=REMOVED, owner="")
    spend = tables.own_spend
    tx.execute(delete(spend).where(spend.c.tenant == tenant), spend)


def _rename(tx: Transaction, column: str, name: str, **names: str) -> None:
    """Gives other names to the rows that have this one. Their sums join any that are there."""
    tx.execute(update(calls).where(calls.c[column] == name).values(session="", **names), calls)
    taken = delete(bills).where(bills.c[column] == name).returning(bills)
    for row in tx.execute(taken, bills).mappings().all():
        tx.increment(bills, {**row, **names})


def grouped(tx: Transaction, chosen: Selection, by: Grouping | None, *, limit: int) -> list[Group]:
    """Sums the chosen calls by one key, or into at most one group. The dearest come first."""
    since, until = chosen.since or 0, 1e12 if chosen.until is None else chosen.until
    spans = () if by == "session" or chosen.session is not None else (1,) if by == "day" else _SPANS
    # Chat calls and our own are summed apart, which spares most reports any sorting.
    parts = union_all(
        *(
            _summed(tx, table, chosen, by, period, own=own)
            for table, period in _sources(since, until, spans)
            for own in (False, True)
        )
    ).subquery()
    chat = [_sum(case((parts.c.own, 0), else_=parts.c[name])) for name in Totals._fields]
    own = [_sum(case((parts.c.own, parts.c[name]), else_=0)) for name in _OWN_SUMS]
    dearest = _sum(parts.c.cost).desc(), _sum(parts.c.billed_with).desc(), parts.c.key
    query = select(parts.c.key, *chat, *own).group_by(parts.c.key).order_by(*dearest).limit(limit)
    return [
        Group(
            key,
            Totals._make(sums[: len(chat)]),
            Totals(**dict(zip(_OWN_SUMS, sums[len(chat) :], strict=True))),
        )
        for key, *sums in tx.execute(query, calls, bills)
    ]


def _sources(
    since: float, until: float, spans: Sequence[int]
) -> list[tuple[Table, ColumnElement[bool]]]:
    """Splits a period into the whole spans that `bills` has summed, and the calls at its ends."""
    if not spans:
        return [(calls, (calls.c.at >= float(since)) & (calls.c.at < float(until)))]
    days, *shorter = spans
    first, end = ceil(since / (days * DAY)) * days, floor(until / (days * DAY)) * days
    if first >= end:
        return _sources(since, until, shorter)
    whole = bills, (bills.c.days == days) & (bills.c.day >= first) & (bills.c.day < end)
    return [*_sources(since, first * DAY, shorter), whole, *_sources(end * DAY, until, shorter)]


def _summed(
    tx: Transaction,
    table: Table,
    chosen: Selection,
    by: Grouping | None,
    period: ColumnElement[bool],
    *,
    own: bool,
) -> Select[*tuple[Any, ...]]:
    key: ColumnElement[Any]
    if by == "day" and table is calls:
        # PostgreSQL's cast rounds, and SQLite may have been built without `floor`.
        days = calls.c.at / DAY
        key = cast(func.floor(days) if tx.is_postgres else days, Integer)
    else:
        key = table.c[by] if by else literal("")
    key = key.label("key")
    sums = [
        (literal(0) if own and name not in _OWN_SUMS else _sum(table.c[name])).label(name)
        for name in Totals._fields
    ]
    query = select(key, literal(own).label("own"), *sums).where(period, table.c.own == own)
    for name in ("tenant", "owner", "session", "model"):
        if (value := getattr(chosen, name)) is not None:
            query = query.where(table.c[name] == value)
    return query.group_by(key) if by else query.having(func.count() > 0)


def _sum(column: ColumnElement[Any]) -> ColumnElement[int]:
    """PostgreSQL's own sum is a decimal number, which is much slower to work with."""
    return cast(func.sum(column), BigInteger)


def _month(at: float) -> int:
    date = datetime.fromtimestamp(at, UTC)
    return date.year * 100 + date.month
