"""Connections, transactions and migrations, on SQLite or PostgreSQL."""

import os
import re
import sqlite3
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from copy import copy
from pathlib import Path
from typing import Any, Self, TypeVar

import psycopg
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url, text

from offturn.backoff import Backoff
from offturn.errors import Invalid, Unavailable
from offturn.store import schema
from offturn.store.transaction import Transaction

T = TypeVar("T")

_MIGRATION_LOCK = 0x6F66667475726E  # "offturn"
_CONTENTION = {"23505", "40001", "40P01", "55P03"}
# What is no event's fault, and so must leave events waiting rather than have them refused.
_OUTAGE = (
    *("08", "53", "57", "58", "XX"),  # Connections, resources, shutdowns, I/O and corruption.
    *("25P03", "25006", "40003", "55"),  # Timed out, read-only, outcome unknown, or not ready.
    *("28", "42501", "3D", "3F", "42P01", "42703"),  # A missing right, schema, table or column.
)
_READ_ONLY, _NO_TABLE = "25006", "42P01"
_PATIENT_SECONDS = 600
_SQLITE_OUTAGE = (sqlite3.DatabaseError, sqlite3.OperationalError)
_TRIES, _MIGRATION_TRIES = 8, 200
_AFTER_BUSY_TABLE = Backoff(first=0.1, longest=3)
_AFTER_CONTENTION = Backoff(first=0.003, longest=0.2)
_SEVERAL_HOSTS = re.compile(r"(?P<start>[^/]+//(?:[^/@]*@)?)(?P<hosts>[^/@?]+,[^/@?]+)(?=[/?]|$)")
_BAD_URL = "OFFTURN_DATABASE_URL must be postgresql://user@host/name or sqlite:///file."


class StoreError(Exception):
    """The database refused a statement. It is no OffturnError, which would refuse an event."""


class Contention(StoreError):
    """Another transaction got there first. Trying again is safe."""


class Database:
    def __init__(self, url: str, *, connections: int = 10, stall_seconds: float = 10) -> None:
        self._url, self._stall_seconds = _parse(url), stall_seconds
        self.is_postgres = self._url.get_backend_name() == "postgresql"
        try:
            self.engine = (
                _postgres(self._url, connections)
                if self.is_postgres
                else _sqlite(self._url, connections)
            )
        except (exc.ArgumentError, ValueError):
            raise Invalid(_BAD_URL) from None
        self._share: AbstractContextManager[Any] = nullcontext()
        # SQLite has one writer and makes the others sleep and poll; a lock wakes them at once.
        self._writer: AbstractContextManager[Any] = (
            nullcontext() if self.is_postgres else threading.Lock()
        )

    def limited_to(self, connections: int) -> Self:
        """Returns the same database, for callers who must leave the other connections free."""
        limited = copy(self)
        limited._share = threading.Semaphore(connections)
        return limited

    def write(self, change: Callable[[Transaction], T]) -> T:
        """Commits `change`, which is run again if it loses a race with another transaction."""
        for attempt in range(1, _TRIES):
            try:
                return self._commit(change)
            except Contention:
                time.sleep(_AFTER_CONTENTION.jittered(attempt))
        return self._commit(change)

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Gives a connection on which each query sees what was committed before it began."""
        with self._share, self._connect() as connection:
            yield Transaction(connection)

    def check(self) -> None:
        """Returns once the database has answered."""
        with self.read() as tx:
            tx.execute(text("SELECT 1"))

    def migrate(self) -> None:
        """Brings the schema up to date. Several processes may do so at once, while others serve."""
        for attempt in range(1, _MIGRATION_TRIES):
            try:
                return self._migrate()
            except Contention:
                time.sleep(_AFTER_BUSY_TABLE.jittered(attempt))
        return self._migrate()

    def _migrate(self) -> None:
        with self._begin() as connection:
            if self.is_postgres:
                connection.exec_driver_sql("; ".join(_opening(_PATIENT_SECONDS)))
                if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
                    raise Invalid(
                        f"The database at {self} has the encoding {encoding}, which cannot hold"
                        " every title. Create one with ENCODING 'UTF8' TEMPLATE template0."
                    )
                connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
                # While a migration waits for a table, all other work on that table waits behind
                # it. So it gives way, and sooner than PostgreSQL would end a deadlock.
                connection.exec_driver_sql("SET LOCAL lock_timeout = 500")
            schema.upgrade(connection, str(self))
            connection.commit()

    def close(self) -> None:
        self.engine.dispose()

    def __str__(self) -> str:
        # The query is left out because it may hold a password too.
        shown = self._url.set(drivername=self._url.get_backend_name(), query={})
        return shown.render_as_string(hide_password=True)

    def _commit(self, change: Callable[[Transaction], T], *, patient: bool = False) -> T:
        started = time.monotonic()
        try:
            with self._begin() as connection:
                opening = _opening(_PATIENT_SECONDS if patient else self._stall_seconds)
                transaction = Transaction(connection, opening=opening)
                result = change(transaction)
                transaction.commit()
                return result
        except Unavailable:
            if patient or time.monotonic() - started < self._stall_seconds:
                raise
        # PostgreSQL may have taken slow work for a frozen worker, and would do so on every try.
        return self._commit(change, patient=True)

    @contextmanager
    def _begin(self) -> Iterator[Connection]:
        """Gives a connection to write on. What is not committed on it is rolled back."""
        with self._share, self._writer, self._connect() as connection:
            if not self.is_postgres:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        """Gives a connection, and translates the drivers' errors into ours."""
        try:
            connection = self.engine.connect()
        except exc.TimeoutError:
            raise Unavailable(f"No connection to the database at {self} came free.") from None
        except exc.DBAPIError as error:
            raise self._unavailable(error.orig) from None
        with connection:
            try:
                yield connection
            except (exc.DBAPIError, psycopg.Error) as error:
                cause = getattr(error, "orig", error)
                if self.is_postgres and _must_reconnect(connection, cause):
                    connection.invalidate()
                    self.engine.dispose()  # The pool's other connections lead to the same server.
                    raise self._unavailable(cause) from None
                raise self._translate(cause) from None

    def _translate(self, error: Exception) -> Exception:
        state = getattr(error, "sqlstate", None) or ""
        if state in _CONTENTION:  # SQLite has one writer at a time, so it knows no races.
            return Contention(f"The database refused a write: {_first_line(error)}")
        if state == _NO_TABLE or str(error).startswith("no such table"):
            return Unavailable(
                f"The database at {self} is not set up: start a worker, which creates its tables."
            )
        if state.startswith(_OUTAGE) or type(error) in _SQLITE_OUTAGE:
            return self._unavailable(error)
        return StoreError(f"The database refused a statement: {_first_line(error)}")

    def _unavailable(self, error: BaseException | None) -> Unavailable:
        return Unavailable(f"Cannot use the database at {self}: {_first_line(error)}")


