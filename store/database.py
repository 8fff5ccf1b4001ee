"""Connections, transactions and migrations, on SQLite or PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from pathlib import Path
from typing import Any, Self, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url, text

from offturn.backoff import Backoff
from offturn.errors import Invalid, Unavailable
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
_TRIES = 8
_AFTER_CONTENTION = Backoff(first=0.003, longest=0.2)
_BAD_URL = "OFFTURN_DATABASE_URL must be postgresql://user@host/name or sqlite:///file."


class StoreError(Exception):
    """The database refused a statement. It is no verdict on an event, so no OffturnError."""


class Contention(StoreError):
    """Another transaction got there first. Trying again is safe."""


class Database:
    def __init__(self, url: str, *, connections: int = 8, stall_seconds: float = 10) -> None:
        self._url, self._stall_seconds = _parse(url), stall_seconds
        self.is_postgres = self._url.get_backend_name() == "postgresql"
        try:
            self.engine = (
                _postgres(self._url, connections, stall_seconds)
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
        """The same database, for callers who must leave the other connections free."""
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
        with self._share, self._translated(), self.engine.connect() as connection:
            yield Transaction(connection)

    def check(self) -> None:
        """Returns once the database has answered."""
        with self.read() as tx:
            tx.execute(text("SELECT 1"))

    def migrate(self) -> None:
        """Brings the schema up to date. Several processes may call this at once."""
        from alembic import command, config, util

        settings = config.Config()
        folder = str(Path(__file__).with_name("migrations"))
        settings.set_main_option("script_location", folder.replace("%", "%%"))
        with self._begin(patient=True) as connection:
            if self.is_postgres:
                if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
                    raise Invalid(
                        f"The database at {self} has the encoding {encoding}, which cannot hold"
                        " every title. Create one with ENCODING 'UTF8' TEMPLATE template0."
                    )
                connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, "head")
            except util.CommandError as error:
                raise Unavailable(
                    f"The database at {self} is from a newer offturn or another program: {error}"
                ) from None

    def close(self) -> None:
        self.engine.dispose()

    def __str__(self) -> str:
        # The query is left out because it may hold a password too.
        shown = self._url.set(drivername=self._url.get_backend_name(), query={})
        return shown.render_as_string(hide_password=True)

    def _commit(self, change: Callable[[Transaction], T], *, patient: bool = False) -> T:
        started = time.monotonic()
        try:
            with self._begin(patient=patient) as connection:
                transaction = Transaction(connection)
                result = change(transaction)
                transaction.flush()
                return result
        except Unavailable:
            if patient or time.monotonic() - started < self._stall_seconds:
                raise
        # PostgreSQL may have taken slow work for a frozen worker, and would do so on every try.
        return self._commit(change, patient=True)

    @contextmanager
    def _begin(self, *, patient: bool) -> Iterator[Connection]:
        with self._share, self._writer, self._translated(), self.engine.begin() as connection:
            if not self.is_postgres:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif patient:
                connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '10min'"))
            yield connection

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except exc.TimeoutError:
            raise Unavailable(f"No connection to the database at {self} came free.") from None
        except exc.DBAPIError as error:
            state = getattr(error.orig, "sqlstate", None) or ""
            # Only the first line: the rest may quote a row.
            cause = str(error.orig).partition("\n")[0]
            # SQLite has one writer at a time, so it knows no races.
            if state in _CONTENTION:
                raise Contention(f"The database refused a write: {cause}") from None
            unconnected = error.statement is None and not state
            lost = unconnected or error.connection_invalidated or state.startswith(_OUTAGE)
            unreadable = type(error.orig) is sqlite3.DatabaseError
            if lost or unreadable or (isinstance(error, exc.OperationalError) and not state):
                raise Unavailable(f"Cannot use the database at {self}: {cause}") from None
            raise StoreError(f"The database refused a statement: {cause}") from None


def _parse(text: str) -> URL:
    drivers = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}
    try:
        url = make_url(text)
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


def _postgres(url: URL, connections: int, stall_seconds: float) -> Engine:
    engine = create_engine(
        url,
        pool_size=connections,
        max_overflow=0,
        # Whatever the server's default: what is read after a lock must be newer than the lock.
        isolation_level="READ COMMITTED",
        hide_parameters=True,
        connect_args={
            "connect_timeout": 5,
            "tcp_user_timeout": 15_000,
            "keepalives_idle": 10,
            "client_encoding": "utf8",
            # A plan prepared while a table is small would go on scanning it once it is large.
            "prepare_threshold": None,
        },
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # A frozen worker must not keep its sessions locked.
        milliseconds = int(stall_seconds * 1000)
        connection.execute(f"SET idle_in_transaction_session_timeout = {milliseconds}")
        connection.execute("SET jit = off")
        connection.commit()

    return engine


def _sqlite(url: URL, connections: int) -> Engine:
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
