"""A record of each change that was applied, which is what makes a repeated event harmless."""

from collections.abc import Collection, Iterable
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, func, update

from offturn.errors import NotFound
from offturn.jsonio import Json, dumps
from offturn.store.tables import idempotency_records
from offturn.store.transaction import Lookup, Transaction

_r = idempotency_records.c
_TEXTLESS = ("turn", "delete")
_QUOTING = ("rewind", "suggest_title")
_ERASED = dumps(
    {"ok": False, "error": NotFound("The event was applied, then its text removed.").to_wire()}
)


class IdempotencyRecord(NamedTuple):
    event_hash: str
    """Tells a repeat of the event from another event with the same id."""
    reply: str | None
    """The first reply. It is None while the event waits for a job."""


def key(session: str, event: str) -> str:
    return f"{len(session)}:{session}:{event}"


def sessionless_key(owner: str | None, event: str) -> str:
    """Returns the key for an event with no session. It is a hash, as it outlives `delete_all`."""
    return key("", sha256(key(owner or "", event).encode()).hexdigest())


def lookup(keys: Collection[str]) -> Lookup:
    return Lookup(idempotency_records, keys)


def from_rows(rows: Iterable[Json]) -> dict[str, IdempotencyRecord]:
    return {row["key"]: IdempotencyRecord(row["digest"], row["reply"]) for row in rows}


def find(tx: Transaction, keys: Collection[str]) -> dict[str, IdempotencyRecord]:
    return from_rows(*tx.fetch(lookup(keys)))


def add(tx: Transaction, key: str, type: str, record: IdempotencyRecord, *, now: float) -> None:
    row = {"key": key, "type": type, "digest": record.event_hash, "reply": record.reply}
    tx.add(idempotency_records, {**row, "created_at": now})


def answer(tx: Transaction, key: str, reply: str) -> None:
    tx.execute(
        update(idempotency_records).where(_r.key == key).values(reply=reply), idempotency_records
    )


def forget(tx: Transaction, key: str) -> None:
    tx.execute(delete(idempotency_records).where(_r.key == key), idempotency_records)


def erase(tx: Transaction, session: str) -> None:
    """Drops the answers that may hold text. The events' ids stay spent."""
    _drop_replies(tx, session, _r.type.not_in(_TEXTLESS))


def erase_quoting(tx: Transaction, session: str) -> None:
    """Drops the answers that may quote a message."""
    _drop_replies(tx, session, _r.type.in_(_QUOTING))


def _drop_replies(tx: Transaction, session: str, of_type: ColumnElement[bool]) -> None:
    prefix = key(session, "")
    chosen = (_r.key >= prefix, _r.key < prefix[:-1] + ";", of_type)
    tx.execute(
        update(idempotency_records).where(*chosen).values(reply=_ERASED), idempotency_records
    )


def drop_prefixed(tx: Transaction, prefix: str) -> None:
    """Removes the records of all sessions whose ids begin with this. It scans the table."""
    after_length = func.ltrim(_r.key, "0123456789")
    chosen = func.substr(after_length, 2, len(prefix)) == prefix
    tx.execute(delete(idempotency_records).where(chosen), idempotency_records)
