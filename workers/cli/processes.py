"""The commands that run the service."""

import os
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from offturn.errors import OffturnError

if TYPE_CHECKING:
    from workers.worker import Worker

Concurrency = Annotated[
    int | None, typer.Option(min=1, max=1000, help="Model calls at once.", show_default="16")
]


def serve(
    redis_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The embedded Redis's port; 0 takes a free one.")
    ] = 7379,
    database: Annotated[Path, typer.Option(help="The embedded SQLite file.")] = Path("offturn.db"),
    concurrency: Concurrency = None,
) -> None:
    """Run everything in one process, embedded unless URLs are set."""
    from offturn._discovery import announce
    from workers.embedded import embedded
    from workers.logs import configure_logging
    from workers.settings import Settings, load

    configure_logging()
    stopped, settings = _catch_signals(), load(Settings, concurrency=concurrency)
    with embedded(settings, file=database, port=redis_port) as running, announce(running.address):
        redis = running.address.redis_url if settings.redis_url is None else "OFFTURN_REDIS_URL"
        _run(running.worker, stopped, redis=redis, database=str(running.service.database))


def worker(concurrency: Concurrency = None) -> None:
    """Run one worker on OFFTURN_REDIS_URL and OFFTURN_DATABASE_URL."""
    from workers.logs import configure_logging
    from workers.settings import Settings, load
    from workers.wiring import wire
    from workers.worker import Worker

    configure_logging()
    stopped, settings = _catch_signals(), load(Settings, concurrency=concurrency)
    with wire(settings) as (service, broker), Worker(service, broker) as running:
        _run(running, stopped, database=str(service.database))


def _run(running: "Worker", stopped: Callable[[], bool], **places: str) -> None:
    import gc

    import structlog

    # What start-up made is here to stay, and scanning it again and again slows intake.
    gc.freeze()
    log = structlog.get_logger()
    log.info("ready", worker=running.info.name, models=running.info.models, **places)
    if not running.info.models:
        log.info("no model is configured: titles stay derived and summaries are digests")
    while not stopped():
        if not running.is_alive:
            raise OffturnError("A part of the worker has stopped, so the rest stops too.")
        time.sleep(0.1)
    log.info("draining; a second signal stops at once")


def _catch_signals() -> Callable[[], bool]:
    caught: list[int] = []

    def handle(number: int, _: object) -> None:
        if caught:
            os._exit(128 + number)  # The jobs under way restart elsewhere when their leases end.
        caught.append(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return lambda: bool(caught)


COMMANDS = (serve, worker)
