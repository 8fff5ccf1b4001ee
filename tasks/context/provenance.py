"""Stores a compaction with the record of how it came about, and reads those records."""

from dataclasses import replace

from offturn.context.records import read_compaction, write_compaction
from offturn.context.state import State
from offturn.context.window import Compaction
from offturn.jsonio import Json
from offturn.store import compactions
from offturn.store.session import Session
from offturn.tasks.unit_of_work import UnitOfWork

NO_MODEL: Json = {"model": None, "model_calls": 0, "input_tokens": 0, "output_tokens": 0}

_UPDATE_FIELDS = ("source", "source_ids", "tokens_before", "tokens_after", "reason")


def record(
    work: UnitOfWork,
    session: Session,
    compaction: Compaction,
    provenance: Json,
    *,
    number: int,
    previous: int,
) -> Compaction:
    """Stores and announces a new compaction, and returns it with its number."""
    written_in = compaction.written_in or (number if compaction.written_summary else 0)
    compaction = replace(compaction, number=number, written_in=written_in)
    stored = {
        **NO_MODEL,
        **provenance,
        # The row is read with the window, and as one string the ids of a long import cost little.
        "source_ids": " ".join(provenance["source_ids"]),
        "id": f"c{number}",
        "previous": f"c{previous}" if previous else None,
        "created_at": work.now,
    }
    body = {"provenance": stored, "cut": write_compaction(compaction)}
    row = compactions.Row(number=number, upto=compaction.upto, active=True, body=body)
    compactions.put(work.tx, session.id, row)
    work.emit(session, "compacted", **{name: provenance[name] for name in _UPDATE_FIELDS})
    work.counts["compactions"] += 1
    return compaction


def of_number(work: UnitOfWork, session: Session, number: int) -> Json:
    (row,) = compactions.numbered(work.tx, session.id, [number])
    return _provenance(row)


def described(state: State, rows: list[compactions.Row]) -> list[Json]:
    """Returns compactions as the wire shows them. Only the newest that stands is `active`."""
    return [
        {
            **_provenance(row),
            "summary": read_compaction(row.body["cut"]).summary or None,
            "active": row.number == state.newest_compaction,
        }
        for row in rows
    ]


def _provenance(row: compactions.Row) -> Json:
    stored = row.body["provenance"]
    return {**stored, "source_ids": stored["source_ids"].split()}
