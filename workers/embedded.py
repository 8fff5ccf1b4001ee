"""A whole service in this process, on whatever servers the settings do not name."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr

from offturn.discovery import Address
from offturn.tasks.service import Service
from offturn.workers.loopback_redis import loopback_redis
from offturn.workers.settings import Settings
from offturn.workers.wiring import wire
from offturn.workers.worker import Worker


@dataclass(frozen=True)
class Embedded:
    address: Address
    service: Service
    worker: Worker


@contextmanager
def embedded(settings: Settings, *, file: Path | None = None, port: int = 0) -> Iterator[Embedded]:
    """With no `file`, the SQLite database is temporary. With no `port`, a free one is taken."""
    with ExitStack() as stack:
        in_process = settings.redis_url is None
        redis_url = settings.redis_url or SecretStr(stack.enter_context(loopback_redis(port)))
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