def _first_line(error: BaseException | None) -> str:
    """Returns the first line of a driver's message. The rest may quote a row."""
    return str(error).partition("\n")[0]


def _must_reconnect(connection: Connection, error: Exception) -> bool:
    """Whether the connection is lost, or leads to a server that a failover has left read-only."""
    driver: Any = None if connection.invalidated else connection.connection.driver_connection
    return driver is None or driver.closed or getattr(error, "sqlstate", None) == _READ_ONLY


def _opening(stall_seconds: float) -> list[str]:
    """Returns the statements that begin a transaction on PostgreSQL.

    Each setting is local to the transaction, because a pooler such as PgBouncer hands the
    connection to other clients between transactions.
    """
    return [
        # Whatever the server's default: what is read after a lock must be newer than the lock.
        "BEGIN ISOLATION LEVEL READ COMMITTED",
        # A frozen worker must not keep its sessions locked.
        f"SET LOCAL idle_in_transaction_session_timeout = {int(stall_seconds * 1000)}",
        "SET LOCAL jit = off",
    ]


def _parse(text: str) -> URL:
    drivers = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}
    # libpq takes several hosts with commas between them, and SQLAlchemy takes them in the query.
    several = _SEVERAL_HOSTS.match(text)
    try:
        url = make_url(several["start"] + text[several.end() :] if several else text)
        if several:
            url = url.update_query_dict({"host": several["hosts"].split(",")})
    except (exc.ArgumentError, ValueError):
        url = URL.create("")
    if "@" in (url.host or ""):  # It would show the end of the password as the host.
        raise Invalid("OFFTURN_DATABASE_URL: write an @ in the password as %40.")
    backend = url.get_backend_name().lower()
    if backend in drivers:
        return url.set(drivername=drivers[backend])
    if backend == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise Invalid(_BAD_URL)


def _postgres(url: URL, connections: int) -> Engine:
    defaults = {
        "connect_timeout": "5",
        "tcp_user_timeout": "15000",
        "keepalives_idle": "10",
        # Of several hosts, or several addresses for one name, take the primary.
        "target_session_attrs": "read-write",
    }
    return create_engine(
        url.set(query={**defaults, **url.query}),
        pool_size=connections,
        max_overflow=0,
        # A `Transaction` sends its own BEGIN and COMMIT, along with other statements.
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        # A plan prepared while a table is small would go on scanning it once it is large.
        connect_args={"client_encoding": "utf8", "prepare_threshold": None},
    )


def _close_to_others(file: str) -> None:
    """Makes a SQLite database private. SQLite gives the files that it adds the same mode."""
    with suppress(OSError):  # Connecting reports a missing folder or a read-only file better.
        if not os.path.exists(file):
            Path(file).touch(mode=0o600)
        for path in (Path(file), Path(f"{file}-wal"), Path(f"{file}-shm")):
            if path.is_file() and path.stat().st_mode & stat.S_IRWXO:
                path.chmod(0o600)


def _sqlite(url: URL, connections: int) -> Engine:
    _close_to_others(str(url.database))
    engine = create_engine(
        url,
        pool_size=connections,
        hide_parameters=True,
        connect_args={"timeout": 30, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")
        # Entering WAL mode ignores the busy timeout, so processes that start together collide.
        for patience in reversed(range(100)):
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not patience:
                    raise
                time.sleep(0.05)

    return engine
