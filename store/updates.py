"""Updates, and the outbox that sees each one published."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import delete, exists, func, or_, select, update

from offturn.jsonio import dumps
from offturn.store import records
from offturn.store.tables import outbox, updates
from offturn.store.transaction import Transaction
from offturn.tenancy import plain

TITLE_STARTS = ('{"type":"title",', '{"type":"title.suggested",')
"""How the bodies of the updates that hold a title begin. No other update holds a chat's words."""

_u, _o = updates.c, outbox.c
_LARGEST_STORED_REPLY = 4 * 2**20


class Update(NamedTuple):
    session: str
    seq: int
    type: str
    body: str

    @classmethod
    def erased(cls, session: str, seq: int) -> "Update":
        body = dumps({"type": "erased", "session": plain(session), "seq": seq})
        return cls(session, seq, "erased", body)


@dataclass(frozen=True)
class OutboxBatch:
    """What one transaction has to send."""

    id: str
    updates: list[Update]
    replies: list[tuple[str, str]]


def add(tx: Transaction, update: Update, *, now: float) -> None:
    row = {"session": update.session, "seq": update.seq, "body": update.body, "created_at": now}
    tx.add(updates, row)


def after(tx: Transaction, session: str, seq: int, *, limit: int) -> list[Update]:
    query = select(_u.seq, _u.body).where(_u.session == session, _u.seq > seq)
    return [
        Update.erased(session, seq)
        if body is None
        else Update(session, seq, json.loads(body)["type"], body)
        for seq, body in tx.execute(query.order_by(_u.seq).limit(limit), updates)
    ]


def erase_titles(tx: Transaction, session: str) -> None:
    is_title = or_(*(_u.body.startswith(start) for start in TITLE_STARTS))
    tx.execute(update(updates).where(_u.session == session, is_title).values(body=None), updates)


def any_before(tx: Transaction, moment: float) -> bool:
    return bool(tx.execute(select(exists().where(_u.created_at < moment))).scalar())


def post(tx: Transaction, batch: OutboxBatch, *, due_at: float) -> None:
    """Records a batch. It names its updates without their text, which `delete` may yet erase."""
    spans: dict[str, list[int]] = {}
    for each in batch.updates:
        spans.setdefault(each.session, [each.seq - 1, 0])[1] += 1
    # Storing a huge context takes several copies of it in memory. Its caller can ask again.
    replies = [each for each in batch.replies if len(each[1]) <= _LARGEST_STORED_REPLY]
    body = records.dump({"updates": spans, "replies": replies})
    tx.add(outbox, {"id": batch.id, "body": body, "due_at": due_at})


def claim_overdue(tx: Transaction, *, now: float, again_at: float, limit: int) -> list[OutboxBatch]:
    overdue = select(outbox).where(_o.due_at <= now).order_by(_o.due_at).limit(limit)
    batches = []
    for row in tx.execute(overdue.with_for_update(skip_locked=True)).all():
        tx.execute(update(outbox).where(_o.id == row.id).values(due_at=again_at))
        body = json.loads(row.body)
        found = [
            each
            for session, (seq, count) in body["updates"].items()
            for each in after(tx, session, seq, limit=count)
        ]
        batches.append(OutboxBatch(row.id, found, [tuple(reply) for reply in body["replies"]]))
    return batches


def confirm(tx: Transaction, batch_ids: Collection[str]) -> None:
    tx.execute(delete(outbox).where(tx.among(_o.id, batch_ids)))


def overdue(tx: Transaction, *, now: float) -> tuple[int, float]:
    """Returns how many batches should have been sent by now, and since when."""
    query = select(func.count(), func.min(_o.due_at)).where(_o.due_at <= now)
    count, since = tx.execute(query).one()
    return count, since or now
