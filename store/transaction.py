"""One transaction, with its writes buffered so that a batch costs one statement a table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    ARRAY,
    JSON,
    Column,
    Connection,
    CursorResult,
    Executable,
    Select,
    Table,
    TableValuedAlias,
    any_,
    bindparam,
    cast,
    func,
    literal,
    select,
)

from offturn.jsonio import Json, dumps
from offturn.store import tables
from offturn.store.session import Session

_LOCK = select(tables.sessions).order_by(tables.sessions.c.id).with_for_update()


class Transaction:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.is_postgres = connection.dialect.name == "postgresql"
        self._new: defaultdict[Table, list[Json]] = defaultdict(list)
        self._replaced: defaultdict[Table, dict[Any, Json]] = defaultdict(dict)
        self.sessions: dict[str, Session] = {}
        """The sessions that this transaction holds. Changes to them are saved when it commits."""
        self.claims: dict[str, list[str]] = {}
        """The stored holders of each title claim that has been looked up."""
        self.writes = 0
        """How many changes have been made so far, apart from those to the sessions' own rows."""
        self._saved: dict[str, Json] = {}

    def lock(self, ids: Iterable[str], *, now: float) -> None:
        """Holds these sessions until the commit. One that has no row is given a blank."""
        wanted = sorted(set(ids) - self.sessions.keys())
        if not wanted:
            return
        for row in self.look_up(_LOCK, tables.sessions.c.id, wanted).mappings():
            self._saved[row["id"]] = saved = dict(row)
            self.sessions[row["id"]] = Session.from_row(saved)
        for id in wanted:
            if id not in self.sessions:
                self.sessions[id] = Session(id=id, created_at=now, updated_at=now)

    def add(self, table: Table, row: Json) -> None:
        """Inserts a row, which must have every column, by the next read of that table."""
        self.writes += 1
        self._new[table].append(row)

    def put(self, table: Table, row: Json) -> None:
        """Like `add`, but replaces a row with the same primary key."""
        self.writes += 1
        self._replaced[table][tuple(row[column.name] for column in table.primary_key)] = row

    def execute(
        self, statement: Executable, *touching: Table, **values: Any
    ) -> CursorResult[*tuple[Any, ...]]:
        """Runs a statement after writing what is buffered for the tables that it touches.

        Building a statement takes as long as running it, so the busiest are built once and are
        given their `values` here.
        """
        self.writes += statement.is_dml
        for table in touching:
            self._write(table, self._new.pop(table, []), replace=False)
            self._write(table, list(self._replaced.pop(table, {}).values()), replace=True)
        return self._connection.execute(statement, values)

    def look_up(
        self, query: Select[*tuple[Any, ...]], column: Column[Any], keys: Collection[Any]
    ) -> CursorResult[*tuple[Any, ...]]:
        """Runs a query, built once, on the rows whose column has one of these keys."""
        statement = _keyed(query, column, self.is_postgres)
        return self.execute(statement, column.table, keys=list(keys))

    def listing(self, values: Collection[str]) -> TableValuedAlias:
        """The strings as a table with the one column `value`."""
        text = dumps(list(values))
        if self.is_postgres:
            return func.json_array_elements_text(cast(literal(text), JSON)).table_valued("value")
        return func.json_each(text).table_valued("value")

    def save(self, sessions: Iterable[Session]) -> None:
        """Writes sessions now, for a query that must see them."""
        new: list[Json] = []
        changed: list[Json] = []
        for session in sessions:
            saved = self._saved.get(session.id)
            if saved is None and session.is_blank:
                continue
            if (row := session.to_row()) != saved:
                (new if saved is None else changed).append(row)
                self._saved[session.id] = row
        self._write(tables.sessions, changed, replace=True)
        # A plain insert: a session that another worker has just created must be read again.
        self._write(tables.sessions, new, replace=False)

    def flush(self) -> None:
        # Workers that claim the same titles in the same order conflict without deadlocking.
        self.save(sorted(self.sessions.values(), key=lambda s: (s.title_claim or "", s.id)))
        for table, rows in self._new.items():
            self._write(table, rows, replace=False)
        for table, keyed in self._replaced.items():
            self._write(table, list(keyed.values()), replace=True)
        self._new.clear()
        self._replaced.clear()

    def _write(self, table: Table, rows: Sequence[Json], *, replace: bool) -> None:
        if rows:
            sql = _insert(table, replace, self.is_postgres)
            self._connection.exec_driver_sql(sql, (dumps(rows),) if self.is_postgres else rows)


@cache
def _keyed(query: Select[*tuple[Any, ...]], column: Column[Any], postgres: bool) -> Executable:
    if postgres:  # One parameter instead of hundreds.
        return query.where(column == any_(bindparam("keys", type_=ARRAY(column.type.as_generic()))))
    return query.where(column.in_(bindparam("keys", expanding=True)))


@cache
def _insert(table: Table, replace: bool, postgres: bool) -> str:
    names = [column.name for column in table.columns]
    if postgres:
        # All rows travel as one JSON parameter, several times quicker than binding each value.
        sql = f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s::json)"
    else:
        values = ", ".join(f":{name}" for name in names)
        sql = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({values})"
    if not replace:
        return sql
    keys = [column.name for column in table.primary_key]
    changes = ", ".join(f"{name} = excluded.{name}" for name in names if name not in keys)
    return f"{sql} ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}"
