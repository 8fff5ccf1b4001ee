"""Looks at the deployment through Redis and the database, with no help from a worker."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from redis import RedisError

from offturn.client.connection import Connection
from offturn.errors import Unavailable
from offturn.store.database import StoreError
from offturn.tasks.intake.lanes import live_workers
from offturn.tasks.operations.status import Status, status
from offturn.tasks.service import Service

_FRESH_SECONDS = 0.5


class Monitor:
    """Everything here blocks, so its callers run on threads."""

    def __init__(self, connection: Connection, service: Service | None) -> None:
        self._connection, self._service = connection, service
        self._lock, self._stale_at = threading.Lock(), 0.0
        self._seen: tuple[list[str], Status | None] = [], None

    @contextmanager
    def service(self) -> Iterator[Service]:
        """Lends the service, and turns an outage while it is used into `Unavailable`."""
        if self._service is None:
            raise Unavailable("For this, the API needs OFFTURN_DATABASE_URL.")
        with _translated():
            yield self._service

    def require_worker(self) -> None:
        """Raises `Unavailable` unless a worker is running."""
        with _translated():
            if not live_workers(self._connection.redis, self._connection.keys):
                raise Unavailable("No worker is running.")

    def look(self) -> tuple[list[str], Status | None]:
        """Returns the problems, and the status if there is one. Many callers share one look."""
        with self._lock:
            if time.monotonic() >= self._stale_at:
                self._seen = self._look()
                self._stale_at = time.monotonic() + _FRESH_SECONDS
            return self._seen

    def _look(self) -> tuple[list[str], Status | None]:
        try:
            if self._service is None:
                self.require_worker()
                return [], None
            with self.service() as service:
                found = status(service)
            return found.problems, found
        except Unavailable as error:
            return [error.message], None


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise Unavailable(f"Cannot use Redis: {error}") from None
    except StoreError as error:
        raise Unavailable(f"{error}. If the database is out of date, start a worker.") from None
