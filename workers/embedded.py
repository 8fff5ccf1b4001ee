"""A whole service in this process, on whatever servers the settings do not name."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr

from offturn.discovery import Address
from offturn.keys import Keys
from offturn.tasks.service import Service
from offturn.workers.loopback_redis import loopback_redis
from offturn.workers.settings import Settings
from offturn.workers.spool import Spool
from offturn.workers.wiring import wire
from offturn.workers.worker import Worker


@dataclass(frozen=True)
class Embedded:
    address: Address
    service: Service
    worker: Worker


@contextmanager
def embedded(
    settings: Settings, *, file: Path | None = None, port: int = 0, password: str | None = None
) -> Iterator[Embedded]:
    """Runs the service until the block ends.

    With no `file`, the SQLite database is temporary and waiting events are kept only in memory.
    The embedded Redis takes a free `port` and a random `password` unless they are given.
    """
    with ExitStack() as stack:
        in_process, redis_url = settings.redis_url is None, settings.redis_url
        if redis_url is None:
            spool = Spool(Path(f"{file.resolve()}-events"), Keys(settings.prefix)) if file else None
            server = loopback_redis(port, password or secrets.token_urlsafe(), spool)
            redis_url = SecretStr(stack.enter_context(server))
        database_url = settings.database_url
        if database_url is None:
            file = file or Path(stack.enter_context(TemporaryDirectory()), "offturn.db")
            database_url = SecretStr(f"sqlite:///{file.resolve()}")
        settings = settings.model_copy(
            update={"redis_url": redis_url, "database_url": database_url}
        )
        service, broker = stack.enter_context(wire(settings, in_process=in_process))
        worker = stack.enter_context(Worker(service, broker))
        if in_process:  # The lanes end with this process, and senders were told they were taken.
            stack.callback(worker.empty_lanes)
        urls = redis_url.get_secret_value(), database_url.get_secret_value()
        yield Embedded(Address(urls[0], settings.prefix, urls[1]), service, worker)
