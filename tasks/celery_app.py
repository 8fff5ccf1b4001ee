"""The Celery app. Its one task is a call to drain a queue; which job comes next is up to SQL.

So a lost or repeated message costs nothing, and jobs start in a fair order that the broker's
first-in, first-out lists could not give.
"""

import ssl
import uuid
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

import structlog
from celery import Celery
from celery.concurrency.thread import TaskPool
from kombu.exceptions import KombuError
from kombu.transport import redis as redis_transport
from redis import RedisError, SSLConnection

from offturn.keys import Keys
from offturn.redis_url import redis_options
from offturn.tasks.service import Queue

_TASK = "offturn.drain"
_CONNECTION_OPTIONS = ("connection_class", "connection_class_ssl")

log = structlog.get_logger()


class _Threads(TaskPool):  # type: ignore[misc]
    """Celery's threads pool, made to find our app without its being the process's default."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.executor = ThreadPoolExecutor(self.limit, initializer=self.app.set_current)

    def on_apply(self, *args: Any, **options: Any) -> Any:
        """Drops a call that arrives as the worker stops, which Celery would log as a crash."""
        try:
            return super().on_apply(*args, **options)
        except RuntimeError:
            if self.active:
                raise
            return None


class _Channel(redis_transport.Channel):
    from_transport_options: Any = redis_transport.Channel.from_transport_options
    from_transport_options += _CONNECTION_OPTIONS


class _Transport(redis_transport.Transport):
    """kombu's Redis transport, made to use our connection class, which follows a failover."""

    Channel = _Channel


class Broker:
    def __init__(
        self, redis_url: str | None, keys: Keys, *, models: Collection[Queue] = ()
    ) -> None:
        """With no URL, messages stay in this process. `models` are this worker's own."""
        # The memory transport is shared by the whole process.
        self._scope = "" if redis_url else f"{uuid.uuid4().hex}."
        heard = [self._name(queue, with_model=queue in models) for queue in Queue]
        self.app = Celery("offturn", set_as_current=False, fixups=[])
        self.app.conf.update(
            _on_redis(redis_url, keys) if redis_url else _in_memory(),
            task_queues={name: {"routing_key": name} for name in heard},
            task_default_queue=self._name(Queue.QUICK, with_model=False),
            task_ignore_result=True,
            task_publish_retry=False,
            worker_enable_remote_control=False,
            # No task of ours is acknowledged late, so this only stops a warning amid the JSON logs.
            worker_cancel_long_running_tasks_on_connection_loss=True,
            worker_disable_rate_limits=True,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_channel_error_retry=True,
        )

    def consumer(self, drain: Callable[[Queue], None], *, name: str, threads: int) -> Any:
        """Returns a Celery worker for every queue, with `start` (which blocks) and `stop`."""

        def task(queue: str) -> None:
            drain(Queue(queue))

        self.app.task(task, name=_TASK, shared=False, lazy=False)
        return self.app.WorkController(
            hostname=name,
            pool_cls=_Threads,
            concurrency=threads,
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        )

    def wake(self, queue: Queue, count: int, *, with_model: bool) -> None:
        """Calls on the workers that have a model for the queue, or else on those that have none."""
        name = self._name(queue, with_model=with_model)
        try:
            for _ in range(count):
                self.app.send_task(_TASK, [queue.value], queue=name, ignore_result=True)
        except (KombuError, RedisError, OSError) as error:
            log.warning("workers not woken; the scheduler will", error=type(error).__name__)

    def _name(self, queue: Queue, *, with_model: bool) -> str:
        return f"{self._scope}{queue}{'.model' if with_model else ''}"


def _urls(url: str) -> dict[str, str]:
    # These two outrank a CELERY_BROKER_URL that is meant for the gateway's own Celery.
    return {"broker_url": url, "broker_read_url": url, "broker_write_url": url}


def _in_memory() -> dict[str, Any]:
    return {**_urls("memory://localhost/"), "broker_transport_options": {"polling_interval": 0.005}}


def _on_redis(url: str, keys: Keys) -> dict[str, Any]:
    options = redis_options(url)
    connection = options["connection_class"]
    # kombu reads none of these from a URL's query, where redis-py allows them.
    user, password = (quote(options.get(name, ""), safe="") for name in ("username", "password"))
    login = f"{user}:{password}@" if user or password else ""
    host = options.get("host", "localhost")
    place = f"[{host}]" if ":" in host else host
    tls = None
    if issubclass(connection, SSLConnection):
        # Left alone, kombu would accept any certificate.
        tls = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
        tls |= {name: value for name, value in options.items() if name.startswith("ssl_")}
    return {
        **_urls(f"redis://{login}{place}:{options.get('port', 6379)}/{options.get('db', 0)}"),
        "broker_transport": f"{__name__}:_Transport",
        "broker_use_ssl": tls,
        "broker_transport_options": {
            **dict.fromkeys(_CONNECTION_OPTIONS, connection),
            "global_keyprefix": keys.celery,
            "socket_timeout": 5,
            "socket_connect_timeout": 5,
            "socket_keepalive": True,
            "visibility_timeout": 30,
            "max_retries": 0,
        },
    }
