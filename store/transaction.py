"""One transaction. Its writes are buffered, so that a batch costs one statement for each table.

On PostgreSQL a usual batch takes two round trips: one begins, locks and looks up, and the other
writes and commits.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar

from sqlalchemy import (
    ARRAY,
    JSON,
    Column,
    ColumnElement,
    Connection,
    CursorResult,
    Executable,
    Select,
    Table,
    TableValuedAlias,
    Text,
    any_,
    bindparam,
    cast,
    func,
    literal,
    select,
)

from offturn.jsonio import Json, dumps
from offturn.store import pipeline, records, tables
from offturn.store.pipeline import Statement
from offturn.store.session import Session

_T = TypeVar("_T")
_SHARE = (
    "SELECT pg_advisory_xact_lock_shared(hashtextextended(value, 0))"
    " FROM json_array_elements_text($1::json)"
)
_EXCLUDE = "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))"


def per_statement(values: Sequence[_T], most: int = 10_000) -> Iterator[Sequence[_T]]:
    """Splits values into runs, since both databases limit the parameters of one statement."""
    return (values[first : first + most] for first in range(0, len(values), most))


class Lookup(NamedTuple):
    """Asks for the rows that have these keys, in a table whose primary key is one text column."""

    table: Table
    keys: Collection[str]


class _Insert(NamedTuple):
    table: Table
    rows: Sequence[Json]
    on_conflict: Literal["fail", "replace", "add"]


class Transaction:
    def __init__(self, connection: Connection, *, opening: Sequence[str] = ()) -> None:
        """The `opening` statements, for PostgreSQL, are sent along with the first other one."""
        self._connection = connection
        self._opening = [Statement(sql) for sql in opening]
        self.is_postgres = connection.dialect.name == "postgresql"
        self._new: defaultdict[Table, list[Json]] = defaultdict(list)
        self._replaced: defaultdict[Table, dict[Any, Json]] = defaultdict(dict)
        self._added_to: defaultdict[Table, dict[Any, Json]] = defaultdict(dict)
        self.sessions: dict[str, Session] = {}
        """The sessions that this transaction holds. Changes to them are saved when it commits."""
        self.claims: dict[str, list[str]] = {}
        """For each title claim that has been looked up, the sessions that may hold it."""
        self.writes = 0
        """How many changes have been made so far, apart from those to the sessions' own rows."""
        self._locked: dict[str, Json] = {}
        self._saved: dict[str, Json] = {}

    def lock(
        self, ids: Iterable[str], *, now: float, then: Sequence[Lookup] = ()
    ) -> list[list[Json]]:
        """Holds these sessions until the commit. One that has no row is given a blank.

        It returns the rows for each lookup in `then`, which are read once the locks are held.
        """
        wanted = sorted(set(ids) - self.sessions.keys())
        locked, *found = self.fetch(Lookup(tables.sessions, wanted), *then)
        for row in locked:
            self._locked[row["id"]] = self._saved[row["id"]] = row
            self.sessions[row["id"]] = Session.from_row(row)
        for id in wanted:
            if id not in self.sessions:
                self.sessions[id] = Session(id=id, created_at=now, updated_at=now)
        return found

    def fetch(self, *lookups: Lookup) -> list[list[Json]]:
        """Returns the rows for each lookup, in one round trip. Rows of sessions are locked."""
        asked = [each for each in lookups if each.keys]
        for table, _ in asked:
            if buffered := self._buffered(table):
                self._write(buffered)
        found = iter(
            self._query([(_select(t, self.is_postgres), dumps(list(k))) for t, k in asked])
        )
        return [
            [dict(zip(_names(table), row, strict=True)) for row in next(found)] if keys else []
            for table, keys in lookups
        ]

    def share(self, names: Collection[str]) -> None:
        """Holds a shared lock on each name until the commit, from the next look-up on."""
        if self.is_postgres and names:
            self._opening.append(Statement(_SHARE, records.encode(sorted(names))))

    def wait_for_sharers(self, name: str) -> None:
        """Returns once no other transaction shares the name. SQLite has only one at a time."""
        if self.is_postgres:
            self._pipeline([Statement(_EXCLUDE, name.encode())])

    def row_when_locked(self, session: str) -> Json | None:
        return self._locked.get(session)

    def add(self, table: Table, row: Json) -> None:
        """Inserts a row by the next read of that table. A column that it lacks is null."""
        self.writes += 1
        self._new[table].append(row)

    def put(self, table: Table, row: Json) -> None:
        """Like `add`, but replaces a row with the same primary key."""
        self.writes += 1
        self._replaced[table][tuple(row[column.name] for column in table.primary_key)] = row

    def increment(self, table: Table, row: Json) -> None:
        """Like `put`, but adds the row's numbers to those of a row with the same primary key."""
        self.writes += 1
        key = {column.name: row[column.name] for column in table.primary_key}
        sums = self._added_to[table].setdefault(tuple(key.values()), key)
        for name in _unkeyed(table):
            sums[name] = sums.get(name, 0) + row.get(name, 0)

    def execute(
        self, statement: Executable, *touching: Table, **values: Any
    ) -> CursorResult[*tuple[Any, ...]]:
        """Runs a statement after writing what is buffered for the tables that it touches.

        Building a statement takes as long as running it, so the busiest are built once and are
        given their `values` here.
        """
        self.writes += statement.is_dml
        self._write([each for table in touching for each in self._buffered(table)])
        return self._connection.execute(statement, values)

    def look_up(
        self, query: Select[*tuple[Any, ...]], column: Column[Any], keys: Collection[Any]
    ) -> CursorResult[*tuple[Any, ...]]:
        """Runs a query, built once, on the rows whose column has one of these keys."""
        statement = _keyed(query, column, self.is_postgres)
        return self.execute(statement, column.table, keys=self._one_parameter(keys))

    def among(self, column: Column[Any], values: Iterable[Any]) -> ColumnElement[bool]:
        """Returns `column IN values`, for any number of them.

        Both databases limit the parameters of a statement, so the values are sent as one.
        """
        return _among(column, self.is_postgres, name=None, value=self._one_parameter(values))

    def listing(self, values: Collection[str]) -> TableValuedAlias:
        """The strings as a table with the one column `value`."""
        text = dumps(list(values))
        if self.is_postgres:
            return func.json_array_elements_text(cast(literal(text), JSON)).table_valued("value")
        return func.json_each(text).table_valued("value")

    def save(self, sessions: Iterable[Session]) -> None:
        """Writes sessions now, for a query that must see them."""
        self._write(self._changed(sessions))

    def commit(self) -> None:
        # Workers that claim the same titles in the same order conflict without deadlocking.
        in_order = sorted(self.sessions.values(), key=lambda s: (s.title_claim or "", s.id))
        inserts = self._changed(in_order)
        # Rows of sums are shared, so all workers write them in one order and never deadlock.
        for table in dict.fromkeys([*self._new, *self._replaced, *sorted(self._added_to, key=str)]):
            inserts += self._buffered(table)
        self._write(inserts, commit=True)

    def _one_parameter(self, values: Iterable[Any]) -> list[Any] | str:
        return list(values) if self.is_postgres else dumps(list(values))

    def _changed(self, sessions: Iterable[Session]) -> list[_Insert]:
        new: list[Json] = []
        changed: list[Json] = []
        for session in sessions:
            saved = self._saved.get(session.id)
            if saved is None and session.is_blank:
                continue
            if (row := session.to_row()) != saved:
                (new if saved is None else changed).append(row)
                self._saved[session.id] = row
        # A plain insert: a session that another worker has just created must be read again.
        return [_Insert(tables.sessions, changed, "replace"), _Insert(tables.sessions, new, "fail")]

    def _buffered(self, table: Table) -> list[_Insert]:
        """Takes what is buffered for a table."""
        sums = self._added_to.pop(table, {})
        inserts = [
            _Insert(table, self._new.pop(table, []), "fail"),
            _Insert(table, list(self._replaced.pop(table, {}).values()), "replace"),
            _Insert(table, [sums[key] for key in sorted(sums)], "add"),
        ]
        return [each for each in inserts if each.rows]

    def _write(self, inserts: Sequence[_Insert], *, commit: bool = False) -> None:
        if self.is_postgres:
            statements = [
                Statement(_insert(table, on_conflict, True), records.encode(rows))
                for table, rows, on_conflict in inserts
                if rows
            ]
            self._pipeline([*statements, Statement("COMMIT")] if commit else statements)
            return
        for table, rows, on_conflict in (each for each in inserts if each.rows):
            values = [tuple(map(row.get, _names(table))) for row in rows]
            self._connection.exec_driver_sql(_insert(table, on_conflict, False), values)
        if commit:
            self._connection.commit()

    def _query(self, queries: Sequence[tuple[str, str]]) -> Sequence[Sequence[Any]]:
        if self.is_postgres and queries:
            return self._pipeline([Statement(sql, keys.encode()) for sql, keys in queries])
        return [self._connection.exec_driver_sql(sql, (keys,)).all() for sql, keys in queries]

    def _pipeline(self, statements: Sequence[Statement]) -> list[list[Any]]:
        opening, self._opening = self._opening, []
        if not opening and not statements:
            return []
        driver: Any = self._connection.connection.driver_connection
        return pipeline.run(driver, [*opening, *statements])[len(opening) :]


