"""The one place where the service's parts are made and joined."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from typing import Any

from pydantic import SecretStr
from redis import BlockingConnectionPool, Redis, RedisError

from offturn.errors import Invalid, Unavailable
from offturn.keys import Keys
from offturn.redis_url import redis_options
from offturn.sized_cache import SizedCache
from offturn.store.database import Database
from offturn.tasks.celery_app import Broker
from offturn.tasks.cluster import Cluster
from offturn.tasks.context import check_settings
from offturn.tasks.intake.relay import Relay
from offturn.tasks.providers.anthropic import AnthropicModel
from offturn.tasks.providers.base import Model
from offturn.tasks.providers.openai import OpenAICompatibleModel
from offturn.tasks.service import Queue, Service
from offturn.workers.settings import Provider, Settings, session_defaults


@contextmanager
def wire(
    settings: Settings, *, in_process: bool = False, models: bool = True
) -> Iterator[tuple[Service, Broker]]:
    """Connects to Redis and the database, or raises one clear error."""
    redis_url = _required(settings.redis_url, "OFFTURN_REDIS_URL")
    database = Database(_required(settings.database_url, "OFFTURN_DATABASE_URL"))
    keys, slots = Keys(settings.prefix), min(settings.concurrency, settings.model_call_limit)
    with ExitStack() as stack:
        stack.callback(database.close)
        redis = _connect(redis_url)
        stack.callback(redis.connection_pool.disconnect)
        own_models, cluster = _models(settings) if models else {}, Cluster(redis, keys)
        broker = Broker(None if in_process else redis_url, keys, models=own_models)

        def wake(queue: Queue, count: int) -> None:
            # More slots than one worker has are called for by the other workers' schedulers.
            broker.wake(queue, min(count, slots), with_model=service.has_model(queue))

        service = Service(
            config=settings,
            defaults=session_defaults(),
            database=database,
            redis=redis,
            keys=keys,
            relay=Relay(redis, database, keys, settings),
            cluster=cluster,
            models=own_models,
            wake=wake,
            histories=SizedCache(settings.window_cache_bytes),
            shrinkers=tuple(_plug_in(each, "SHRINKERS") for each in _listed(settings.shrinkers)),
            summarisers={
                name.strip(): _plug_in(path, "SUMMARISERS")
                for name, _, path in (each.partition("=") for each in _listed(settings.summarisers))
            },
        )
        check_settings(service, service.defaults)
        yield service, broker


def _required(url: SecretStr | None, variable: str) -> str:
    if url is None:
        raise Invalid(f"Set {variable}, or run `offturn serve`, which needs no other server.")
    return url.get_secret_value().strip()


def _connect(url: str) -> Redis:
    options = {"socket_timeout": 10, "socket_connect_timeout": 5, "max_connections": 32}
    if "path" in (given := redis_options(url)):
        raise Invalid("A worker's Redis URL must name a host, not a Unix socket.")
    pool = BlockingConnectionPool(**options | given)  # type: ignore[no-untyped-call]
    redis = Redis(connection_pool=pool)
    try:
        redis.ping()
    except RedisError as error:
        place = f"{given.get('host', 'localhost')}:{given.get('port', 6379)}"
        raise Unavailable(f"Cannot use Redis at {place}: {error}") from None
    return redis


def _models(settings: Settings) -> dict[Queue, Model]:
    chosen = {Queue.TITLES: settings.title_provider, Queue.SUMMARIES: settings.summary_provider}
    made = {provider: make_model(settings, provider) for provider in set(chosen.values())}
    return {queue: model for queue, provider in chosen.items() if (model := made[provider])}


def make_model(settings: Settings, provider: Provider) -> Model | None:
    if provider == "openai":
        if settings.openai_base_url is None:
            raise Invalid("The openai provider needs OFFTURN_OPENAI_BASE_URL.")
        key = (
            settings.openai_api_key.get_secret_value().strip() if settings.openai_api_key else None
        )
        return OpenAICompatibleModel(base_url=settings.openai_base_url, api_key=key)
    if settings.anthropic_api_key is None:
        return None
    key = settings.anthropic_api_key.get_secret_value().strip()
    return AnthropicModel(api_key=key, base_url=settings.anthropic_base_url)


def _listed(text: str) -> list[str]:
    return [each.strip() for each in text.split(",") if each.strip()]


def _plug_in(path: str, setting: str) -> Any:
    try:
        return resolve_name(path.strip())
    except (ImportError, AttributeError, ValueError) as error:
        raise Invalid(f"OFFTURN_{setting}: cannot load {path!r}: {error}") from None
