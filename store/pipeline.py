"""Sends several statements to PostgreSQL in one round trip.

psycopg's own pipeline ends with a single Sync message, and PostgreSQL starts its timer for an
idle transaction only at a Sync. A worker that froze halfway through sending would keep its locks
for ever. This one follows each statement with a Sync, using psycopg's wrapper of libpq.
"""

import selectors
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGconn, PGresult


class Statement(NamedTuple):
    sql: str
    parameter: bytes | None = None
    """The value of `$1`, if the statement has one."""


class StatementError(psycopg.DatabaseError):
    """PostgreSQL refused a statement of a pipeline."""

    def __init__(self, result: PGresult) -> None:
        super().__init__(_field(result, DiagnosticField.MESSAGE_PRIMARY) or "connection lost")
        self.sqlstate = _field(result, DiagnosticField.SQLSTATE) or "08006"


def run(connection: psycopg.Connection[Any], statements: Sequence[Statement]) -> list[list[Any]]:
    """Returns each statement's rows, or raises the first error.

    The statements must be inside a transaction, so that none takes effect after one has failed.
    """
    server = connection.pgconn
    results: list[PGresult] = []
    server.enter_pipeline_mode()
    for sql, parameter in statements:
        server.send_query_params(sql.encode(), [] if parameter is None else [parameter])
        server.pipeline_sync()
    with selectors.DefaultSelector() as selector:
        selector.register(server.socket, selectors.EVENT_READ)
        for _ in statements:
            try:
                results += _results_until_sync(server, selector)
            except psycopg.OperationalError:
                connection.close()
                raise
    server.exit_pipeline_mode()
    if failed := [each for each in results if each.status == ExecStatus.FATAL_ERROR]:
        raise StatementError(failed[0])
    return [_rows(connection, each) for each in results]


def _results_until_sync(server: PGconn, selector: selectors.BaseSelector) -> Iterator[PGresult]:
    while server.status == psycopg.pq.ConnStatus.OK:
        if (sending := server.flush()) or server.is_busy():
            selector.modify(server.socket, selectors.EVENT_READ | selectors.EVENT_WRITE * sending)
            selector.select()
            server.consume_input()
        elif result := server.get_result():
            if result.status == ExecStatus.PIPELINE_SYNC:
                return
            yield result
    raise psycopg.OperationalError("the connection is lost")


def _rows(connection: psycopg.Connection[Any], result: PGresult) -> list[Any]:
    if not result.ntuples:
        return []
    decoder = Transformer(connection)
    decoder.set_pgresult(result)
    return decoder.load_rows(0, result.ntuples, tuple)


def _field(result: PGresult, field: DiagnosticField) -> str:
    return (result.error_field(field) or b"").decode(errors="replace")
