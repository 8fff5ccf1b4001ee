"""Reads the messages that contexts are made from, and writes their overlays.

Where an overlay replaces most of a large message, the reduced message is stored beside the overlay,
in the column `stub`. A history is read with those in place of the originals, which stay here.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, bindparam, delete, func, select, true

from offturn.context.overlays import Overlay
from offturn.jsonio import Json, dumps, loads
from offturn.store import records, upgrades
from offturn.store.tables import messages, views
from offturn.store.transaction import Transaction

_m, _v = messages.c, views.c
_WITH_OVERLAYS = messages.outerjoin(
    views, (_v.session == _m.session) & (_v.position == _m.position)
)
_ACTIVE = (_m.session == bindparam("session"), _m.active == true(), _m.dropped.is_not(true()))
_BETWEEN = _m.position.between(bindparam("first"), bindparam("last"))
_SIZE = func.coalesce(func.length(_v.stub), _m.size) + func.coalesce(func.length(_v.body), 0)
_SIZES = (
    select(_m.position, _SIZE)
    .select_from(_WITH_OVERLAYS)
    .where(*_ACTIVE, _BETWEEN)
    .order_by(_m.position)
)
_ROWS = (
    select(_m.position, func.coalesce(_v.stub, _m.body), _v.stub.is_not(None), _v.body, _m.at)
    .select_from(_WITH_OVERLAYS)
    .where(*_ACTIVE)
    .order_by(_m.position)
)
_NO_OVERLAY = Overlay()


@dataclass(frozen=True, slots=True)
class Row:
    position: int
    message: Json
    is_reduced: bool
    overlay: Overlay
    at: float | None


def sizes(tx: Transaction, session: str, *, first: int, last: int) -> dict[int, int]:
    """Returns the size of each row from one position to another, without reading the messages."""
    rows = tx.execute(_SIZES, messages, views, session=session, first=first, last=last)
    return {row[0]: row[1] for row in rows}


def between(tx: Transaction, session: str, *, first: int, last: int) -> list[Row]:
    return _read(tx, session, _m.position.between(first, last)) if first <= last else []


def kept(tx: Transaction, session: str, *, upto: int, positions: Collection[int]) -> list[Row]:
    """Returns the system messages up to a position, and the messages at these positions."""
    system = select(_m.position).where(*_ACTIVE, _m.is_system == true(), _m.position <= upto)
    found = tx.execute(system, messages, session=session).scalars().all()
    return _read(tx, session, tx.among(_m.position, {*found, *positions}))


def active_overlays(
    tx: Transaction, session: str, *, first: int, last: int
) -> list[tuple[int, Overlay, Json | None]]:
    """Returns the position, overlay and reduced form of each active message that has an overlay."""
    query = select(_m.position, _v.body, _v.stub).select_from(_WITH_OVERLAYS)
    query = query.where(*_ACTIVE, _BETWEEN, _v.body.is_not(None))
    rows = tx.execute(query, messages, views, session=session, first=first, last=last)
    return [(at, _overlay(overlay), body and json.loads(body)) for at, overlay, body in rows]


def put_overlay(
    tx: Transaction, session: str, position: int, overlay: Overlay, reduced: Json | None
) -> None:
    body = dumps(records.write(overlay.stored, version=upgrades.CONTEXT_VERSION))
    stub = None if reduced is None else dumps(reduced)
    tx.put(views, {"session": session, "position": position, "body": body, "stub": stub})


def remove_overlays(tx: Transaction, session: str, *, first: int) -> None:
    tx.execute(delete(views).where(_v.session == session, _v.position >= first), views)


def _overlay(body: str | None) -> Overlay:
    if body is None:
        return _NO_OVERLAY
    return records.read(
        Overlay, upgrades.overlay(json.loads(body)), version=upgrades.CONTEXT_VERSION
    )


def _read(tx: Transaction, session: str, chosen: ColumnElement[bool]) -> list[Row]:
    rows = tx.execute(_ROWS.where(chosen), messages, views, session=session)
    return [
        Row(position, loads(body), bool(is_reduced), _overlay(overlay), at)
        for position, body, is_reduced, overlay, at in rows
    ]