@cache
def _names(table: Table) -> list[str]:
    return [column.name for column in table.columns]


@cache
def _select(table: Table, postgres: bool) -> str:
    (key,) = table.primary_key.columns.keys()
    sql = f"SELECT {', '.join(_names(table))} FROM {table} WHERE {key}"
    if not postgres:
        return f"{sql} IN (SELECT value FROM json_each(?))"
    sql += " = ANY(ARRAY(SELECT json_array_elements_text($1::json)))"
    return f"{sql} ORDER BY {key} FOR UPDATE" if table is tables.sessions else sql


@cache
def _keyed(query: Select[*tuple[Any, ...]], column: Column[Any], postgres: bool) -> Executable:
    return query.where(_among(column, postgres, name="keys", value=None))


def _among(
    column: Column[Any], postgres: bool, *, name: str | None, value: Any
) -> ColumnElement[bool]:
    if postgres:
        return column == any_(bindparam(name, value, type_=ARRAY(column.type.as_generic())))
    listed = func.json_each(bindparam(name, value, type_=Text)).table_valued("value")
    return column.in_(select(listed.c.value))


@cache
def _unkeyed(table: Table) -> list[str]:
    return [column.name for column in table.columns if not column.primary_key]


@cache
def _insert(table: Table, on_conflict: str, postgres: bool) -> str:
    names = _names(table)
    # The columns are named, so that any which a newer release has added take their defaults.
    sql = f"INSERT INTO {table} ({', '.join(names)})"
    if postgres:
        # All rows travel as one JSON parameter, several times quicker than binding each value.
        sql += f" SELECT {', '.join(names)} FROM json_populate_recordset(NULL::{table}, $1::json)"
    else:
        sql += f" VALUES ({', '.join('?' * len(names))})"
    if on_conflict == "fail":
        return sql
    keys = [column.name for column in table.primary_key]
    new = "{0} = excluded.{0}" + (f" + {table}.{{0}}" if on_conflict == "add" else "")
    changes = ", ".join(map(new.format, _unkeyed(table)))
    return f"{sql} ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}"
