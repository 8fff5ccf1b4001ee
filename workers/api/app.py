"""Joins the routes and the console into one application."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from offturn.client.transport import EventTransport
from offturn.jsonio import Json
from offturn.wire.decode import Limits
from offturn.workers.api import events, failures, operations, reference, schemas, shown, streams
from offturn.workers.api.guard import Guard, Rules
from offturn.workers.api.hub import Hub
from offturn.workers.api.metrics import Metrics
from offturn.workers.api.monitor import Monitor
from offturn.workers.api.responses import HANDLERS, REFUSALS

_CONSOLE = Path(__file__).with_name("console")


def create_app(
    *,
    transport: EventTransport,
    hub: Hub,
    monitor: Monitor,
    metrics: Metrics,
    rules: Rules,
    limits: Limits,
) -> FastAPI:
    app = FastAPI(
        title="offturn",
        version=version("offturn"),
        summary="Titles, context compression and undo for chat sessions.",
        openapi_tags=reference.TAGS,
        openapi_url=None,
        # FastAPI's own pages load their scripts from other sites.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=HANDLERS,
        responses=REFUSALS,
    )
    app.add_middleware(Guard, rules, metrics)
    app.include_router(events.routes(transport, limits))
    app.include_router(shown.routes(transport, monitor, limits))
    app.include_router(streams.routes(transport, hub, rules, limits))
    app.include_router(operations.routes(monitor, metrics, rules))
    app.include_router(failures.routes(monitor))
    app.include_router(schemas.routes())
    app.mount("/console/swagger-ui", StaticFiles(packages=[reference.SWAGGER_UI]))
    app.mount("/console", StaticFiles(directory=_CONSOLE))

    @app.get("/", include_in_schema=False)
    async def console() -> FileResponse:
        return FileResponse(_CONSOLE / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> FileResponse:
        policy = {"Content-Security-Policy": reference.PAGE_POLICY}
        return FileResponse(_CONSOLE / "docs.html", headers=policy)

    # Writing the document takes a second, so it waits for a reader and then runs on a thread.
    @app.get("/v1/openapi.json", include_in_schema=False)
    @cache
    def openapi() -> Json:
        document = app.openapi()
        reference.complete(document)
        return document

    return app
