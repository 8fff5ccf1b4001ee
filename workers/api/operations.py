"""Status, retries, health and metrics. Only these read the database, and they need no worker."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel
from redis import RedisError

from offturn.client.link import Link
from offturn.errors import Unavailable
from offturn.store.database import StoreError
from offturn.tasks.intake.lanes import live_workers
from offturn.tasks.operations import manual_retry, status
from offturn.tasks.service import Service
from offturn.workers.api.guard import Rules
from offturn.workers.api.metrics import Metrics
from offturn.workers.api.responses import JsonResponse

FailureId = Annotated[str, Path(pattern=r"^[0-9A-Za-z:_-]{1,100}$", description="From the status.")]
_FRESH_SECONDS = 0.5


class Health(BaseModel):
    healthy: bool
    problems: list[str] = []


class Retried(BaseModel):
    ok: Literal[True] = True
    restarted: bool


class Monitor:
    """Everything here blocks, so its routes run on threads."""

    def __init__(self, link: Link, service: Service | None) -> None:
        self._link, self._service = link, service
        self._lock, self._stale_at = threading.Lock(), 0.0
        self._seen: tuple[list[str], status.Status | None] = [], None

    @contextmanager
    def service(self) -> Iterator[Service]:
        if self._service is None:
            raise Unavailable("For this, the API needs OFFTURN_DATABASE_URL.")
        with _translated():
            yield self._service

    def look(self) -> tuple[list[str], status.Status | None]:
        """The problems, and the status if there is one. A crowd of callers shares one look."""
        with self._lock:
            if time.monotonic() >= self._stale_at:
                self._seen = self._look()
                self._stale_at = time.monotonic() + _FRESH_SECONDS
            return self._seen

    def _look(self) -> tuple[list[str], status.Status | None]:
        try:
            with _translated():
                if self._service is None:
                    alive = live_workers(self._link.redis, self._link.keys)
                    return [] if alive else ["No worker is running."], None
                found = status.status(self._service)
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
        raise Unavailable(f"{error}. A worker sets the database up when it starts.") from None


def routes(monitor: Monitor, metrics: Metrics, rules: Rules) -> APIRouter:
    router = APIRouter(tags=["Operating"])

    @router.get("/v1/status", operation_id="status", response_model=status.Status)
    def show_status() -> Response:
        """The backlog and its age, workers, failed jobs and refused events."""
        with monitor.service() as service:
            return JsonResponse(status.status(service).model_dump())

    @router.post("/v1/failed-jobs/{id}/retry", operation_id="retry_job")
    def retry_job(id: FailureId) -> Retried:
        """Clears a failed job, and starts it again if its session still wants it."""
        with monitor.service() as service:
            return Retried(restarted=manual_retry.retry_job(service, id).restarted)

    @router.post("/v1/refused-events/{id}/retry", operation_id="retry_event")
    def retry_event(id: FailureId) -> Retried:
        """Publishes a refused event again, in its right lane. It may be refused again."""
        with monitor.service() as service:
            manual_retry.retry_event(service, id)
        return Retried(restarted=True)

    @router.head("/healthz", include_in_schema=False)
    @router.get(
        "/healthz",
        operation_id="health",
        response_model=Health,
        responses={
            503: {"model": Health, "description": "UnitOfWork waits too long, or cannot be done."}
        },
        openapi_extra={"security": []},
    )
    def health(request: Request) -> Response:
        """Health by the age of waiting work. Only a caller with the token is told the problems."""
        problems, _ = monitor.look()
        told = {"problems": problems} if rules.is_trusted(request.headers) else {}
        return JsonResponse({"healthy": not problems, **told}, 503 if problems else 200)

    @router.get("/metrics", operation_id="metrics", response_class=PlainTextResponse)
    def scrape() -> Response:
        """Prometheus metrics. It answers during an outage too, with `offturn_healthy` at 0."""
        problems, found = monitor.look()
        return Response(metrics.render(not problems, found), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
