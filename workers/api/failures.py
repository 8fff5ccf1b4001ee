"""The routes that list, retry and dismiss failed jobs and refused events."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel, Field

from offturn.tasks.operations import failures, manual_retry
from offturn.tasks.operations.failures import FailedJob, Page, RefusedEvent, WholeEvent
from offturn.tasks.operations.manual_retry import Retry
from offturn.workers.api.monitor import Monitor
from offturn.workers.api.responses import JsonResponse

FailureId = Annotated[
    str, Path(pattern=r"^[0-9A-Za-z:_-]{1,100}$", description="An `id` from the list.")
]
Cursor = Annotated[str | None, Query(description="The `next_cursor` of the previous page.")]
Limit = Annotated[int, Query(ge=1, le=500, description="The most entries that the page may have.")]
Search = Annotated[
    str,
    Query(max_length=200, description="Only those with this text in their session, kind or error."),
]
Until = Annotated[
    float, Query(ge=0, le=1e11, description="Only those whose `created_at` is no later than this.")
]


class Done(BaseModel):
    ok: Literal[True] = Field(default=True, description="It is true in every reply but an error.")


class Retried(Done):
    restarted: bool = Field(description="Whether it was handed to the workers again.")
    message: str = Field(description="A sentence that says what happened.")


class Dismissed(Done):
    dismissed: int = Field(description="How many were taken off the list.")


class RetriedAll(Done):
    outcomes: dict[Retry, int] = Field(description="How many jobs met each outcome.")
    message: str = Field(description="The same, in sentences.")


def routes(monitor: Monitor) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Failures"])
    _add_job_routes(router, monitor)
    _add_event_routes(router, monitor)
    return router


def _add_job_routes(router: APIRouter, monitor: Monitor) -> None:
    @router.get("/failed-jobs", operation_id="failed_jobs", response_model=Page[FailedJob])
    def list_failed_jobs(
        cursor: Cursor = None, limit: Limit = failures.PAGE, search: Search = ""
    ) -> Response:
        """Lists the jobs that have used up their attempts."""
        with monitor.service() as service:
            page = failures.failed_jobs(service, cursor=cursor, limit=limit, search=search)
        return JsonResponse(page.model_dump())

    @router.post("/failed-jobs/{id}/retry", operation_id="retry_job")
    def retry_job(id: FailureId) -> Retried:
        """Starts a failed job again, if its session still wants it and a worker has its model."""
        with monitor.service() as service:
            outcome = manual_retry.retry_job(service, id)
        return Retried(restarted=outcome.restarted, message=outcome.message)

    @router.post("/retry-failed-jobs", operation_id="retry_all_jobs")
    def retry_all_jobs() -> RetriedAll:
        """Retries every failed job."""
        with monitor.service() as service:
            outcomes = manual_retry.retry_all_jobs(service)
        return RetriedAll(outcomes=outcomes, message=manual_retry.in_sentences(outcomes))

    @router.delete("/failed-jobs/{id}", operation_id="dismiss_job")
    def dismiss_job(id: FailureId) -> Done:
        """Takes a failed job off the list."""
        with monitor.service() as service:
            failures.dismiss_job(service, id)
        return Done()

    @router.delete("/failed-jobs", operation_id="dismiss_jobs")
    def dismiss_jobs(until: Until, search: Search = "") -> Dismissed:
        """Takes many failed jobs off the list."""
        with monitor.service() as service:
            return Dismissed(dismissed=failures.dismiss_jobs(service, until=until, search=search))


def _add_event_routes(router: APIRouter, monitor: Monitor) -> None:
    @router.get("/refused-events", operation_id="refused_events", response_model=Page[RefusedEvent])
    def list_refused_events(
        cursor: Cursor = None, limit: Limit = failures.PAGE, search: Search = ""
    ) -> Response:
        """Lists the refused events that were kept, each with its beginning."""
        with monitor.service() as service:
            page = failures.refused_events(service, cursor=cursor, limit=limit, search=search)
        return JsonResponse(page.model_dump())

    @router.get("/refused-events/{id}", operation_id="refused_event", response_model=WholeEvent)
    def show_refused_event(id: FailureId) -> Response:
        """Gives all that was kept of a refused event."""
        with monitor.service() as service:
            return JsonResponse(failures.refused_event(service, id).model_dump())

    @router.post("/refused-events/{id}/retry", operation_id="retry_event")
    def retry_event(id: FailureId) -> Retried:
        """Publishes a refused event again. It applies to its session as that is now."""
        with monitor.service() as service:
            manual_retry.retry_event(service, id)
        return Retried(restarted=True, message=manual_retry.EVENT_SENT)

    @router.delete("/refused-events/{id}", operation_id="dismiss_event")
    def dismiss_event(id: FailureId) -> Done:
        """Discards a refused event."""
        with monitor.service() as service:
            failures.dismiss_event(service, id)
        return Done()

    @router.delete("/refused-events", operation_id="dismiss_events")
    def dismiss_events(until: Until, search: Search = "") -> Dismissed:
        """Discards many refused events."""
        with monitor.service() as service:
            return Dismissed(dismissed=failures.dismiss_events(service, until=until, search=search))
