"""Stores a compaction with the record of how it came about, and reads those records."""

from dataclasses import replace

from offturn.context.history import Compaction
from offturn.context.state import State
from offturn.jsonio import Json
from offturn.store import compactions
from offturn.store.session import Session
from offturn.tasks.unit_of_work import UnitOfWork

NO_MODEL: Json = {"model": None, "model_calls": 0, "input_tokens": 0, "output_tokens": 0}

_UPDATE_FIELDS = ("source", "source_ids", "tokens_before", "tokens_after", "reason")


def record(
    work: UnitOfWork,
    session: Session,
    state: State,
    compaction: Compaction,
    provenance: Json,
    *,
    previous: int,
) -> Compaction:
    """Stores and announces a new compaction, and returns it with the next number."""
    number = state.compactions.count = state.compactions.count + 1
    written_in = compaction.written_in or (number if compaction.written_summary else 0)
    compaction = replace(compaction, number=number, written_in=written_in)
    whole = {
        **NO_MODEL,
        **provenance,
        # The row is read with the history, and as one string the ids of a long import cost little.
        "source_ids": " ".join(provenance["source_ids"]),
        "id": f"c{number}",
        "previous": f"c{previous}" if previous else None,
        "created_at": work.now,
    }
    compactions.put(work.tx, session.id, compactions.Row(compaction, whole))
    work.emit(session, "compacted", **{name: provenance[name] for name in _UPDATE_FIELDS})
    work.counts["compactions"] += 1
    return compaction


def of_number(work: UnitOfWork, session: Session, number: int) -> Json:
    (row,) = compactions.numbered(work.tx, session.id, [number])
    return _on_wire(row)


def described(state: State, rows: list[compactions.Row]) -> list[Json]:
    """Returns compactions as the wire shows them. Only the newest that stands is `active`."""
    return [
        {
            **_on_wire(row),
            "summary": row.compaction.summary or None,
            "active": row.compaction.number == state.compactions.newest,
        }
        for row in rows
    ]


def _on_wire(row: compactions.Row) -> Json:
    return {**row.provenance, "source_ids": row.provenance["source_ids"].split()}
