"""The routes for status, health and metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field

from offturn.tasks.operations.status import Status, status
from offturn.workers.api.guard import Rules
from offturn.workers.api.metrics import Metrics
from offturn.workers.api.monitor import Monitor
from offturn.workers.api.responses import JsonResponse


class Health(BaseModel):
    healthy: bool = Field(description="Whether a worker runs, and no work has waited too long.")
    problems: list[str] = Field(default=[], description="Why the service is not healthy.")


def routes(monitor: Monitor, metrics: Metrics, rules: Rules) -> APIRouter:
    router = APIRouter(tags=["Operating"])

    @router.get("/v1/status", operation_id="status", response_model=Status)
    def show_status() -> Response:
        """Gives the backlog and its age, the workers, and the newest failures."""
        with monitor.service() as service:
            return JsonResponse(status(service).model_dump())

    @router.head("/healthz", include_in_schema=False)
    @router.get(
        "/healthz",
        operation_id="health",
        response_model=Health,
        responses={
            503: {"model": Health, "description": "Work waits too long, or cannot be done."}
        },
        openapi_extra={"security": []},
    )
    def health(request: Request) -> Response:
        """Judges by the age of waiting work. Only the operator is told the problems."""
        problems, _ = monitor.look()
        told = {"problems": problems} if rules.is_operator(request.headers) else {}
        return JsonResponse({"healthy": not problems, **told}, 503 if problems else 200)

    @router.get("/metrics", operation_id="metrics", response_class=PlainTextResponse)
    def prometheus_metrics() -> Response:
        """Gives Prometheus metrics. During an outage it answers with `offturn_healthy` at 0."""
        problems, found = monitor.look()
        return Response(metrics.render(not problems, found), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
