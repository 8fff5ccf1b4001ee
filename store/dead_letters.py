"""Dead letters, which are refused events. A replay refuses them again, and operators see them."""

import json
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, delete, func, select, tuple_, update

from offturn.jsonio import Json, dumps
from offturn.store.tables import dead_letters
from offturn.store.transaction import Lookup, Transaction

KEPT_BYTES = 256 * 1024
_r = dead_letters.c
_KEPT = _r.body.is_not(None)


@dataclass(frozen=True, kw_only=True)
class DeadLetter:
    id: str
    """The lane and the stream entry that it came in."""
    session: str | None
    error: Json
    body: bytes | None
    size: int
    created_at: float
    owner: str | None = None

    @property
    def is_whole(self) -> bool:
        return self.body is not None and len(self.body) == self.size


def add(tx: Transaction, letter: DeadLetter) -> None:
    body = None if letter.body is None else b64encode(letter.body).decode()
    tx.put(dead_letters, {**vars(letter), "error": dumps(letter.error), "body": body})


def lookup(ids: Collection[str]) -> Lookup:
    return Lookup(dead_letters, ids)


def errors(rows: Iterable[Json]) -> dict[str, Json]:
    """Returns the error of each dead letter that a `lookup` found."""
    return {row["id"]: json.loads(row["error"]) for row in rows}


def newest(
    tx: Transaction, *, limit: int, body_bytes: int, before: tuple[float, str] | None = None
) -> list[DeadLetter]:
    """Returns those that were kept, each with at least the first `body_bytes` of its body."""
    start = func.substr(_r.body, 1, (body_bytes // 3 + 1) * 4).label("body")  # It is in base 64.
    query = select(_r.id, _r.session, _r.error, start, _r.size, _r.created_at).where(_KEPT)
    if before:
        query = query.where(tuple_(_r.created_at, _r.id) < before)
    return _load(tx, query.order_by(_r.created_at.desc(), _r.id.desc()).limit(limit))


def find(tx: Transaction, id: str) -> DeadLetter | None:
    return next(iter(_load(tx, select(dead_letters).where(_KEPT, _r.id == id))), None)


def _load(tx: Transaction, query: Select[Any]) -> list[DeadLetter]:
    return [
        DeadLetter(**{**row, "error": json.loads(row["error"]), "body": b64decode(row["body"])})
        for row in tx.execute(query, dead_letters).mappings()
    ]


def count_kept(tx: Transaction) -> int:
    return int(tx.execute(select(func.count()).where(_KEPT), dead_letters).scalar_one())


def recent_errors(tx: Transaction, *, since: float, limit: int) -> list[Json]:
    """Returns the errors of the latest refused events whose senders were told, newest first."""
    query = select(_r.error).where(_r.created_at >= since, _r.body.is_(None), _r.size > 0)
    rows = tx.execute(query.order_by(_r.created_at.desc()).limit(limit), dead_letters)
    return list(map(json.loads, rows.scalars()))


def discard(tx: Transaction, id: str) -> bool:
    """Drops a refused event's body, and says whether it had one. Its size is then 0."""
    dropping = update(dead_letters).where(_KEPT, _r.id == id).values(body=None, size=0)
    return bool(tx.execute(dropping, dead_letters).rowcount)


def drop_text(tx: Transaction, *, session: str | None = None, owner: str | None = None) -> bool:
    """Drops the bodies and owners of a session's or an owner's, and says whether any had one."""
    chosen = _r.session == session if owner is None else _r.owner == owner
    dropping = update(dead_letters).where(chosen, _KEPT | _r.owner.is_not(None))
    return bool(tx.execute(dropping.values(body=None, owner=None), dead_letters).rowcount)


def cap(tx: Transaction, most: int) -> None:
    """Drops the bodies of all but the newest."""
    older = select(_r.id).where(_KEPT).order_by(_r.created_at.desc(), _r.id.desc()).offset(most)
    free = select(_r.id).where(_r.id.in_(older)).with_for_update(skip_locked=True)
    tx.execute(update(dead_letters).where(_r.id.in_(free)).values(body=None), dead_letters)


def prune(tx: Transaction, *, before: float) -> None:
    """Forgets old dead letters that have nothing to inspect."""
    tx.execute(delete(dead_letters).where(_r.body.is_(None), _r.created_at < before), dead_letters)
